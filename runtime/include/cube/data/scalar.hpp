#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace cube {

/// The number types that a device computes with.
enum class Scalar : std::uint8_t {
  Bool,
  I8,
  I16,
  I32,
  I64,
  U8,
  U16,
  U32,
  U64,
  E4M3,
  E5M2,
  F16,
  BF16,
  TF32,
  F32,
  F64
};

template <Scalar Format>
class NarrowFloat;

namespace detail {

constexpr Scalar integer_scalar(std::size_t bytes, bool is_signed) {
  const int rank = (bytes >= 2) + (bytes >= 4) + (bytes >= 8);
  return static_cast<Scalar>(static_cast<int>(is_signed ? Scalar::I8 : Scalar::U8) + rank);
}

template <std::size_t Size>
using Bits = std::conditional_t<
    Size == 1, std::uint8_t,
    std::conditional_t<Size == 2, std::uint16_t,
                       std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>;

template <class T>
inline constexpr bool is_narrow_float = false;
template <Scalar Format>
inline constexpr bool is_narrow_float<NarrowFloat<Format>> = true;

template <class T>
inline constexpr bool is_half = is_narrow_float<T> && sizeof(T) == 2;

}  // namespace detail

/// A type that is one `Scalar` on the device.
template <class T>
concept Number = detail::is_narrow_float<T> || std::is_enum_v<T> ||
                 (std::is_arithmetic_v<T> && sizeof(T) <= sizeof(std::uint64_t));

/// The `Scalar` that stands for `T` on the device.
template <Number T>
constexpr Scalar scalar_of() {
  if constexpr (detail::is_narrow_float<T>) {
    return T::format;
  } else if constexpr (std::is_enum_v<T>) {
    return scalar_of<std::underlying_type_t<T>>();
  } else if constexpr (std::is_same_v<T, bool>) {
    return Scalar::Bool;
  } else if constexpr (std::is_floating_point_v<T>) {
    return sizeof(T) == sizeof(float) ? Scalar::F32 : Scalar::F64;
  } else {
    return detail::integer_scalar(sizeof(T), std::is_signed_v<T>);
  }
}

}  // namespace cube
