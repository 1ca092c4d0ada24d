// The 16-bit floats, on the host and in kernels.
#pragma once

#include <cstdint>

#include "cube/expand_element.hpp"

namespace cube {
namespace detail {

/// To nearest, ties to even. Every number type converts to `long double` exactly.
std::uint16_t round_to_half(Scalar format, long double value);
float widen_half(Scalar format, std::uint16_t bits);

template <class To, class From>
[[cube::same_on_host]] To convert_half(From value) {
  if constexpr (is_half<From>) {
    return static_cast<To>(widen_half(From::format, __builtin_bit_cast(std::uint16_t, value)));
  } else {
    return __builtin_bit_cast(To, round_to_half(To::format, static_cast<long double>(value)));
  }
}

template <class To, class From>
ExpandElementTyped<To> __expand_convert_half(Scope& scope, ExpandElementTyped<From> value) {
  return twin::cast(scope, value, scalar_of<To>());
}

/// A float has over twice a half's digits, so rounding to it first does not change the result.
template <Op Operation, class T>
[[cube::same_on_host]] T half_arithmetic(T a, T b) {
  const float x = a;
  const float y = b;
  if constexpr (Operation == Op::Add) return T(x + y);
  if constexpr (Operation == Op::Sub) return T(x - y);
  if constexpr (Operation == Op::Mul) return T(x * y);
  if constexpr (Operation == Op::Div) return T(x / y);
}

template <Op Operation, class T>
ExpandElementTyped<T> __expand_half_arithmetic(Scope& scope, ExpandElementTyped<T> a,
                                               ExpandElementTyped<T> b) {
  return twin::apply(scope, Operation, a, b);
}

}  // namespace detail

/// Widens to `float` implicitly, and is made from other numbers explicitly. Arithmetic between two
/// halves of one format stays in that format.
template <Scalar Format>
class Half {
 public:
  static constexpr Scalar format = Format;

  Half() = default;

  template <Number From>
  explicit Half(From value) {
    *this = detail::convert_half<Half>(value);
  }

  operator float() const { return detail::convert_half<float>(*this); }

  friend Half operator+(Half a, Half b) { return detail::half_arithmetic<Op::Add>(a, b); }
  friend Half operator-(Half a, Half b) { return detail::half_arithmetic<Op::Sub>(a, b); }
  friend Half operator*(Half a, Half b) { return detail::half_arithmetic<Op::Mul>(a, b); }
  friend Half operator/(Half a, Half b) { return detail::half_arithmetic<Op::Div>(a, b); }
  friend Half operator-(Half a) {
    const auto flipped = static_cast<std::uint16_t>(__builtin_bit_cast(std::uint16_t, a) ^ 0x8000U);
    return __builtin_bit_cast(Half, flipped);
  }

  Half& operator+=(Half other) { return *this = *this + other; }
  Half& operator-=(Half other) { return *this = *this - other; }
  Half& operator*=(Half other) { return *this = *this * other; }
  Half& operator/=(Half other) { return *this = *this / other; }

  static constexpr detail::TypeInfo __cube_type() {
    return Format == Scalar::F16 ? detail::type::f16 : detail::type::bf16;
  }

 private:
  [[maybe_unused]] std::uint16_t bits_;
};

using f16 = Half<Scalar::F16>;
using bf16 = Half<Scalar::BF16>;

}  // namespace cube
