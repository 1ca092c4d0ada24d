// The bits of the narrow floats, and their conversions on the host.
#pragma once

#include <cstdint>

#include "cube/data/scalar.hpp"
#include "cube/twin/op.hpp"

namespace cube::detail {

/// A magnitude is the exponent and the fraction together, without the spare bits.
struct NarrowFormat {
  int fraction_bits;
  /// Of a normal number.
  int least_exponent;
  /// The magnitude of the largest finite number.
  std::uint32_t largest;
  /// The bit above every magnitude.
  std::uint32_t sign;
  /// Whether what is too large becomes the largest number.
  bool saturates = false;
  /// The zeros after the fraction.
  int spare_bits = 0;

  /// The last magnitude is always a NaN.
  [[nodiscard]] constexpr bool has_infinity() const { return largest + 2 < sign; }
};

constexpr NarrowFormat narrow_format(Scalar scalar) {
  switch (scalar) {
    case Scalar::E4M3: return {3, -6, 0x7e, 0x80, true};
    case Scalar::E5M2: return {2, -14, 0x7b, 0x80, true};
    case Scalar::F16: return {10, -14, 0x7bff, 0x8000};
    case Scalar::BF16: return {7, -126, 0x7f7f, 0x8000};
    default: return {10, -126, 0x3fbff, 0x40000, false, 13};
  }
}

/// Every number type converts to `long double` exactly.
std::uint32_t round_to_narrow(Scalar format, long double value);

// A program may be built with -ffast-math, which takes there to be no NaN or infinity and flushes
// subnormal numbers. So what is inline works on bits, and the rest is compiled with the runtime.

std::uint32_t convert_between_narrow(Scalar to, Scalar from, std::uint32_t bits);
/// `op` is `Add`, `Sub`, `Mul` or `Div`.
std::uint32_t narrow_result(Op op, Scalar format, std::uint32_t a, std::uint32_t b);

/// The bits of the float that has the same value.
constexpr std::uint32_t widened_bits(Scalar scalar, std::uint32_t bits) {
  if (scalar == Scalar::BF16) return bits << 16;
  if (scalar == Scalar::TF32) return bits;
  const NarrowFormat format = narrow_format(scalar);
  const std::uint32_t magnitude = bits & (format.sign - 1);
  const std::uint32_t sign = magnitude == bits ? 0 : 0x8000'0000U;
  const std::uint32_t moved = magnitude << (23 - format.fraction_bits);
  if (magnitude > format.largest)
    return format.has_infinity() ? sign | moved | 0x7f80'0000U : 0x7fc0'0000U;
  if (magnitude >> format.fraction_bits != 0)
    return sign | (moved + (std::uint32_t(126 + format.least_exponent) << 23));
  const auto least = __builtin_bit_cast(
      float, std::uint32_t(127 + format.least_exponent - format.fraction_bits) << 23);
  return sign | __builtin_bit_cast(std::uint32_t, static_cast<float>(magnitude) * least);
}

constexpr float widen_narrow(Scalar format, std::uint32_t bits) {
  return __builtin_bit_cast(float, widened_bits(format, bits));
}

}  // namespace cube::detail
