// The bits of the narrow floats, and their conversions on the host.
#pragma once

#include <cstdint>
#include <limits>

#include "cube/scalar.hpp"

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

constexpr float widen_f16(std::uint32_t bits) {
  const std::uint32_t magnitude = bits & 0x7fff;
  // Moved into a float's fields, the value is too small by the difference of the exponent biases.
  const float value = magnitude <= narrow_format(Scalar::F16).largest
                          ? __builtin_bit_cast(float, magnitude << 13) * 0x1p112F
                          : __builtin_bit_cast(float, magnitude << 13 | 0x7f800000U);
  return magnitude == bits ? value : -value;
}

constexpr float widen_narrow(Scalar format, std::uint32_t bits) {
  switch (format) {
    case Scalar::E4M3:
      if ((bits & 0x7f) == 0x7f) return std::numeric_limits<float>::quiet_NaN();
      return widen_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 0x1p8F;
    case Scalar::E5M2: return widen_f16(bits << 8);
    case Scalar::F16: return widen_f16(bits);
    case Scalar::BF16: return __builtin_bit_cast(float, bits << 16);
    default: return __builtin_bit_cast(float, bits);
  }
}

}  // namespace cube::detail
