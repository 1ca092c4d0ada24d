#include <algorithm>
#include <cmath>

#include "cube/detail/narrow_format.hpp"

namespace cube::detail {

std::uint32_t round_to_narrow(Scalar format, long double value) {
  const auto [fraction_bits, least_exponent, largest, sign, saturates, spare_bits] =
      narrow_format(format);
  if (std::isnan(value)) return (sign - 1) << spare_bits;
  const std::uint32_t overflow = saturates ? largest : largest + 1;
  std::uint32_t magnitude = overflow;
  if (std::isfinite(value)) {
    const int exponent = std::max(std::ilogb(value), least_exponent);
    const long double scaled = std::ldexp(std::fabs(value), fraction_bits - exponent);
    const long digits = format == Scalar::TF32 ? std::lround(scaled) : std::lrint(scaled);
    // The leading digit, and a carry out of the rounding, both add into the exponent field.
    const long bits = (long{exponent - least_exponent} << fraction_bits) + digits;
    magnitude = static_cast<std::uint32_t>(std::min<long>(bits, overflow));
  }
  return ((std::signbit(value) ? sign : 0) | magnitude) << spare_bits;
}

}  // namespace cube::detail
