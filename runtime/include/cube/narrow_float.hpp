// The floats with fewer digits than `float`, on the host and in kernels.
#pragma once

#include <cstdint>

#include "cube/expand_element.hpp"

namespace cube {
namespace detail {

/// Every number type converts to `long double` exactly.
std::uint32_t round_to_narrow(Scalar format, long double value);
float widen_narrow(Scalar format, std::uint32_t bits);

template <class To, class From>
[[cube::same_on_host]] To convert_narrow(From value) {
  if constexpr (is_narrow_float<From>) {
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

/// A float has over twice the digits, so rounding to it first does not change the result.
template <Op Operation, class T>
[[cube::same_on_host]] T narrow_arithmetic(T a, T b) {
  const float x = a;
  const float y = b;
  if constexpr (Operation == Op::Add) return T(x + y);
  if constexpr (Operation == Op::Sub) return T(x - y);
  if constexpr (Operation == Op::Mul) return T(x * y);
  if constexpr (Operation == Op::Div) return T(x / y);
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

  template <Number From>
  explicit NarrowFloat(From value) {
    *this = detail::convert_narrow<NarrowFloat>(value);
  }

  operator float() const { return detail::convert_narrow<float>(*this); }

#define CUBE_DETAIL_ARITHMETIC(symbol, op)                           \
  friend NarrowFloat operator symbol(NarrowFloat a, NarrowFloat b) { \
    return detail::narrow_arithmetic<Op::op>(a, b);                  \
  }                                                                  \
  NarrowFloat& operator symbol## = (NarrowFloat other) { return *this = *this symbol other; }
  CUBE_DETAIL_ARITHMETIC(+, Add)
  CUBE_DETAIL_ARITHMETIC(-, Sub)
  CUBE_DETAIL_ARITHMETIC(*, Mul)
  CUBE_DETAIL_ARITHMETIC(/, Div)
#undef CUBE_DETAIL_ARITHMETIC

  friend NarrowFloat operator-(NarrowFloat a) {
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

}  // namespace cube
