// `long double` in integer arithmetic, found by the plugin as the classes of int128.hpp are.
#pragma once

#include <cstdint>

namespace cube::detail::libc {

/// A float with 15 bits of exponent and `Digits` of significand, whose bits past the first 64 are a
/// `High`. It gives the host's bits, but for the payloads of NaNs.
template <class High, int Digits>
struct alignas(16) SoftFloat {
  using Operand = const SoftFloat&;
  using Word = std::uint64_t;
  using Wide = __uint128_t;

  Word low;
  High high;

  static SoftFloat from_unsigned(Word x) { return nearest(false, x, 0); }
  static SoftFloat from_signed(std::int64_t x) {
    return nearest(x < 0, x < 0 ? 0 - Word(x) : Word(x), 0);
  }
  static SoftFloat from_double(double x) {
    const Word bits = __builtin_bit_cast(Word, x);
    const Word fraction = bits << 12 >> 12;
    const int exponent = bits >> 52 & 0x7ff;
    if (exponent == 0x7ff) return pack(bits >> 63, infinity | Wide{fraction} << (Digits - 53));
    if (exponent == 0) return nearest(bits >> 63, fraction, -1074);
    return nearest(bits >> 63, Word{1} << 52 | fraction, exponent - 1075);
  }
  static double to_double(Operand a) { return narrowed<double, Word, 53>(a); }
  static float to_float(Operand a) { return narrowed<float, std::uint32_t, 24>(a); }
  static bool to_bool(Operand a) { return a.magnitude() != 0; }
  static Word to_word(Operand a) {
    const Word whole = a.power() > 0 || a.power() <= -Digits ? 0 : a.significand() >> -a.power();
    return a.is_negative() ? 0 - whole : whole;
  }

  static SoftFloat Neg(Operand a) { return {a.low, High(a.high ^ sign)}; }
  static SoftFloat Sub(Operand a, Operand b) { return Add(a, Neg(b)); }
  static SoftFloat Add(Operand a, Operand b) {
    if (a.exponent() == special || b.exponent() == special || !(to_bool(a) || to_bool(b))) {
      return from_double(a.kind() + b.kind());
    }
    const bool swaps = a.magnitude() < b.magnitude();
    const SoftFloat large = swaps ? b : a;
    const SoftFloat small = swaps ? a : b;
    constexpr int spare_bits = 126 - Digits;
    const int gap = large.power() - small.power() < 127 ? large.power() - small.power() : 127;
    const Wide first = large.significand() << spare_bits;
    const Wide exact = small.significand() << spare_bits;
    // Here and below, the lowest bit stands for all that is left out.
    const Wide second = exact >> gap | Wide{exact >> gap << gap != exact};
    const Wide sum = a.is_negative() == b.is_negative() ? first + second : first - second;
    return nearest(large.is_negative() && sum != 0, sum, large.power() - spare_bits);
  }
  static SoftFloat Mul(Operand a, Operand b) {
    if (!a.is_ordinary() || !b.is_ordinary()) return from_double(a.kind() * b.kind());
    const bool negative = a.is_negative() != b.is_negative();
    if constexpr (Digits <= 64) {
      return nearest(negative, a.significand() * b.significand(), a.power() + b.power());
    } else {
      const auto [x, x_power] = a.normalised();
      const auto [y, y_power] = b.normalised();
      const Wide lows = Wide{Word(x)} * Word(y);
      const Wide middle = (x >> 64) * Word(y) + (y >> 64) * Word(x) + (lows >> 64);
      const Wide upper = (x >> 64) * (y >> 64) + (middle >> 64);
      return nearest(negative, upper | Wide{(Word(middle) | Word(lows)) != 0},
                     x_power + y_power + 128);
    }
  }
  static SoftFloat Div(Operand a, Operand b) {
    if (!a.is_ordinary() || !b.is_ordinary()) return from_double(a.kind() / b.kind());
    const Scaled dividend = a.normalised();
    const Scaled divisor = b.normalised();
    // The first bit may be zero, and one more than the digits is needed to round by.
    constexpr int steps = Digits + 2;
    Wide rest = dividend.bits;
    Wide quotient = 0;
    for (int step = 0; step < steps; ++step) {
      const bool fits = rest >= divisor.bits;
      quotient = quotient << 1 | Wide{fits};
      rest = (fits ? rest - divisor.bits : rest) << 1;
    }
    return nearest(a.is_negative() != b.is_negative(), quotient << 1 | Wide{rest != 0},
                   dividend.power - divisor.power - steps);
  }

  static bool Equal(Operand a, Operand b) { return LessEqual(a, b) && LessEqual(b, a); }
  static bool NotEqual(Operand a, Operand b) { return !Equal(a, b); }
  static bool Less(Operand a, Operand b) { return LessEqual(a, b) && !LessEqual(b, a); }
  static bool Greater(Operand a, Operand b) { return Less(b, a); }
  static bool GreaterEqual(Operand a, Operand b) { return LessEqual(b, a); }
  static bool LessEqual(Operand a, Operand b) {
    const auto rank = [](Operand x) {
      return __int128_t(x.is_negative() ? 0 - x.magnitude() : x.magnitude());
    };
    return !a.is_nan() && !b.is_nan() && rank(a) <= rank(b);
  }

 private:
  /// The x87 stores the significand's leading one, which IEEE 754's formats imply.
  static constexpr bool stores_leading_one = Digits == 64;
  static constexpr High sign = High{1} << (8 * sizeof(High) - 1);
  static constexpr int special = 0x7fff;
  static constexpr Wide leading_one = Wide{1} << (Digits - 1);
  static constexpr Wide infinity = special * leading_one;

  /// `bits` × 2^`power`.
  struct Scaled {
    Wide bits;
    int power;
  };

  [[nodiscard]] bool is_negative() const { return high >= sign; }
  /// The exponent and the fraction, as IEEE 754 lays them out.
  [[nodiscard]] Wide magnitude() const {
    const Wide upper = high & (sign - 1);
    return stores_leading_one ? upper << 63 | low << 1 >> 1 : upper << 64 | low;
  }
  static SoftFloat pack(bool negative, Wide magnitude) {
    const auto upper = High(magnitude >> (stores_leading_one ? 63 : 64));
    const Word lower = Word(magnitude) | Word{stores_leading_one && upper != 0} << 63;
    return {lower, High(negative ? upper | sign : upper)};
  }

  [[nodiscard]] int exponent() const { return int(magnitude() >> (Digits - 1)); }
  [[nodiscard]] Wide significand() const {
    return (magnitude() & (leading_one - 1)) | (exponent() == 0 ? 0 : leading_one);
  }
  /// Of two, by which the significand is scaled.
  [[nodiscard]] int power() const { return (exponent() == 0 ? 1 : exponent()) - 16382 - Digits; }
  /// With 127 bits, so that twice it still fits.
  [[nodiscard]] Scaled normalised() const {
    const int shift = __builtin_clzg(significand()) - 1;
    return {significand() << shift, power() - shift};
  }
  [[nodiscard]] bool is_nan() const { return magnitude() > infinity; }
  [[nodiscard]] bool is_ordinary() const { return exponent() != special && magnitude() != 0; }
  /// 0, 1, infinity or NaN, with the sign: all that matters where an operand is not ordinary.
  [[nodiscard]] double kind() const {
    const double beyond = is_nan() ? __builtin_nan("") : __builtin_inf();
    const double size = exponent() == special ? beyond : (magnitude() == 0 ? 0 : 1);
    return is_negative() ? -size : size;
  }

  /// The exponent and fraction of the IEEE 754 number that is nearest to `bits` × 2^`power`.
  static Wide encode(Wide bits, int power, int digits, int exponent_bits) {
    if (bits == 0) return 0;
    const int width = 128 - __builtin_clzg(bits);
    const int least = 3 - (1 << (exponent_bits - 1)) - digits;
    const int last_place = power + width - digits > least ? power + width - digits : least;
    const int dropped = last_place - power;
    const int top_exponent = (1 << exponent_bits) - 1;
    if (dropped > width) return 0;
    if (last_place - least + 1 >= top_exponent) return Wide(top_exponent) << (digits - 1);
    Wide kept = bits << (dropped < 0 ? -dropped : 0);
    if (dropped > 0) {
      const Wide halves = bits >> (dropped - 1);
      const bool is_tie = halves << (dropped - 1) == bits;
      kept = (halves >> 1) + (halves & (is_tie ? halves >> 1 : 1) & 1);
    }
    // The leading one carries into the exponent.
    return (Wide(last_place - least) << (digits - 1)) + kept;
  }

  static SoftFloat nearest(bool negative, Wide bits, int power) {
    return pack(negative, encode(bits, power, Digits, 15));
  }

  template <class Float, class Bits, int FloatDigits>
  static Float narrowed(Operand a) {
    if (!a.is_ordinary()) return Float(a.kind());
    const auto bits =
        Bits(encode(a.significand(), a.power(), FloatDigits, 8 * sizeof(Bits) - FloatDigits));
    return a.is_negative() ? -__builtin_bit_cast(Float, bits) : __builtin_bit_cast(Float, bits);
  }
};

/// On x86.
using X87Float = SoftFloat<std::uint16_t, 64>;
/// On Arm, and x86's `__float128`.
using Binary128 = SoftFloat<std::uint64_t, 113>;

}  // namespace cube::detail::libc
