#pragma once

#include <cstddef>
#include <iterator>
#include <utility>
#include <vector>

namespace cube::detail {

/// A vector whose items stay put as it grows. A `std::deque` does that too, but allocates for every
/// few large items and takes several steps to index.
template <class T>
class StableVector {
  template <class Owner, class Item>
  struct Cursor {
    using iterator_category = std::forward_iterator_tag;
    using difference_type = std::ptrdiff_t;
    using value_type = T;

    Item& operator*() const { return (*owner)[index]; }
    Item* operator->() const { return &**this; }
    Cursor& operator++() {
      ++index;
      return *this;
    }
    Cursor operator++(int) { return {owner, index++}; }
    bool operator==(const Cursor&) const = default;

    Owner* owner = nullptr;
    std::size_t index = 0;
  };

 public:
  StableVector() = default;
  StableVector(const StableVector& other) {
    for (const T& item : other) push_back(item);
  }
  StableVector(StableVector&&) noexcept = default;
  StableVector& operator=(const StableVector& other) { return *this = StableVector(other); }
  StableVector& operator=(StableVector&&) noexcept = default;
  ~StableVector() = default;

  [[nodiscard]] std::size_t size() const {
    return chunks_.empty() ? 0 : (chunks_.size() - 1) * chunk_size + chunks_.back().size();
  }
  T& operator[](std::size_t i) { return chunks_[i / chunk_size][i % chunk_size]; }
  const T& operator[](std::size_t i) const { return chunks_[i / chunk_size][i % chunk_size]; }

  Cursor<StableVector, T> begin() { return {this, 0}; }
  Cursor<StableVector, T> end() { return {this, size()}; }
  [[nodiscard]] Cursor<const StableVector, const T> begin() const { return {this, 0}; }
  [[nodiscard]] Cursor<const StableVector, const T> end() const { return {this, size()}; }

  template <class Item = T>
  T& push_back(Item&& item) {
    if (chunks_.empty() || chunks_.back().size() == chunk_size)
      chunks_.emplace_back().reserve(chunk_size);
    return chunks_.back().emplace_back(std::forward<Item>(item));
  }

 private:
  static constexpr std::size_t chunk_size = 128;

  std::vector<std::vector<T>> chunks_;
};

}  // namespace cube::detail
