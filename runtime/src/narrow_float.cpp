#include "cube/narrow_float.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace cube::detail {
namespace {

struct Format {
  int fraction_bits;
  int least_exponent;
  /// The bits of what is too large: infinity, or the largest number if the format saturates.
  std::uint32_t overflow;
  std::uint32_t sign;
};

constexpr Format format_of(Scalar scalar) {
  switch (scalar) {
    case Scalar::E4M3: return {3, -6, 0x7e, 0x80};
    case Scalar::E5M2: return {2, -14, 0x7b, 0x80};
    case Scalar::F16: return {10, -14, 0x7c00, 0x8000};
    case Scalar::BF16: return {7, -126, 0x7f80, 0x8000};
    default: return {10, -126, 0x3fc00, 0x40000};
  }
}

constexpr int tf32_spare_bits = 13;

float widen_f16(std::uint32_t bits) {
  const std::uint32_t magnitude = bits & 0x7fff;
  // Moved into a float's fields, the value is too small by the difference of the exponent biases.
  const float value = magnitude < format_of(Scalar::F16).overflow
                          ? std::bit_cast<float>(magnitude << 13) * 0x1p112F
                          : std::bit_cast<float>(magnitude << 13 | 0x7f800000U);
  return magnitude == bits ? value : -value;
}

}  // namespace

std::uint32_t round_to_narrow(Scalar format, long double value) {
  const auto [fraction_bits, least_exponent, overflow, sign] = format_of(format);
  const bool is_tf32 = format == Scalar::TF32;
  const int spare_bits = is_tf32 ? tf32_spare_bits : 0;
  if (std::isnan(value)) return (sign - 1) << spare_bits;
  std::uint32_t magnitude = overflow;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), least_exponent);
    const long double scaled = std::ldexp(std::fabs(value), fraction_bits - exponent);
    const long digits = is_tf32 ? std::lround(scaled) : std::lrint(scaled);
    // The leading digit, and a carry out of the rounding, both add into the exponent field.
    const long bits = (long{exponent - least_exponent} << fraction_bits) + digits;
    magnitude = static_cast<std::uint32_t>(std::min<long>(bits, overflow));
  }
  return ((std::signbit(value) ? sign : 0) | magnitude) << spare_bits;
}

float widen_narrow(Scalar format, std::uint32_t bits) {
  switch (format) {
    case Scalar::E4M3:
      if ((bits & 0x7f) == 0x7f) return std::numeric_limits<float>::quiet_NaN();
      return widen_f16((bits & 0x80) << 8 | (bits & 0x7f) << 7) * 0x1p8F;
    case Scalar::E5M2: return widen_f16(bits << 8);
    case Scalar::F16: return widen_f16(bits);
    case Scalar::BF16: return std::bit_cast<float>(bits << 16);
    default: return std::bit_cast<float>(bits);
  }
}

}  // namespace cube::detail
