// Tensors of every layout, each beside the plain list of its elements.
#pragma once

#include <algorithm>
#include <numeric>
#include <random>

#include "std/support.hpp"

namespace test {

using Extents = std::vector<std::size_t>;

inline std::size_t count_of(const Extents& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

/// Where each element lies, in row-major order.
inline Extents offsets_of(const cube::Dims& shape, const cube::Dims& strides) {
  Extents offsets{0};
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Extents longer;
    for (const std::size_t offset : offsets) {
      for (std::size_t i = 0; i < shape[axis]; ++i) longer.push_back(offset + i * strides[axis]);
    }
    offsets = std::move(longer);
  }
  return offsets;
}

/// In row-major order.
template <class T>
std::vector<T> elements_of(const cube::Tensor<T>& tensor) {
  const std::vector<T> memory = read(tensor);
  std::vector<T> elements;
  for (const std::size_t offset : offsets_of(tensor.shape(), tensor.strides())) {
    elements.push_back(memory[offset]);
  }
  return elements;
}

template <class T>
cube::Tensor<T> tensor_of(const std::vector<T>& elements, const cube::Dims& shape) {
  return {array_of(elements), shape};
}

class RandomTensors {
 public:
  explicit RandomTensors(std::uint64_t seed) : random_(seed) {}

  std::size_t below(std::size_t limit) { return random_() % limit; }

  /// Of rank 1 to 8, with at most `most` elements.
  Extents shape(std::size_t most) {
    constexpr std::array<std::size_t, 10> extents{1, 2, 3, 4, 5, 8, 12, 33, 64, 131};
    Extents shape(1 + below(below(3) == 0 ? 8 : 3), 1);
    for (std::size_t& extent : shape) {
      extent = extents[below(shape.size() > 3 ? 4 : extents.size())];
      if (count_of(shape) > most) extent = 1;
    }
    std::ranges::shuffle(shape, random_);
    return shape;
  }

  /// Row-major, of whole numbers from -50 to 49.
  template <class T>
  cube::Tensor<T> compact(const cube::Dims& shape) {
    return {numbers<T>(count_of({shape.begin(), shape.end()})), shape};
  }

  /// It may be permuted, padded and off the alignment of its memory, and broadcast if allowed.
  template <class T>
  cube::Tensor<T> scattered(const Extents& shape, bool may_broadcast) {
    Extents order(shape.size());
    std::iota(order.rbegin(), order.rend(), 0);
    if (below(2) == 0) std::ranges::shuffle(order, random_);
    Extents strides(shape.size());
    std::size_t len = below(8) == 0 ? 2 : 1;
    for (const std::size_t axis : order) {
      if (may_broadcast && below(6) == 0) continue;
      strides[axis] = len;
      len = len * shape[axis] + (below(4) == 0 ? below(5) : 0);
    }
    const std::size_t offset = below(4) == 0 ? below(4) : 0;
    const auto items = numbers<T>(offset + len).slice_mut(offset, offset + len);
    return {cube::Array<T>(items), shape, strides};
  }

 private:
  template <class T>
  cube::Array<T> numbers(std::size_t len) {
    std::vector<T> items(len);
    for (T& item : items) item = static_cast<T>(static_cast<int>(below(100)) - 50);
    return array_of(items);
  }

  std::mt19937_64 random_;
};

/// Every new layout is a new kernel, which takes a compiler a while.
inline std::uint64_t rounds(std::uint64_t on_cpu) {
  if (on_gpu()) return 4 * on_cpu;
  return on_host() || std::getenv("CUBE_PRECOMPILE") != nullptr ? on_cpu : 20 * on_cpu;
}

template <class T>
std::string describe(const cube::Tensor<T>& tensor) {
  return "shape " + tensor.shape().to_string() + ", strides " + tensor.strides().to_string();
}

}  // namespace test
