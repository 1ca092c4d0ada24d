#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "cube/array.hpp"
#include "cube/device_properties.hpp"
#include "cube/tensor.hpp"

namespace cube {
namespace detail {

class Queue;

}  // namespace detail

/// A queue of work on one device. Copies share it, and may be used from any thread.
///
/// Launches run in order, and may not have finished when they return. A check that fails in one
/// makes the next `read` or `sync` throw `Error`; the client stays usable.
class Client {
 public:
  /// The device that `CUBE_DEVICE` names. Without it, the first GPU, or else the CPU.
  static Client open();
  /// `device` is "cpu", "cuda" or "cuda:N".
  static Client open(std::string_view device);

  /// Such as "NVIDIA H100 80GB HBM3", or "CPU".
  [[nodiscard]] std::string name() const;
  [[nodiscard]] const DeviceProperties& properties() const;
  /// The `CUstream` that work is queued on. Null on the CPU.
  [[nodiscard]] void* native_stream() const;

  /// Items with no value yet.
  template <class T>
  [[nodiscard]] Array<T> empty(std::size_t len) const {
    return {{}, Slice<T>(allocate(len, sizeof(T)))};
  }

  /// A row-major tensor, whose elements have no value yet.
  template <class T>
  [[nodiscard]] Tensor<T> empty_tensor(const Dims& shape) const {
    return {empty<T>(detail::element_count(shape)), shape};
  }

  /// A copy of `items`, which may be freed as soon as this returns.
  template <class T, std::size_t Extent>
  [[nodiscard]] Array<std::remove_const_t<T>> create(std::span<T, Extent> items) const {
    auto array = empty<std::remove_const_t<T>>(items.size());
    write_bytes(array.__cube_view(), items.data(), items.size_bytes());
    return array;
  }

  template <class T>
  [[nodiscard]] Array<T> create(const std::vector<T>& items) const {
    if constexpr (std::is_same_v<T, bool>) {
      const std::vector<unsigned char> bytes(items.begin(), items.end());
      return {{}, Slice<T>(create(bytes).__cube_view())};
    } else {
      return create(std::span(items));
    }
  }

  /// Waits for the work so far, and copies the items to the host. Lines arrive as their lanes.
  template <class T>
  [[nodiscard]] std::vector<Lane<T>> read(const Slice<T>& items) const {
    if constexpr (std::is_same_v<Lane<T>, bool>) {
      const auto bytes = read(Slice<unsigned char>(items.__cube_view()));
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<Lane<T>> copy(items.len() * items.line_width());
      read_bytes(items.__cube_view(), copy.data(), copy.size() * sizeof(T));
      return copy;
    }
  }

  /// Waits for the work so far.
  void sync() const;

  [[nodiscard]] detail::Queue& __cube_queue() const { return *queue_; }

 private:
  explicit Client(std::shared_ptr<detail::Queue> queue) : queue_(std::move(queue)) {}

  [[nodiscard]] detail::BufferView allocate(std::size_t len, std::size_t item_size) const;
  void write_bytes(const detail::BufferView& target, const void* bytes, std::size_t size) const;
  void read_bytes(const detail::BufferView& source, void* bytes, std::size_t size) const;

  std::shared_ptr<detail::Queue> queue_;
};

}  // namespace cube
