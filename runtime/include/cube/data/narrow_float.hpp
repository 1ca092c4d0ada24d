// The floats with fewer digits than `float`, on the host and in kernels.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>  // The least header that has std::hash.
#include <utility>

#include "cube/detail/narrow_format.hpp"
#include "cube/twin/expand_element.hpp"

namespace cube {
namespace detail {

/// The exponent and the fraction, which grow with the number's distance from zero.
template <Scalar Format>
constexpr std::uint32_t magnitude_of(NarrowFloat<Format> number) {
  constexpr NarrowFormat format = narrow_format(Format);
  return __builtin_bit_cast(Bits<sizeof(number)>, number) >> format.spare_bits & (format.sign - 1);
}

/// It orders numbers as they compare, whatever the flags that the program is built with.
template <Scalar Format>
constexpr int steps_from_zero(NarrowFloat<Format> number) {
  const auto steps = static_cast<int>(magnitude_of(number));
  return __builtin_bit_cast(Bits<sizeof(number)>, number) >> (8 * sizeof(number) - 1) != 0 ? -steps
                                                                                           : steps;
}

template <Scalar Format>
constexpr NarrowFloat<Format> with_magnitude(std::uint32_t magnitude) {
  constexpr NarrowFormat format = narrow_format(Format);
  const auto bits = static_cast<Bits<sizeof(NarrowFloat<Format>)>>(magnitude << format.spare_bits);
  return __builtin_bit_cast(NarrowFloat<Format>, bits);
}

template <class To, class From>
[[cube::same_on_host]] constexpr To convert_narrow(From value) {
  if constexpr (is_narrow_float<From> && is_narrow_float<To>) {
    const std::uint32_t bits = convert_between_narrow(
        To::format, From::format, __builtin_bit_cast(Bits<sizeof(From)>, value));
    return __builtin_bit_cast(To, static_cast<Bits<sizeof(To)>>(bits));
  } else if constexpr (is_narrow_float<From>) {
    return static_cast<To>(
        widen_narrow(From::format, __builtin_bit_cast(Bits<sizeof(From)>, value)));
  } else {
    const std::uint32_t bits = round_to_narrow(To::format, static_cast<long double>(value));
    return __builtin_bit_cast(To, static_cast<Bits<sizeof(To)>>(bits));
  }
}

template <class To, class From>
ExpandElementTyped<To> __expand_convert_narrow(Scope& scope, ExpandElementTyped<From> value) {
  return twin::cast(scope, value, scalar_of<To>());
}

template <Op Operation, class T>
[[cube::same_on_host]] T narrow_arithmetic(T a, T b) {
  using Word = Bits<sizeof(T)>;
  const std::uint32_t bits =
      narrow_result(Operation, T::format, __builtin_bit_cast(Word, a), __builtin_bit_cast(Word, b));
  return __builtin_bit_cast(T, static_cast<Word>(bits));
}

template <Op Operation, class T>
ExpandElementTyped<T> __expand_narrow_arithmetic(Scope& scope, ExpandElementTyped<T> a,
                                                 ExpandElementTyped<T> b) {
  return twin::apply(scope, Operation, a, b);
}

}  // namespace detail

/// Widens to `float` implicitly, and is made from other numbers explicitly. Arithmetic between two
/// of one format stays in that format.
template <Scalar Format>
class NarrowFloat {
  using Bits = detail::Bits<detail::type_of(Format).size>;

 public:
  static constexpr Scalar format = Format;

  NarrowFloat() = default;
  NarrowFloat(const NarrowFloat&) = default;
  /// As with `float`, only an lvalue can be changed: a store to a copy would be lost.
  NarrowFloat& operator=(const NarrowFloat&) & = default;

  template <Number From>
  explicit NarrowFloat(From value) {
    *this = detail::convert_narrow<NarrowFloat>(value);
  }

  constexpr operator float() const { return detail::convert_narrow<float>(*this); }

#define CUBE_DETAIL_ARITHMETIC(symbol, op)                           \
  friend NarrowFloat operator symbol(NarrowFloat a, NarrowFloat b) { \
    return detail::narrow_arithmetic<Op::op>(a, b);                  \
  }                                                                  \
  NarrowFloat& operator symbol## = (NarrowFloat other) & { return *this = *this symbol other; }
  CUBE_DETAIL_ARITHMETIC(+, Add)
  CUBE_DETAIL_ARITHMETIC(-, Sub)
  CUBE_DETAIL_ARITHMETIC(*, Mul)
  CUBE_DETAIL_ARITHMETIC(/, Div)
#undef CUBE_DETAIL_ARITHMETIC

  NarrowFloat& operator++() & { return *this += NarrowFloat(1); }
  NarrowFloat& operator--() & { return *this -= NarrowFloat(1); }
  NarrowFloat operator++(int) & { return std::exchange(*this, *this + NarrowFloat(1)); }
  NarrowFloat operator--(int) & { return std::exchange(*this, *this - NarrowFloat(1)); }

  friend constexpr NarrowFloat operator-(NarrowFloat a) {
    constexpr unsigned sign = 1U << (8 * sizeof(Bits) - 1);
    return __builtin_bit_cast(NarrowFloat, static_cast<Bits>(__builtin_bit_cast(Bits, a) ^ sign));
  }

  static constexpr detail::TypeInfo __cube_type() { return detail::type_of(Format); }

 private:
  [[maybe_unused]] Bits bits_;
};

// Conversions round to nearest, with ties to even.
using f16 = NarrowFloat<Scalar::F16>;
using bf16 = NarrowFloat<Scalar::BF16>;

// The same, but what is too large, infinity included, becomes the largest number: 448 or 57344.
using e4m3 = NarrowFloat<Scalar::E4M3>;
using e5m2 = NarrowFloat<Scalar::E5M2>;

/// A `float` whose last 13 bits are zero, for tensor cores. Ties round away from zero.
using tf32 = NarrowFloat<Scalar::TF32>;

// Two functions of <cmath> whose answer depends on the format. Those in `std` see only a `float`.

template <Scalar Format>
constexpr bool isnormal(NarrowFloat<Format> x) {
  constexpr detail::NarrowFormat format = detail::narrow_format(Format);
  const std::uint32_t magnitude = detail::magnitude_of(x);
  return magnitude >> format.fraction_bits != 0 && magnitude <= format.largest;
}

template <Scalar Format>
constexpr NarrowFloat<Format> nextafter(NarrowFloat<Format> from, NarrowFloat<Format> to) {
  constexpr detail::NarrowFormat format = detail::narrow_format(Format);
  constexpr std::uint32_t greatest = format.largest + (format.has_infinity() ? 1 : 0);
  const std::uint32_t magnitude = detail::magnitude_of(from);
  if (magnitude > greatest || detail::magnitude_of(to) > greatest)
    return detail::with_magnitude<Format>(format.sign - 1);
  const int start = detail::steps_from_zero(from);
  const int end = detail::steps_from_zero(to);
  if (start == end) return to;
  const bool is_negative = start == 0 ? end < 0 : start < 0;
  const auto next =
      detail::with_magnitude<Format>((end < start) == is_negative ? magnitude + 1 : magnitude - 1);
  return is_negative ? -next : next;
}

}  // namespace cube

// NOLINTBEGIN(bugprone-std-namespace-modification): these are for a type of our own.

/// What is not said here is as for `float`. A format without an infinity, or without a signalling
/// NaN, gives what those convert to.
template <cube::Scalar Format>
class std::numeric_limits<cube::NarrowFloat<Format>> : public std::numeric_limits<float> {
  using Number = cube::NarrowFloat<Format>;
  static constexpr auto format = cube::detail::narrow_format(Format);
  static constexpr std::uint32_t least_normal = 1U << format.fraction_bits;

  static constexpr Number number(std::uint32_t magnitude) {
    return cube::detail::with_magnitude<Format>(magnitude);
  }
  static constexpr Number power_of_two(int exponent) {
    return number((exponent - format.least_exponent + 1) * least_normal);
  }
  /// Rounds towards zero.
  static constexpr int in_decimal(int bits) { return bits * 30'103 / 100'000; }

 public:
  static constexpr bool is_iec559 = Format == cube::Scalar::F16;
  static constexpr bool has_infinity = format.has_infinity();
  static constexpr bool has_signaling_NaN = has_infinity;
  static constexpr int digits = format.fraction_bits + 1;
  static constexpr int digits10 = in_decimal(digits - 1);
  static constexpr int max_digits10 = in_decimal(digits) + 2;
  static constexpr int min_exponent = format.least_exponent + 1;
  static constexpr int max_exponent = int{format.largest / least_normal} + format.least_exponent;
  static constexpr int min_exponent10 = in_decimal(format.least_exponent);
  static constexpr int max_exponent10 = in_decimal(max_exponent);

  static constexpr Number denorm_min() noexcept { return number(1); }
  static constexpr Number min() noexcept { return number(least_normal); }
  static constexpr Number max() noexcept { return number(format.largest); }
  static constexpr Number lowest() noexcept { return -max(); }
  static constexpr Number epsilon() noexcept { return power_of_two(-format.fraction_bits); }
  static constexpr Number round_error() noexcept { return power_of_two(-1); }
  static constexpr Number infinity() noexcept { return number(format.largest + has_infinity); }
  static constexpr Number quiet_NaN() noexcept { return number(format.sign - 1); }
  static constexpr Number signaling_NaN() noexcept {
    return number(format.sign - 1 - (has_signaling_NaN ? least_normal / 2 : 0));
  }
};

template <cube::Scalar Format>
struct std::hash<cube::NarrowFloat<Format>> {
  std::size_t operator()(cube::NarrowFloat<Format> x) const noexcept { return hash<float>{}(x); }
};

// NOLINTEND(bugprone-std-namespace-modification)
