// Errors and tensors, as every part of the products needs them.
#pragma once

#include <fmt/format.h>

#include <cstdint>

#include "../numbers.hpp"
#include "cube/products.hpp"

namespace cube::products::detail {

using library::divide_up;
using library::Divisor;
using library::round_up;
using matmul::detail::max_extent;
using tiles::Engine;

template <class... Values>
void require(bool holds, fmt::format_string<const Values&...> problem, const Values&... values) {
  if (!holds) throw ArgumentError(fmt::format(problem, values...));
}

/// [groups, rows, columns], for a matrix too.
inline Dims stacked(const Dims& dims, std::size_t outer = 1) {
  return dims.size() == 2 ? Dims{outer, dims[0], dims[1]} : dims;
}

template <class T>
Tensor<T> stacked(const Tensor<T>& tensor) {
  return {tensor, stacked(tensor.shape()), stacked(tensor.strides(), 0)};
}

/// With rows and columns exchanged.
template <class T>
Tensor<T> turned(const Tensor<T>& matrices) {
  const auto turn = [](const Dims& dims) {
    return dims.size() == 2 ? Dims{dims[1], dims[0]} : Dims{dims[0], dims[2], dims[1]};
  };
  return {matrices, turn(matrices.shape()), turn(matrices.strides())};
}

template <class T>
Tensor<T> no_tensor() {
  return {Array<T>(), {0, 0, library::line_bytes}};
}

template <class... Tensors>
const Dims& shape_of(const std::variant<Tensors...>& any) {
  return std::visit([](const auto& tensor) -> const Dims& { return tensor.shape(); }, any);
}

}  // namespace cube::products::detail

template <>
struct fmt::formatter<cube::Dims> : formatter<std::string> {
  auto format(const cube::Dims& dims, format_context& context) const {
    return formatter<std::string>::format(dims.to_string(), context);
  }
};
