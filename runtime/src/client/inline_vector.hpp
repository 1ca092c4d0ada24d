#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>
#include <vector>

namespace cube::detail {

/// A growing run of trivial items that allocates nothing until it has more than `Inline`.
template <class T, std::size_t Inline>
class InlineVector {
 public:
  // Not `= default`, with which value-initialising would zero all of the storage.
  InlineVector() {}
  InlineVector(const InlineVector&) = delete;
  InlineVector& operator=(const InlineVector&) = delete;
  ~InlineVector() = default;

  [[nodiscard]] std::size_t size() const { return end_ - data_; }
  [[nodiscard]] T* data() const { return data_; }
  [[nodiscard]] T* begin() const { return data_; }
  [[nodiscard]] T* end() const { return end_; }

  void push_back(T item) { *grow(1) = item; }
  T& emplace_back() { return *grow(1) = T{}; }
  void append(const T* items, std::size_t count) {
    std::memcpy(grow(count), items, count * sizeof(T));
  }

 private:
  T* grow(std::size_t count) {
    if (count > static_cast<std::size_t>(limit_ - end_)) [[unlikely]] {
      move_to_heap(2 * (size() + count));
    }
    return std::exchange(end_, end_ + count);
  }

  [[gnu::noinline]] void move_to_heap(std::size_t capacity) {
    std::vector<T> larger(capacity);
    end_ = std::copy(begin(), end(), larger.data());
    heap_ = std::move(larger);
    data_ = heap_.data();
    limit_ = data_ + capacity;
  }

  std::array<T, Inline> inline_;
  std::vector<T> heap_;
  T* data_ = inline_.data();
  T* end_ = data_;
  T* limit_ = data_ + Inline;
};

}  // namespace cube::detail
