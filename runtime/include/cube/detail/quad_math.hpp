// The functions of <cmath> that are not exact, in binary128. The plugin finds them by name.
//
// They are good to 90 bits or so, which an x87's 64 hide. Most refine the result in `double`.
#pragma once

#include "cube/detail/long_double.hpp"

namespace cube::detail::libc {

[[cube::same_on_host]] inline void require_reducible(bool /*holds*/) {}
inline void __expand_require_reducible(Scope& scope, Value holds) {
  twin::check(scope, holds, "the sine or cosine of a long double needs it to be below 2^60");
}

template <class Bits>
struct QuadNumber : Bits {
  using Operand = const QuadNumber&;

  QuadNumber(const Bits& bits) : Bits{bits.low, bits.high} {}
  QuadNumber(double x) : Bits(Bits::from_double(x)) {}

  [[nodiscard]] double rough() const { return Bits::to_double(*this); }
  [[nodiscard]] QuadNumber size() const { return Bits::fabs(*this); }
  [[nodiscard]] QuadNumber scaled(int power) const { return Bits::ldexp(*this, power); }
  [[nodiscard]] QuadNumber signed_as(Operand other) const { return Bits::copysign(*this, other); }
  [[nodiscard]] bool is_ordinary() const {
    return Bits::isfinite(*this) != 0 && Bits::to_bool(*this);
  }
  [[nodiscard]] bool is_whole() const { return *this == QuadNumber(Bits::trunc(*this)); }

  friend QuadNumber operator-(Operand a) { return Bits::Neg(a); }
  friend QuadNumber operator+(Operand a, Operand b) { return Bits::Add(a, b); }
  friend QuadNumber operator-(Operand a, Operand b) { return Bits::Sub(a, b); }
  friend QuadNumber operator*(Operand a, Operand b) { return Bits::Mul(a, b); }
  friend QuadNumber operator/(Operand a, Operand b) { return Bits::Div(a, b); }
  friend bool operator<(Operand a, Operand b) { return Bits::Less(a, b); }
  friend bool operator==(Operand a, Operand b) { return Bits::Equal(a, b); }
};

template <class Bits>
struct LongMath {
  using Q = QuadNumber<Bits>;
  using Operand = const Q&;

  static Q expm1(Operand x) { return x.size() < 0.5 ? small_expm1(x.low, x.high) : exp(x) - 1; }
  static Q exp(Operand x) {
    if (!(x.size() < 12'000)) return __builtin_exp(x.rough());
    const double twos = __builtin_rint(x.rough() / ln_2[0]);
    const Q rest = less_multiple(x, twos, ln_2);
    return (small_expm1(rest.low, rest.high) + 1).scaled(int(twos));
  }
  static Q exp2(Operand x) {
    if (!(x.size() < 17'000)) return __builtin_exp2(x.rough());
    const double twos = __builtin_rint(x.rough());
    return exp((x - twos) * sum_of(ln_2)).scaled(int(twos));
  }
  static Q exp10(Operand x) { return pow(10, x); }

  static Q log1p(Operand x) { return x.size() < 0.5 ? small_log1p(x) : log(x + 1); }
  static Q log(Operand x) {
    if (!x.is_ordinary() || x < 0) return __builtin_log(x.is_ordinary() ? -1 : x.rough());
    const int twos = Bits::ilogb(x * 0.7) + 1;
    return less_multiple(small_log1p(x.scaled(-twos) - 1), -twos, ln_2);
  }
  static Q log2(Operand x) { return log(x) / sum_of(ln_2); }
  static Q log10(Operand x) { return log(x) / log(10); }
  static Q pow(Operand x, Operand y) {
    if (!x.is_ordinary() || !y.is_ordinary() || (x < 0 && !y.is_whole())) {
      return __builtin_pow(like_base(x), like_exponent(y));
    }
    const Q power = exp(y * log(x.size()));
    return x < 0 && !y.scaled(-1).is_whole() ? -power : power;
  }
  static Q cbrt(Operand x) { return x.is_ordinary() ? exp(log(x.size()) / 3).signed_as(x) : x; }
  static Q hypot(Operand x, Operand y) {
    if (Bits::isinf(x) != 0 || Bits::isinf(y) != 0) return __builtin_inf();
    if (!x.is_ordinary() || !y.is_ordinary()) return x.size() + y.size();
    const int twos = Bits::ilogb(Bits::fmax(x.size(), y.size()));
    const Q a = x.scaled(-twos);
    const Q b = y.scaled(-twos);
    return root(a * a + b * b).scaled(twos);
  }

  static Q sin(Operand x) { return Bits::to_bool(x) ? sine(x.low, x.high, 0) : x; }
  static Q cos(Operand x) { return sine(x.low, x.high, 1); }
  static Q tan(Operand x) { return sin(x) / cos(x); }
  static Q atan2(Operand y, Operand x) {
    if (Bits::isunordered(x, y) != 0) return x + y;
    if (!x.is_ordinary() || !y.is_ordinary()) {
      const double angle = __builtin_atan2(like_base(y), like_base(x));
      return sum_of(half_pi).scaled(-1) * __builtin_rint(2 * angle / half_pi[0]);
    }
    const int twos = Bits::ilogb(Bits::fmax(x.size(), y.size()));
    const Q a = x.scaled(-twos);
    const Q b = y.scaled(-twos);
    const Q guess = __builtin_atan2(b.rough(), a.rough());
    const Q c = cos(guess);
    const Q s = sin(guess);
    return guess + (b * c - a * s) / (a * c + b * s);
  }
  static Q atan(Operand x) { return atan2(x, 1); }
  static Q asin(Operand x) { return atan2(x, root((1 - x) * (1 + x))); }
  static Q acos(Operand x) { return atan2(root((1 - x) * (1 + x)), x); }

  static Q sinh(Operand x) {
    if (!(x.size() < 40)) return exp(x.size() - sum_of(ln_2)).signed_as(x);
    const Q grown = expm1(x.size());
    return (grown + grown / (grown + 1)).scaled(-1).signed_as(x);
  }
  static Q cosh(Operand x) {
    const Q half = exp(x.size() - sum_of(ln_2));
    return half + 0.25 / half;
  }
  static Q tanh(Operand x) {
    const Q shrunk = expm1(x.size() * -2);
    return (shrunk / (shrunk + 2)).signed_as(x);
  }
  static Q asinh(Operand x) {
    if (!(x.size() < 0x1p60)) return (log(x.size()) + sum_of(ln_2)).signed_as(x);
    return log1p(x.size() + x * x / (root(x * x + 1) + 1)).signed_as(x);
  }
  static Q acosh(Operand x) {
    if (0x1p60 < x) return log(x) + sum_of(ln_2);
    return x < 1 ? Q(__builtin_nan("")) : log1p(x - 1 + root((x - 1) * (x + 1)));
  }
  static Q atanh(Operand x) { return log1p(x.size() * 2 / (1 - x.size())).scaled(-1).signed_as(x); }

  static Q erf(Operand x) {
    return x.size() < 3 ? small_erf(x) : (1 - far_erfc(x.size())).signed_as(x);
  }
  static Q erfc(Operand x) { return x < 3 ? 1 - erf(x) : far_erfc(x); }
  static Q tgamma(Operand x) {
    if (!x.is_ordinary() || (x < 0 && x.is_whole())) return __builtin_tgamma(like_exponent(x));
    const Q size = exp(lgamma(x));
    return x < 0 ? size.signed_as(sin_pi(x)) : size;
  }
  static Q lgamma(Operand x) {
    if (!x.is_ordinary() || (x < 3 && x.is_whole())) return __builtin_lgamma(x < 0 ? 0 : x.rough());
    const Q rising = stirling(x < 0 ? 1 - x : x);
    return x < 0 ? log(sum_of(half_pi) * 2 / sin_pi(x).size()) - rising : rising;
  }

 private:
  using Word = typename Bits::Word;
  /// A constant as a sum, of which a whole multiple of each term is exact.
  using Terms = double[4];
  static constexpr Terms ln_2{0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56, 0x1.7b57a079a1934p-111,
                              -0x1.ace93a4ebe5d1p-165};
  static constexpr Terms half_pi{0x1.921fb54442d18p+0, 0x1.1a62633145c07p-54,
                                 -0x1.f1976b7ed8fbcp-110, 0x1.4cf98e804177dp-164};

  static Q sum_of(const Terms& terms) { return Q(terms[0]) + terms[1] + terms[2]; }
  static Q less_multiple(Q x, Operand count, const Terms& terms) {
    for (const double term : terms) x = x - count * term;
    return x;
  }
  static Q root(Operand x) { return Bits::sqrt(x); }

  // Doubles for which `pow` has the same special cases.
  static double like_base(Operand x) {
    if (!x.is_ordinary() || x.size() == 1) return x.rough();
    return Q(x.size() < 1 ? 0.5 : 2).signed_as(x).rough();
  }
  static double like_exponent(Operand y) {
    if (!y.is_ordinary()) return y.rough();
    return Q(y.is_whole() ? (y.scaled(-1).is_whole() ? 2 : 1) : 0.5).signed_as(y).rough();
  }

  // Taylor's series with every term scaled to a whole coefficient, so that one division is enough.
  [[gnu::noinline]] static Q small_expm1(Word low, Word high) {
    const Q x = Bits{low, high};
    Q sum = 1;
    Q coefficient = 1;
    for (int k = 25; k > 1; --k) {
      coefficient = coefficient * k;
      sum = sum * x + coefficient;
    }
    return sum / coefficient * x;
  }

  /// Of `x` and that many quarter turns.
  [[gnu::noinline]] static Q sine(Word low, Word high, unsigned quarters) {
    const Q x = Bits{low, high};
    if (Bits::isfinite(x) == 0) return __builtin_nan("");
    require_reducible(x.size() < 0x1p60);
    const Q turns = Bits::rint(x / sum_of(half_pi));
    const Q rest = less_multiple(x, turns, half_pi);
    quarters += unsigned(Bits::to_word(turns));
    const bool is_sine = quarters % 2 == 0;
    const Q square = -(rest * rest);
    Q sum = 1;
    Q coefficient = 1;
    for (int k = is_sine ? 27 : 26; k > 1; k -= 2) {
      coefficient = coefficient * (k * (k - 1));
      sum = sum * square + coefficient;
    }
    const Q value = sum / coefficient * (is_sine ? rest : 1);
    return quarters % 4 < 2 ? value : -value;
  }

  static Q small_log1p(Operand x) {
    if (!Bits::to_bool(x)) return x;
    const Q guess = __builtin_log1p(x.rough());
    return guess + (x + (x + 1) * small_expm1(guess.low, (-guess).high));
  }

  static Q sin_pi(Operand x) {
    const Q nearest = Bits::rint(x);
    const Q value = sin((x - nearest) * sum_of(half_pi) * 2);
    return nearest.scaled(-1).is_whole() ? value : -value;
  }

  static Q small_erf(Operand x) {
    const Q twice_square = x * x * 2;
    Q sum = 1;
    Q coefficient = 1;
    for (int k = 141; k > 1; k -= 2) {
      coefficient = coefficient * k;
      sum = sum * twice_square + coefficient;
    }
    return sum / coefficient * x * exp(-(x * x)) / root(sum_of(half_pi).scaled(-1));
  }

  /// Laplace's continued fraction.
  static Q far_erfc(Operand x) {
    if (200 < x) return 0;
    Q above = x;
    Q below = 1;
    for (int k = 120; k > 0; --k) {
      const Q next = x * above + below * (k / 2.0);
      below = above;
      above = next;
    }
    return exp(-(x * x)) * below / (above * root(sum_of(half_pi) * 2));
  }

  /// `lgamma` of a positive number.
  static Q stirling(Q x) {
    Q passed = 1;
    for (; x < 64; x = x + 1) passed = passed * x;
    // Bernoulli's numbers over 2k(2k - 1), from the last, on their common denominator.
    constexpr double denominator = 367567200;
    constexpr double numerators[]{-10861851, 2356200, -704820,  309400,
                                  -218790,   291720,  -1021020, 30630600};
    const Q inverse = 1 / x;
    Q sum = 0;
    for (const double numerator : numerators) sum = sum * inverse * inverse + numerator;
    return (x - 0.5) * log(x) - x + log(root(sum_of(half_pi) * 4) / passed) +
           sum * inverse / denominator;
  }
};

using QuadMath = LongMath<Binary128>;

}  // namespace cube::detail::libc
