#pragma once

#include <cstddef>
#include <utility>

#include "cube/detail/buffer.hpp"

namespace cube {

/// Items in host memory that `Client::copy` can move while the host does something else.
///
/// Copies share the items. The memory lasts until the last copy is gone and its transfers are over.
template <class T>
class Pinned {
 public:
  using value_type = T;

  Pinned() = default;

  [[nodiscard]] std::size_t size() const { return view_.len; }
  [[nodiscard]] T* data() const { return reinterpret_cast<T*>(view_.address); }
  [[nodiscard]] T* begin() const { return data(); }
  [[nodiscard]] T* end() const { return data() + size(); }
  T& operator[](std::size_t index) const { return data()[index]; }

  /// The items from `first` up to `last`.
  [[nodiscard]] Pinned slice(std::size_t first, std::size_t last) const {
    return Pinned(view_.slice(first, last, sizeof(T)));
  }

  [[nodiscard]] const detail::BufferView& __cube_view() const { return view_; }

 private:
  friend class Client;
  explicit Pinned(detail::BufferView view) : view_(std::move(view)) {}

  detail::BufferView view_;
};

}  // namespace cube
