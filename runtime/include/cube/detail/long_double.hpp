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
  using Quad = SoftFloat<std::uint64_t, 113>;

  Word low;
  High high;

  static SoftFloat from_unsigned(Word x) { return nearest(false, x, 0); }
  static SoftFloat from_signed(std::int64_t x) { return from_signed_wide(x); }
  static SoftFloat from_wide(const Wide& x) { return nearest(false, x, 0); }
  static SoftFloat from_signed_wide(const __int128_t& x) {
    return nearest(x < 0, x < 0 ? 0 - Wide(x) : Wide(x), 0);
  }
  static SoftFloat from_double(double x) { return copy_of(widened(x)); }
  static SoftFloat from_quad(const Quad& a) { return Quad::template converted<SoftFloat>(a); }
  static Quad to_quad(Operand a) { return converted<Quad>(a); }
  static double to_double(Operand a) { return narrowed<double, Word, 53>(a.low, a.high); }
  static float to_float(Operand a) { return narrowed<float, std::uint32_t, 24>(a.low, a.high); }
  static bool to_bool(Operand a) { return a.magnitude() != 0; }
  static Word to_word(Operand a) { return Word(to_wide(a)); }
  static Wide to_wide(Operand a) {
    const int power = a.power();
    if (power >= 128 || power <= -Digits) return 0;
    const Wide whole = power > 0 ? a.significand() << power : a.significand() >> -power;
    return a.is_negative() ? 0 - whole : whole;
  }

  static SoftFloat Neg(Operand a) { return {a.low, High(a.high ^ sign)}; }
  static SoftFloat Add(Operand a, Operand b) { return copy_of(sum(a.low, a.high, b.low, b.high)); }
  static SoftFloat Sub(Operand a, Operand b) { return Add(a, Neg(b)); }
  static SoftFloat Mul(Operand a, Operand b) {
    return copy_of(product(a.low, a.high, b.low, b.high));
  }
  static SoftFloat Div(Operand a, Operand b) {
    return copy_of(ratio(a.low, a.high, b.low, b.high));
  }

  static bool Equal(Operand a, Operand b) { return order(a.low, a.high, b.low, b.high) == 0; }
  static bool NotEqual(Operand a, Operand b) { return !Equal(a, b); }
  static bool Less(Operand a, Operand b) { return order(a.low, a.high, b.low, b.high) < 0; }
  static bool Greater(Operand a, Operand b) { return Less(b, a); }
  static bool LessEqual(Operand a, Operand b) { return order(a.low, a.high, b.low, b.high) <= 0; }
  static bool GreaterEqual(Operand a, Operand b) { return LessEqual(b, a); }

  // What is exact in <cmath>.
  static int isnan(Operand a) { return a.magnitude() > infinity; }
  static int isinf(Operand a) { return a.magnitude() == infinity; }
  static int isinf_sign(Operand a) { return a.is_negative() ? -isinf(a) : isinf(a); }
  static int isfinite(Operand a) { return a.exponent() != special; }
  static int isnormal(Operand a) { return a.exponent() != special && a.exponent() != 0; }
  static int signbit(Operand a) { return a.is_negative(); }
  static int fpclassify(int nan, int infinite, int normal, int subnormal, int zero, Operand a) {
    if (isfinite(a) == 0) return isnan(a) != 0 ? nan : infinite;
    return isnormal(a) != 0 ? normal : (to_bool(a) ? subnormal : zero);
  }
  static int isless(Operand a, Operand b) { return Less(a, b); }
  static int islessequal(Operand a, Operand b) { return LessEqual(a, b); }
  static int isgreater(Operand a, Operand b) { return Less(b, a); }
  static int isgreaterequal(Operand a, Operand b) { return LessEqual(b, a); }
  static int isunordered(Operand a, Operand b) { return isnan(a) | isnan(b); }
  static SoftFloat fabs(Operand a) { return {a.low, High(a.high & (sign - 1))}; }
  static SoftFloat copysign(Operand a, Operand b) {
    return {a.low, High(fabs(a).high | (b.high & sign))};
  }
  static SoftFloat fmin(Operand a, Operand b) { return isnan(a) != 0 || Less(b, a) ? b : a; }
  static SoftFloat fmax(Operand a, Operand b) { return isnan(a) != 0 || Less(a, b) ? b : a; }
  static SoftFloat fdim(Operand a, Operand b) { return LessEqual(a, b) ? SoftFloat{} : Sub(a, b); }

  static int ilogb(Operand a) {
    return a.is_ordinary() ? a.normalised().power + 126 : __builtin_ilogb(a.kind());
  }
  static SoftFloat logb(Operand a) {
    return from_double(a.is_ordinary() ? ilogb(a) : __builtin_logb(a.kind()));
  }
  static SoftFloat scalbln(Operand a, long power) {
    if (!a.is_ordinary()) return a;
    constexpr long far = 1 << 16;
    return nearest(a.is_negative(), a.significand(),
                   a.power() + int(power < -far ? -far : (power > far ? far : power)));
  }
  static SoftFloat ldexp(Operand a, int power) { return scalbln(a, power); }
  static SoftFloat scalbn(Operand a, int power) { return scalbln(a, power); }
  static SoftFloat frexp(Operand a, int* power) {
    *power = a.is_ordinary() ? ilogb(a) + 1 : 0;
    return ldexp(a, -*power);
  }
  static SoftFloat nextafter(Operand a, Operand b) {
    if (isunordered(a, b) != 0) return Add(a, b);
    if (Equal(a, b)) return b;
    if (!to_bool(a)) return pack(b.is_negative(), 1);
    return pack(a.is_negative(),
                Less(a, b) == a.is_negative() ? a.magnitude() - 1 : a.magnitude() + 1);
  }

  static SoftFloat trunc(Operand a) { return whole(a.low, a.high, Toward::Zero); }
  static SoftFloat floor(Operand a) {
    return whole(a.low, a.high, a.is_negative() ? Toward::Far : Toward::Zero);
  }
  static SoftFloat ceil(Operand a) {
    return whole(a.low, a.high, a.is_negative() ? Toward::Zero : Toward::Far);
  }
  static SoftFloat round(Operand a) { return whole(a.low, a.high, Toward::NearOrFar); }
  static SoftFloat rint(Operand a) { return whole(a.low, a.high, Toward::NearOrEven); }
  static SoftFloat nearbyint(Operand a) { return rint(a); }
  static long lround(Operand a) { return long(to_word(round(a))); }
  static long llround(Operand a) { return lround(a); }
  static long lrint(Operand a) { return long(to_word(rint(a))); }
  static long llrint(Operand a) { return lrint(a); }
  static SoftFloat modf(Operand a, SoftFloat* integer) {
    *integer = trunc(a);
    return copysign(isinf(a) != 0 ? SoftFloat{} : Sub(a, *integer), a);
  }

  static SoftFloat sqrt(Operand a) { return copy_of(root(a.low, a.high)); }
  static SoftFloat fmod(Operand a, Operand b) {
    return copy_of(rest(a.low, a.high, b.low, b.high));
  }
  static SoftFloat remainder(Operand a, Operand b) {
    const SoftFloat step = fabs(b);
    SoftFloat left = fabs(to_bool(b) ? fmod(a, Add(b, b)) : fmod(a, b));
    // The first step is to an odd multiple, so a tie does not take it.
    if (Greater(Add(left, left), step)) {
      left = Sub(left, step);
      if (GreaterEqual(Add(left, left), step)) left = Sub(left, step);
    }
    return a.is_negative() ? Neg(left) : left;
  }

 private:
  template <class, int>
  friend struct SoftFloat;

  enum class Toward : std::uint8_t { Zero, Far, NearOrFar, NearOrEven };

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
  [[nodiscard]] bool is_ordinary() const { return exponent() != special && magnitude() != 0; }
  /// 0, 1, infinity or NaN, with the sign: all that matters where an operand is not ordinary.
  [[nodiscard]] double kind() const {
    const double beyond = isnan(*this) != 0 ? __builtin_nan("") : __builtin_inf();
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
    return copy_of(rounded(negative, Word(bits), Word(bits >> 64), power));
  }

  template <class Other>
  static Other converted(Operand a) {
    if constexpr (sizeof(Other::high) == sizeof(High)) {
      return a;
    } else {
      if (!a.is_ordinary()) return Other::from_double(a.kind());
      return Other::nearest(a.is_negative(), a.significand(), a.power());
    }
  }

  // A kernel has one copy of each function below. For that they take plain numbers, and their
  // results pass through `copy_of`, so that every call looks the same.
  static SoftFloat copy_of(Operand a) { return {a.low, a.high}; }

  [[gnu::noinline]] static SoftFloat rounded(bool negative, Word low, Word high, int power) {
    return pack(negative, encode(Wide{high} << 64 | low, power, Digits, 15));
  }

  [[gnu::noinline]] static SoftFloat widened(double x) {
    const Word bits = __builtin_bit_cast(Word, x);
    const Word fraction = bits << 12 >> 12;
    const int exponent = bits >> 52 & 0x7ff;
    if (exponent == 0x7ff) return pack(bits >> 63, infinity | Wide{fraction} << (Digits - 53));
    if (exponent == 0) return nearest(bits >> 63, fraction, -1074);
    return nearest(bits >> 63, Word{1} << 52 | fraction, exponent - 1075);
  }

  [[gnu::noinline]] static SoftFloat sum(Word a_low, High a_high, Word b_low, High b_high) {
    const SoftFloat a{a_low, a_high}, b{b_low, b_high};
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
  [[gnu::noinline]] static SoftFloat product(Word a_low, High a_high, Word b_low, High b_high) {
    const SoftFloat a{a_low, a_high}, b{b_low, b_high};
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
  [[gnu::noinline]] static SoftFloat ratio(Word a_low, High a_high, Word b_low, High b_high) {
    const SoftFloat a{a_low, a_high}, b{b_low, b_high};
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

  /// -1, 0 or 1, or else 2 if there is none.
  [[gnu::noinline]] static int order(Word a_low, High a_high, Word b_low, High b_high) {
    const SoftFloat a{a_low, a_high}, b{b_low, b_high};
    const auto rank = [](Operand x) {
      return __int128_t(x.is_negative() ? 0 - x.magnitude() : x.magnitude());
    };
    if (isunordered(a, b) != 0) return 2;
    return rank(a) < rank(b) ? -1 : int{rank(a) != rank(b)};
  }

  [[gnu::noinline]] static SoftFloat whole(Word low, High high, Toward toward) {
    const SoftFloat a{low, high};
    if (!a.is_ordinary() || a.power() >= 0) return a;
    const int dropped = -a.power() < 126 ? -a.power() : 126;
    const Wide kept = a.significand() >> dropped;
    const Wide left = a.significand() - (kept << dropped);
    const Wide half = Wide{1} << (dropped - 1);
    const bool tie_rises = toward == Toward::NearOrFar || (kept & 1) != 0;
    const bool is_nearer = left > half || (left == half && tie_rises);
    const bool rises = toward == Toward::Far ? left != 0 : toward != Toward::Zero && is_nearer;
    return nearest(a.is_negative(), kept + Wide{rises}, 0);
  }

  /// Digit by digit.
  [[gnu::noinline]] static SoftFloat root(Word low, High high) {
    const SoftFloat a{low, high};
    if (!a.is_ordinary() || a.is_negative()) return from_double(__builtin_sqrt(a.kind()));
    const Scaled square = a.normalised();
    const int is_odd = square.power & 1;
    constexpr int steps = Digits + 2;
    Wide unread = square.bits << is_odd;
    Wide left = 0;
    Wide result = 0;
    for (int step = 0; step < steps; ++step) {
      left = left << 2 | unread >> 126;
      unread <<= 2;
      const Wide trial = result << 2 | 1;
      result = result << 1 | Wide{left >= trial};
      if (left >= trial) left -= trial;
    }
    return nearest(false, result << 1 | Wide{left != 0}, (square.power - is_odd) / 2 + 63 - steps);
  }

  [[gnu::noinline]] static SoftFloat rest(Word a_low, High a_high, Word b_low, High b_high) {
    const SoftFloat a{a_low, a_high}, b{b_low, b_high};
    if (isfinite(a) == 0 || isnan(b) != 0 || !to_bool(b)) return from_double(__builtin_nan(""));
    if (a.magnitude() < b.magnitude()) return a;
    const Scaled divisor = b.normalised();
    Scaled left = a.normalised();
    for (;; --left.power, left.bits <<= 1) {
      if (left.bits >= divisor.bits) left.bits -= divisor.bits;
      if (left.power == divisor.power) return nearest(a.is_negative(), left.bits, left.power);
    }
  }

  template <class Float, class Bits, int FloatDigits>
  [[gnu::noinline]] static Float narrowed(Word low, High high) {
    const SoftFloat a{low, high};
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
