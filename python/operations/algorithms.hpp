// What the algorithms share. Those that only move numbers take their bits, so that each is built
// once for a size.
#pragma once

#include <cstdint>
#include <cube/algorithms.hpp>
#include <cube/std/library/function.hpp>
#include <optional>

#include "support.hpp"

using Integers = TensorOf<std::int32_t, std::int64_t>;
using Indices = cube::Tensor<std::int64_t>;

template <class T>
cube::Tensor<cube::detail::BitsOf<T>> bits_of(const cube::Tensor<T>& tensor) {
  return {bits_as<cube::detail::BitsOf<T>>(tensor), tensor.shape(), tensor.strides()};
}

/// `x` has the type of `like`, as the message calls it.
template <class T>
const cube::Tensor<T>& of_same_type(const char* function, const cube::Tensor<T>& /*like*/,
                                    const Numbers& x, const char* both) {
  if (const auto* same = std::get_if<cube::Tensor<T>>(&x)) return *same;
  throw TypeError(std::string(function) + "(): " + both + " must hold one type");
}

inline cube::Along along(const char* function, const Numbers& x, int axis,
                         const std::optional<Integers>& offsets) {
  if (!offsets) return static_cast<int>(axis_of(function, shape_of(x), axis));
  if (shape_of(x).size() != 1) refuse(function, "with 'offsets', 'x' must have one axis");
  return std::visit([](const auto& starts) { return cube::Along::offsets(starts); }, *offsets);
}

/// Whether the keys at two row-major indices are equal, as they are to a sort.
using EqualKeys = cube::library::Function<bool(std::size_t, std::size_t)>;

template <class Key>
EqualKeys equal_ranks(const cube::Tensor<Key>& bits, cube::detail::Ranking<Key> order) {
  return [items = cube::detail::items_in(bits), order](std::size_t a, std::size_t b) {
    return order.rank(items.read(a)) == order.rank(items.read(b));
  };
}

inline EqualKeys equal_keys(const Numbers& keys) {
  return std::visit(
      []<class T>(const cube::Tensor<T>& typed) {
        return equal_ranks(bits_of(typed),
                           cube::detail::Ranking<cube::detail::BitsOf<T>>::template of<T>(false));
      },
      keys);
}
