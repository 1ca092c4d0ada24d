// Other ways to see a tensor's elements. They are made on the host, and copy nothing.
#pragma once

#include <cstddef>

#include "cube/data/tensor.hpp"
#include "cube/std/detail/axes.hpp"

namespace cube {

/// The tensor whose axis `i` is this one's axis `order[i]`.
template <class T>
Tensor<T> permute(const Tensor<T>& tensor, const Dims& order) {
  const auto [shape, strides] = detail::permuted({tensor.shape(), tensor.strides()}, order);
  return {tensor, shape, strides};
}

/// Swaps two axes. Negative ones count from the end.
template <class T>
Tensor<T> transpose(const Tensor<T>& tensor, int first = -2, int second = -1) {
  return permute(tensor, detail::swapping(tensor.shape(), first, second));
}

/// Repeats the tensor along its axes of size 1, and along new outer ones.
template <class T>
Tensor<T> broadcast_to(const Tensor<T>& tensor, const Dims& shape) {
  return {tensor, shape, detail::broadcast({tensor.shape(), tensor.strides()}, shape).strides};
}

/// Whether the elements lie in row-major order, with no gaps.
template <class T>
bool is_contiguous(const Tensor<T>& tensor) {
  return detail::is_compact(tensor.shape(), tensor.strides());
}

}  // namespace cube
