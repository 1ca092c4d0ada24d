#pragma once

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <utility>

#include "cube/kernel/comptime.hpp"

namespace cube {
namespace detail {

template <class T>
T* allocate_items(std::size_t count) {
  return std::allocator<T>().allocate(count);
}
template <class T>
ExpandElementTyped<T*> __expand_allocate_items(Scope& scope, ExpandElement count) {
  return lasting_array(scope, type_of<T>(), count);
}

template <class T>
void free_items(T* items, std::size_t count) {
  std::allocator<T>().deallocate(items, count);
}
inline void __expand_free_items(Scope& /*scope*/, ExpandElement /*items*/,
                                ExpandElement /*count*/) {}

}  // namespace detail

/// A list of values of any type, whose length is comptime. A loop over it unrolls.
///
/// It can be built in a kernel, or on the host as a launch argument. Its length cannot change
/// under a device condition.
template <class T>
class Sequence {
 public:
  using value_type = T;

  Sequence() = default;
  Sequence(std::initializer_list<T> items) {
    for (const std::size_t i : unroll(items.size())) push(items.begin()[i]);
  }
  Sequence(const Sequence& other) {
    for (const T& item : other) push(item);
  }
  Sequence(Sequence&& other) noexcept { swap(other); }
  Sequence& operator=(Sequence other) noexcept {
    swap(other);
    return *this;
  }
  ~Sequence() {
    for (T& item : *this) item.~T();
    if (capacity_ != 0) detail::free_items(items_, capacity_);
  }

  void push(T item) {
    if (len() == capacity_) grow();
    ::new (static_cast<void*>(items_ + len_)) T(std::move(item));
    ++len_;
  }

  [[nodiscard]] std::size_t len() const { return len_; }

  /// Throws `Error` for an index out of range; in a kernel, that is a failed check.
  T& operator[](std::size_t index) { return const_cast<T&>(std::as_const(*this)[index]); }
  const T& operator[](std::size_t index) const {
    detail::require_index(index, len_);
    return items_[index];
  }

  [[nodiscard]] T* begin() { return detail::unrolling(items_); }
  [[nodiscard]] T* end() { return begin() + len_; }
  [[nodiscard]] const T* begin() const { return detail::unrolling(items_); }
  [[nodiscard]] const T* end() const { return begin() + len_; }

 private:
  void swap(Sequence& other) noexcept {
    std::swap(items_, other.items_);
    std::swap(len_, other.len_);
    std::swap(capacity_, other.capacity_);
  }

  void grow() {
    Sequence larger;
    larger.capacity_ = 2 * capacity_ + 4;
    larger.items_ = detail::allocate_items<T>(larger.capacity_);
    for (T& item : *this) larger.push(std::move(item));
    swap(larger);
  }

  // A launch fills these in, in this order.
  T* items_ = nullptr;
  [[cube::comptime]] std::size_t len_ = 0;
  [[cube::comptime]] std::size_t capacity_ = 0;
};

}  // namespace cube
