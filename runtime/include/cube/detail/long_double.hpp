// The x87's `long double` in integer arithmetic, found by the plugin as those of int128.hpp are.
#pragma once

#include <cstdint>

namespace cube::detail::libc {

/// It gives the host's bits, but for the payloads of NaNs. It is a template so that only the files
/// that use it pay to compile it.
template <class Word>
struct alignas(16) Extended {
  using Operand = const Extended&;
  using Wide = __uint128_t;

  /// With its leading one.
  Word significand;
  std::uint16_t sign_and_exponent;

  static Extended from_unsigned(Word x) { return nearest(false, x, 0); }
  static Extended from_signed(std::int64_t x) {
    return nearest(x < 0, x < 0 ? 0 - Word(x) : Word(x), 0);
  }
  static Extended from_double(double x) {
    const Word bits = __builtin_bit_cast(Word, x);
    const Word fraction = bits << 12 >> 12;
    const int exponent = bits >> 52 & 0x7ff;
    if (exponent == 0x7ff)
      return {leading_one | fraction << 11, std::uint16_t(bits >> 48 | special)};
    if (exponent == 0) return nearest(bits >> 63, fraction, -1074);
    return nearest(bits >> 63, Word{1} << 52 | fraction, exponent - 1075);
  }
  static double to_double(Operand a) { return narrowed<double, Word, 53>(a); }
  static float to_float(Operand a) { return narrowed<float, std::uint32_t, 24>(a); }
  static bool to_bool(Operand a) { return a.significand != 0; }
  static Word to_word(Operand a) {
    const Word whole = a.power() > 0 || a.power() <= -64 ? 0 : a.significand >> -a.power();
    return a.is_negative() ? 0 - whole : whole;
  }

  static Extended Neg(Operand a) {
    return {a.significand, std::uint16_t(a.sign_and_exponent ^ 0x8000)};
  }
  static Extended Sub(Operand a, Operand b) { return Add(a, Neg(b)); }
  static Extended Add(Operand a, Operand b) {
    if (a.exponent() == special || b.exponent() == special ||
        (a.significand | b.significand) == 0) {
      return from_double(a.kind() + b.kind());
    }
    const bool swaps = magnitude(a) < magnitude(b);
    const Extended large = swaps ? b : a;
    const Extended small = swaps ? a : b;
    constexpr int spare_bits = 62;
    const int gap = large.power() - small.power() < 127 ? large.power() - small.power() : 127;
    const Wide first = Wide{large.significand} << spare_bits;
    const Wide exact = Wide{small.significand} << spare_bits;
    // The lowest bit stands for all that is shifted out.
    const Wide second = exact >> gap | Wide{exact >> gap << gap != exact};
    const Wide sum = a.is_negative() == b.is_negative() ? first + second : first - second;
    return nearest(large.is_negative() && sum != 0, sum, large.power() - spare_bits);
  }
  static Extended Mul(Operand a, Operand b) {
    if (!a.is_ordinary() || !b.is_ordinary()) return from_double(a.kind() * b.kind());
    return nearest(a.is_negative() != b.is_negative(), Wide{a.significand} * b.significand,
                   a.power() + b.power());
  }
  static Extended Div(Operand a, Operand b) {
    if (!a.is_ordinary() || !b.is_ordinary()) return from_double(a.kind() / b.kind());
    const int shift = 64 + __builtin_clzll(a.significand);
    const Wide dividend = Wide{a.significand} << shift;
    const int spare = __builtin_clzll(b.significand);
    const Wide divisor = b.significand << spare;
    const Wide quotient = dividend / divisor;
    // Two bits more are enough to round by: the next one, and whether any comes after.
    const Wide twice_rest = 2 * (dividend - quotient * divisor);
    const Wide bits = quotient << 2 | Wide{twice_rest >= divisor} << 1 |
                      Wide{twice_rest != 0 && twice_rest != divisor};
    return nearest(a.is_negative() != b.is_negative(), bits,
                   a.power() - b.power() - shift + spare - 2);
  }

  static bool Equal(Operand a, Operand b) { return LessEqual(a, b) && LessEqual(b, a); }
  static bool NotEqual(Operand a, Operand b) { return !Equal(a, b); }
  static bool Less(Operand a, Operand b) { return LessEqual(a, b) && !LessEqual(b, a); }
  static bool Greater(Operand a, Operand b) { return Less(b, a); }
  static bool GreaterEqual(Operand a, Operand b) { return LessEqual(b, a); }
  static bool LessEqual(Operand a, Operand b) {
    const auto rank = [](Operand x) {
      return __int128_t(x.is_negative() ? 0 - magnitude(x) : magnitude(x));
    };
    return !a.is_nan() && !b.is_nan() && rank(a) <= rank(b);
  }

 private:
  static constexpr Word leading_one = Word{1} << 63;
  static constexpr int special = 0x7fff;

  [[nodiscard]] bool is_negative() const { return sign_and_exponent > special; }
  [[nodiscard]] int exponent() const { return sign_and_exponent & special; }
  /// Of two, by which the significand is scaled.
  [[nodiscard]] int power() const { return (exponent() == 0 ? 1 : exponent()) - 16383 - 63; }
  [[nodiscard]] bool is_nan() const { return exponent() == special && significand != leading_one; }
  [[nodiscard]] bool is_ordinary() const { return exponent() != special && significand != 0; }
  /// 0, 1, infinity or NaN, with the sign: all that matters where an operand is not ordinary.
  [[nodiscard]] double kind() const {
    const double beyond = is_nan() ? __builtin_nan("") : __builtin_inf();
    const double size = exponent() == special ? beyond : (significand == 0 ? 0 : 1);
    return is_negative() ? -size : size;
  }
  static Wide magnitude(Operand a) { return Wide(a.exponent()) << 64 | a.significand; }

  /// The exponent and fraction of the IEEE 754 number that is nearest to `bits` × 2^`power`.
  static Wide encode(Wide bits, int power, int digits, int exponent_bits) {
    if (bits == 0) return 0;
    const int width = bits >> 64 != 0 ? 128 - __builtin_clzll(Word(bits >> 64))
                                      : 64 - __builtin_clzll(Word(bits));
    const int least = 3 - (1 << (exponent_bits - 1)) - digits;
    const int last_place = power + width - digits > least ? power + width - digits : least;
    const int dropped = last_place - power;
    if (dropped > width) return 0;
    Wide kept = bits << (dropped < 0 ? -dropped : 0);
    if (dropped > 0) {
      const Wide halves = bits >> (dropped - 1);
      const bool is_tie = halves << (dropped - 1) == bits;
      kept = (halves >> 1) + (halves & (is_tie ? halves >> 1 : 1) & 1);
    }
    // The leading one carries into the exponent.
    const Wide encoded = (Wide(last_place - least) << (digits - 1)) + kept;
    const Wide infinity = Wide((1 << exponent_bits) - 1) << (digits - 1);
    return encoded < infinity ? encoded : infinity;
  }

  static Extended nearest(bool negative, Wide bits, int power) {
    const Wide encoded = encode(bits, power, 64, 15);
    const int field = int(encoded >> 63);
    return {field == 0 ? Word(encoded) : Word(encoded) | leading_one,
            std::uint16_t(negative ? field | 0x8000 : field)};
  }

  template <class Float, class Bits, int Digits>
  static Float narrowed(Operand a) {
    if (!a.is_ordinary()) return Float(a.kind());
    const auto bits = Bits(encode(a.significand, a.power(), Digits, 8 * sizeof(Bits) - Digits));
    return a.is_negative() ? -__builtin_bit_cast(Float, bits) : __builtin_bit_cast(Float, bits);
  }
};

using LongDouble = Extended<std::uint64_t>;

}  // namespace cube::detail::libc
