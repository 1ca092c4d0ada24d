// What the operations share. Their errors are Python's, and name the parameter.
#pragma once

#include <cstdint>
#include <cube/python/module.hpp>
#include <cube/std.hpp>
#include <stdexcept>
#include <string>
#include <variant>

using cube::detail::python::TypeError;

template <class... Types>
using TensorOf = std::variant<cube::Tensor<Types>...>;

using Numbers = TensorOf<float, double, cube::f16, cube::bf16, cube::e4m3, cube::e5m2, bool,
                         std::int8_t, std::int16_t, std::int32_t, std::int64_t, std::uint8_t,
                         std::uint16_t, std::uint32_t, std::uint64_t>;
using Reals = TensorOf<float, double, cube::f16, cube::bf16>;

/// The type of a sum. Python's libraries do little with unsigned ones.
template <class T>
using Total =
    std::conditional_t<std::is_integral_v<T> && !std::is_same_v<T, std::uint64_t>, std::int64_t, T>;

template <class To, class From>
cube::Array<To> bits_as(const cube::Array<From>& words) {
  return {{}, cube::Slice<To>(words.__cube_view())};
}

template <class... Types>
const cube::Dims& shape_of(const TensorOf<Types...>& any) {
  return std::visit([](const auto& tensor) -> const cube::Dims& { return tensor.shape(); }, any);
}

/// A new tensor of the variant's type at that index.
template <class Tensors, std::size_t Index = 0>
Tensors allocate(const cube::Client& client, std::size_t type, const cube::Dims& shape) {
  if constexpr (Index + 1 < std::variant_size_v<Tensors>) {
    if (type != Index) return allocate<Tensors, Index + 1>(client, type, shape);
  }
  using T = typename std::variant_alternative_t<Index, Tensors>::value_type;
  return client.empty_tensor<T>(shape);
}

[[noreturn]] inline void refuse(const std::string& function, const std::string& problem) {
  throw std::invalid_argument(function + "(): " + problem);
}

/// A negative `axis` counts from the end.
inline std::size_t axis_of(const char* function, const cube::Dims& shape, int axis) {
  const auto rank = static_cast<int>(shape.size());
  if (axis < -rank || axis >= rank) {
    refuse(function,
           "'axis' is " + std::to_string(axis) + ", and 'x' has the shape " + shape.to_string());
  }
  return axis < 0 ? axis + rank : axis;
}

/// Tensors with gaps may share a range of memory and no element, as columns of one matrix do.
inline constexpr auto surely_overlap = []<class T, class U>(const cube::Tensor<T>& x,
                                                            const cube::Tensor<U>& y) {
  const auto covers_start = []<class V>(const cube::Tensor<V>& one, const auto& other) {
    const std::size_t solid = one.element_count() >= one.len() ? one.len() : 1;
    return other.device_address() - one.device_address() < solid * sizeof(V);
  };
  return x.len() != 0 && y.len() != 0 && (covers_start(x, y) || covers_start(y, x));
};
