// The arithmetic of `__int128`, which a GPU lacks, as ordinary C++ that gets twins.
//
// The plugin finds each function by the name of its `Op`, or of the C function that it stands for.
#pragma once

#include <cstdint>

#include "cube/detail/plugin.hpp"
#include "cube/twin/twin.hpp"

namespace cube::detail::libc {

[[cube::same_on_host]] inline std::uint64_t mul_high(std::uint64_t a, std::uint64_t b) {
  return static_cast<std::uint64_t>(__uint128_t{a} * b >> 64);
}
inline Value __expand_mul_high(Scope& scope, Value a, Value b) {
  return twin::apply(scope, Op::MulHigh, a, b);
}

/// Has the layout of `__int128`. `High` gives the sign.
template <class High>
struct Wide {
  using Word = std::uint64_t;
  using Operand = const Wide&;
  Word low, high;

  static Wide from_unsigned(Word x) { return {x, 0}; }
  static Wide from_signed(std::int64_t x) { return {Word(x), Word(x >> 63)}; }
  static Wide from_double(double x) {
    const double size = __builtin_fabs(x);
    const auto high = Word(size * 0x1p-64);
    const Wide whole{Word(size - double(high) * 0x1p64), high};
    return x < 0 ? Neg(whole) : whole;
  }
  static double to_double(Operand a) { return nearest<double>(a); }
  static float to_float(Operand a) { return nearest<float>(a); }
  static Wide plus(Operand a) { return a; }
  static Word low_word(Operand a) { return a.low; }
  static bool to_bool(Operand a) { return (a.low | a.high) != 0; }

  static Wide Not(Operand a) { return {~a.low, ~a.high}; }
  static Wide Neg(Operand a) { return Sub({}, a); }
  static Wide And(Operand a, Operand b) { return {a.low & b.low, a.high & b.high}; }
  static Wide Or(Operand a, Operand b) { return {a.low | b.low, a.high | b.high}; }
  static Wide Xor(Operand a, Operand b) { return {a.low ^ b.low, a.high ^ b.high}; }
  static Wide Add(Operand a, Operand b) {
    return {a.low + b.low, a.high + b.high + (a.low + b.low < a.low)};
  }
  static Wide Sub(Operand a, Operand b) {
    return {a.low - b.low, a.high - b.high - (a.low < b.low)};
  }
  static Wide Mul(Operand a, Operand b) {
    return {a.low * b.low, mul_high(a.low, b.low) + a.low * b.high + a.high * b.low};
  }
  static Wide Div(Operand a, Operand b) {
    Wide rest = magnitude(a);
    const Wide quotient = divide(rest, magnitude(b));
    return is_negative(a) != is_negative(b) ? Neg(quotient) : quotient;
  }
  static Wide Rem(Operand a, Operand b) {
    Wide rest = magnitude(a);
    divide(rest, magnitude(b));
    return is_negative(a) ? Neg(rest) : rest;
  }
  static Wide Shl(Operand a, unsigned count) {
    const unsigned n = count % 64;
    if (count >= 64) return {0, a.low << n};
    return {a.low << n, a.high << n | a.low >> 1 >> (63 - n)};
  }
  static Wide Shr(Operand a, unsigned count) {
    const unsigned n = count % 64;
    if (count >= 64) return {Word(High(a.high) >> n), Word(High(a.high) >> 63 >> 1)};
    return {a.low >> n | a.high << 1 << (63 - n), Word(High(a.high) >> n)};
  }

  static bool Equal(Operand a, Operand b) { return !NotEqual(a, b); }
  static bool NotEqual(Operand a, Operand b) { return to_bool(Xor(a, b)); }
  static bool Less(Operand a, Operand b) {
    return a.high == b.high ? a.low < b.low : High(a.high) < High(b.high);
  }
  static bool Greater(Operand a, Operand b) { return Less(b, a); }
  static bool LessEqual(Operand a, Operand b) { return !Less(b, a); }
  static bool GreaterEqual(Operand a, Operand b) { return !Less(a, b); }

  static int popcountg(Operand a) {
    return __builtin_popcountg(a.low) + __builtin_popcountg(a.high);
  }
  static int clzg(Operand a) { return __builtin_clzg(a.high, 64 + __builtin_clzg(a.low, 64)); }
  static int ctzg(Operand a) { return __builtin_ctzg(a.low, 64 + __builtin_ctzg(a.high, 64)); }
  static int clzg_or(Operand a, int for_zero) { return to_bool(a) ? clzg(a) : for_zero; }
  static int ctzg_or(Operand a, int for_zero) { return to_bool(a) ? ctzg(a) : for_zero; }

  static bool is_negative(Operand a) { return Less(a, {}); }
  static Wide magnitude(Operand a) { return is_negative(a) ? Neg(a) : a; }

  template <class Float>
  static Float nearest(Operand a) {
    const Wide size = magnitude(a);
    const int dropped = 64 - __builtin_clzg(size.high, 64);
    const Wide top = Shl(size, 64 - dropped);
    // The lowest bit stands for all that is left out.
    const auto rounded = Float(__builtin_ldexp(Float(top.high | Word{top.low != 0}), dropped));
    return is_negative(a) ? -rounded : rounded;
  }

  /// Long division of magnitudes, which leaves the remainder in `rest`.
  static Wide divide(Wide& rest, Operand divisor) {
    if ((rest.high | divisor.high) == 0) {
      const Word dividend = rest.low;
      rest.low %= divisor.low;
      return {dividend / divisor.low, 0};
    }
    Wide quotient = rest;
    rest = {};
    for (unsigned bit = 0; bit < 128; ++bit) {
      const bool carries = rest.high >> 63 != 0;
      rest = Or(Shl(rest, 1), {quotient.high >> 63, 0});
      quotient = Shl(quotient, 1);
      if (carries ||
          (rest.high == divisor.high ? rest.low >= divisor.low : rest.high > divisor.high)) {
        rest = Sub(rest, divisor);
        quotient.low |= 1;
      }
    }
    return quotient;
  }
};

using Int128 = Wide<std::int64_t>;
using UInt128 = Wide<std::uint64_t>;

}  // namespace cube::detail::libc
