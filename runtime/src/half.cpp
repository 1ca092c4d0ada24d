#include "cube/half.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cube::detail {
namespace {

constexpr unsigned sign_bit = 0x8000;
constexpr std::uint16_t quiet_nan = 0x7fff;

struct Format {
  int fraction_bits;
  int least_exponent;
  unsigned infinity;
};
constexpr Format f16_format{10, -14, 0x7c00};
constexpr Format bf16_format{7, -126, 0x7f80};

}  // namespace

std::uint16_t round_to_half(Scalar format, long double value) {
  if (std::isnan(value)) return quiet_nan;
  const auto [fraction_bits, least_exponent, infinity] =
      format == Scalar::F16 ? f16_format : bf16_format;
  unsigned magnitude = infinity;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), least_exponent);
    const long digits = std::lrint(std::ldexp(std::fabs(value), fraction_bits - exponent));
    // The leading digit, and a carry out of the rounding, both add into the exponent field.
    const long bits = (long{exponent - least_exponent} << fraction_bits) + digits;
    magnitude = static_cast<unsigned>(std::min<long>(bits, infinity));
  }
  return static_cast<std::uint16_t>((std::signbit(value) ? sign_bit : 0) | magnitude);
}

float widen_half(Scalar format, std::uint16_t bits) {
  if (format == Scalar::BF16) return std::bit_cast<float>(std::uint32_t{bits} << 16);
  const unsigned magnitude = bits & ~sign_bit;
  // Moved into a float's fields, the value is too small by the difference of the exponent biases.
  const float value = magnitude < f16_format.infinity
                          ? std::bit_cast<float>(magnitude << 13) * 0x1p112F
                          : std::bit_cast<float>(magnitude << 13 | 0x7f800000U);
  return (bits & sign_bit) != 0 ? -value : value;
}

}  // namespace cube::detail
