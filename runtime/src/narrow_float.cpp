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

std::uint32_t convert_between_narrow(Scalar to, Scalar from, std::uint32_t bits) {
  return round_to_narrow(to, widen_narrow(from, bits));
}

std::uint32_t narrow_result(Op op, Scalar format, std::uint32_t a, std::uint32_t b) {
  const long double x = widen_narrow(format, a);
  const long double y = widen_narrow(format, b);
  // Nothing flushes a `long double`, and `volatile` keeps the arithmetic in that type.
  volatile long double result = 0;
  switch (op) {
    case Op::Add: result = x + y; break;
    case Op::Sub: result = x - y; break;
    case Op::Mul: result = x * y; break;
    default: result = x / y; break;
  }
  // A device goes by way of a float too. That has over twice the digits, so it changes nothing.
  return round_to_narrow(format, static_cast<float>(result));
}

}  // namespace cube::detail
