// A model of the narrow floats.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cube/narrow_float.hpp>

namespace test {

/// A format as its standard defines it, with nothing of Cube's own conversions.
struct Format {
  int exponent_bits, fraction_bits;
  /// Of the largest finite number.
  std::uint32_t largest;
  bool saturates = false, ties_away = false;

  [[nodiscard]] double value(std::uint32_t magnitude) const {
    const int exponent = static_cast<int>(magnitude >> fraction_bits);
    const std::uint32_t one = 1U << fraction_bits;
    const int bias = (1 << (exponent_bits - 1)) - 1;
    return std::ldexp(magnitude % one + (exponent == 0 ? 0 : one),
                      std::max(exponent, 1) - bias - fraction_bits);
  }

  /// The nearest number, found by bisection.
  [[nodiscard]] double round(double x) const {
    std::uint32_t below = 0;
    for (std::uint32_t step = 1U << 20; step != 0; step /= 2) {
      if (below + step <= largest && value(below + step) <= std::fabs(x)) below += step;
    }
    const double middle = (value(below) + value(below + 1)) / 2;
    const bool up =
        std::fabs(x) > middle || (std::fabs(x) == middle && (ties_away || below % 2 != 0));
    const double beyond = saturates ? value(largest) : INFINITY;
    return std::isnan(x) ? x
                         : std::copysign(up && below == largest ? beyond : value(below + up), x);
  }
};

template <class T>
inline constexpr Format format{};
template <>
inline constexpr Format format<cube::e4m3>{4, 3, 0x7e, true};
template <>
inline constexpr Format format<cube::e5m2>{5, 2, 0x7b, true};
template <>
inline constexpr Format format<cube::f16>{5, 10, 0x7bff};
template <>
inline constexpr Format format<cube::bf16>{8, 7, 0x7f7f};
template <>
inline constexpr Format format<cube::tf32>{8, 10, 0x3fbff, false, true};

inline bool is_same_number(double a, double b) {
  return std::isnan(a) ? std::isnan(b) : a == b && std::signbit(a) == std::signbit(b);
}

}  // namespace test
