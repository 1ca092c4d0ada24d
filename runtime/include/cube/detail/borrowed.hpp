#pragma once

#include <cstddef>
#include <initializer_list>

namespace cube::detail {

/// A borrowed run of items. Each kind of `std::span` would add 1% to the build of a small file.
template <class T>
class Borrowed {
 public:
  Borrowed() = default;
  constexpr Borrowed(const T* first, std::size_t count) : first_(first), count_(count) {}
  template <std::size_t Count>
  constexpr Borrowed(const T (&items)[Count]) : Borrowed(items, Count) {}
  Borrowed(std::initializer_list<T> items) : Borrowed(items.begin(), items.size()) {}

  [[nodiscard]] constexpr const T* begin() const { return first_; }
  [[nodiscard]] constexpr const T* end() const { return first_ + count_; }
  [[nodiscard]] constexpr std::size_t size() const { return count_; }
  [[nodiscard]] constexpr bool empty() const { return count_ == 0; }
  constexpr const T& operator[](std::size_t i) const { return first_[i]; }

 private:
  const T* first_ = nullptr;
  std::size_t count_ = 0;
};

}  // namespace cube::detail
