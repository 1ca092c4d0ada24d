#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <utility>

namespace cube::detail {

/// A vector of trivial items that allocates nothing until it has more than `Inline`.
///
/// Unlike a `std::vector`'s, its items may move when it does.
template <class T, std::uint32_t Inline>
class InlineVector {
  static_assert(std::is_trivially_copyable_v<T>);

 public:
  using value_type = T;

  // Not `= default`, with which value-initialising would zero all of the storage.
  InlineVector() {}
  InlineVector(std::initializer_list<T> items) { append(items.begin(), items.size()); }
  template <std::forward_iterator Iterator>
  InlineVector(Iterator first, Iterator last) {
    std::copy(first, last, grow(std::distance(first, last)));
  }
  InlineVector(std::size_t count, T item) { std::fill_n(grow(count), count, item); }
  InlineVector(const InlineVector& other) : InlineVector(other.begin(), other.end()) {}
  InlineVector(InlineVector&& other) noexcept { take(other); }
  InlineVector& operator=(InlineVector other) noexcept {
    release();
    take(other);
    return *this;
  }
  ~InlineVector() { release(); }

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] bool empty() const { return size_ == 0; }
  [[nodiscard]] T* data() { return is_inline() ? items_.here.data() : items_.heap; }
  [[nodiscard]] const T* data() const { return is_inline() ? items_.here.data() : items_.heap; }
  [[nodiscard]] T* begin() { return data(); }
  [[nodiscard]] const T* begin() const { return data(); }
  [[nodiscard]] T* end() { return data() + size_; }
  [[nodiscard]] const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  [[nodiscard]] T front() const { return *begin(); }
  [[nodiscard]] T back() const { return *(end() - 1); }

  bool operator==(const InlineVector& other) const {
    return std::ranges::equal(*this, other, [](T a, T b) { return a == b; });
  }

  /// Adds items with no value yet, and gives the first.
  T* grow(std::size_t count) {
    if (!is_inline() || size_ + count > Inline) [[unlikely]] {
      return grow_on_heap(count);
    }
    return items_.here.data() + std::exchange(size_, size_ + count);
  }
  void push_back(T item) { *grow(1) = item; }
  T& emplace_back() { return *grow(1) = T{}; }
  void pop_back() { --size_; }
  /// The items must not be its own.
  void append(const T* items, std::size_t count) { std::copy_n(items, count, grow(count)); }
  void append(const auto& items) { append(std::data(items), std::size(items)); }
  /// Keeps the first `count` items.
  void truncate(std::size_t count) { size_ = std::min<std::size_t>(size_, count); }
  void erase_if(auto is_dropped) { size_ = std::remove_if(begin(), end(), is_dropped) - begin(); }

 private:
  [[nodiscard]] bool is_inline() const { return capacity_ == Inline; }

  [[gnu::noinline]] T* grow_on_heap(std::size_t count) {
    if (count > capacity_ - size_) make_room(count);
    return data() + std::exchange(size_, size_ + count);
  }

  void make_room(std::size_t count) {
    const std::size_t capacity = 2 * (size_ + count);
    if (!std::in_range<std::uint32_t>(capacity)) throw std::length_error("too many items");
    T* larger = std::allocator<T>().allocate(capacity);
    std::copy(begin(), end(), larger);
    release();
    items_.heap = larger;
    capacity_ = capacity;
  }

  void take(InlineVector& other) {
    items_ = other.items_;
    size_ = std::exchange(other.size_, 0);
    capacity_ = std::exchange(other.capacity_, Inline);
  }

  void release() {
    if (!is_inline()) [[unlikely]] {
      std::allocator<T>().deallocate(items_.heap, capacity_);
    }
  }

  std::uint32_t size_ = 0, capacity_ = Inline;
  union Items {
    Items() {}
    std::array<T, Inline> here;
    T* heap;
  } items_;
};

}  // namespace cube::detail
