// Distributions over `Random`. They use only arithmetic that is exactly rounded, and so give the
// same bits on every device and on the host.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>
#include <numbers>
#include <type_traits>

#include "cube/detail/checks.hpp"
#include "cube/std/random/generator.hpp"
#include "cube/std/reducers.hpp"

namespace cube {
namespace detail {

/// As many random bits as a `T` has, but at least 32.
template <class T>
auto random_bits(Random& random) {
  if constexpr (sizeof(T) <= 4) {
    return random();
  } else {
    const std::uint64_t first = random();
    return first << 32 | random();
  }
}

template <class Real>
inline constexpr int digits_of = std::numeric_limits<Real>::digits;
template <class Real>
inline constexpr Real last_place = Real{1} / static_cast<Real>(std::uint64_t{1} << digits_of<Real>);

/// The first of these bits, as a number from 0 up to 1.
template <class Real>
Real fraction_of(Bits<sizeof(Real)> bits) {
  return static_cast<Real>(bits >> (8 * sizeof(Real) - digits_of<Real>)) * last_place<Real>;
}

/// `Σ term(i) * xⁱ`, with enough terms for the series here.
template <class Real, class Term>
Real power_series(Real x, const Term& term) {
  constexpr int terms = sizeof(Real) == 4 ? 5 : 10;
  auto sum = static_cast<Real>(term(terms - 1));
  for (const int i : unroll(1, terms))
    sum = std::fma(sum, x, static_cast<Real>(term(terms - 1 - i)));
  return sum;
}

/// Of a normal number above 0.
template <class Real>
Real portable_log(Real x) {
  using Word = std::make_signed_t<Bits<sizeof(Real)>>;
  constexpr int fraction = digits_of<Real> - 1;
  const Word exponent =
      (std::bit_cast<Word>(x) - std::bit_cast<Word>(std::numbers::sqrt2_v<Real> / 2)) >> fraction;
  const auto near_one = std::bit_cast<Real>(std::bit_cast<Word>(x) - (exponent << fraction));
  const Real ratio = (near_one - 1) / (near_one + 1);
  const Real rest = ratio * power_series(ratio * ratio, [](int i) { return 2.0 / (2 * i + 1); });
  return std::fma(static_cast<Real>(exponent), std::numbers::ln2_v<Real>, rest);
}

/// The cosine and the sine of a random angle.
template <class Real>
std::array<Real, 2> random_direction(Random& random) {
  const auto bits = random_bits<Real>(random);
  // The first bits give an angle within π/4 of 0, and the last two the quarter.
  const Real angle = std::fma(fraction_of<Real>(bits), std::numbers::pi_v<Real> / 2,
                              -std::numbers::pi_v<Real> / 4);
  const auto taylor = [square = angle * angle](int first) {
    return power_series(-square, [first](int i) {
      double term = 1;
      for (const int factor : unroll(2, 2 * i + first + 1)) term /= factor;
      return term;
    });
  };
  const Real cosine = (bits & 1) != 0 ? -taylor(0) : taylor(0), sine = angle * taylor(1);
  return (bits & 2) != 0 ? std::array{sine, cosine} : std::array{cosine, sine};
}

}  // namespace detail

/// From `low` up to but not including `high`.
template <Number T = float>
class Uniform {
 public:
  Uniform() : Uniform(T(0), T(1)) {}
  Uniform(T low, T high) : low_(low), high_(high) {
    detail::require_that(low < high, "a uniform distribution needs a low end below its high one");
  }

  T operator()(Random& random) const {
    if constexpr (std::is_integral_v<T>) {
      const std::uint64_t range =
          static_cast<std::uint64_t>(high_) - static_cast<std::uint64_t>(low_);
      const auto above =
          static_cast<__uint128_t>(detail::random_bits<std::uint64_t>(random)) * range >> 64;
      return static_cast<T>(static_cast<std::uint64_t>(low_) + static_cast<std::uint64_t>(above));
    } else {
      using Real = detail::Working<T>;
      const Real low = low_, high = high_;
      const T number(
          std::fma(detail::fraction_of<Real>(detail::random_bits<Real>(random)), high - low, low));
      return number < high_ ? number : low_;
    }
  }

 private:
  T low_, high_;
};

/// By Box and Muller's method, which makes two numbers at a time. It keeps the second for its next
/// call.
template <Number T = float>
class Normal {
  using Real = detail::Working<T>;
  static_assert(std::is_floating_point_v<Real>, "a normal distribution gives floats");

 public:
  Normal() = default;
  Normal(T mean, T deviation) : mean_(mean), deviation_(deviation) {}

  T operator()(Random& random) {
    has_spare_ = !has_spare_;
    if (!has_spare_) return T(std::fma(spare_, deviation_, mean_));
    // A small fraction keeps all its bits, which lengthens the tails.
    constexpr Real unit = sizeof(Real) == 4 ? 0x1p-32 : 0x1p-64;
    const Real fraction =
        std::fma(static_cast<Real>(detail::random_bits<Real>(random)), unit, unit / 2);
    const Real radius = std::sqrt(-2 * detail::portable_log(fraction));
    const auto [x, y] = detail::random_direction<Real>(random);
    spare_ = radius * y;
    return T(std::fma(radius * x, deviation_, mean_));
  }

  /// Forgets the number that it kept.
  void reset() { has_spare_ = false; }

 private:
  Real mean_ = 0, deviation_ = 1, spare_ = 0;
  bool has_spare_ = false;
};

/// True with a probability, which is rounded to a multiple of 2⁻³².
class Bernoulli {
 public:
  explicit Bernoulli(double probability = 0.5) {
    detail::require_that(probability >= 0 && probability <= 1, "a probability must be from 0 to 1");
    bound_ = static_cast<std::uint64_t>(std::fma(probability, 0x1p32, 0.5));
  }

  bool operator()(Random& random) const { return random() < bound_; }

 private:
  std::uint64_t bound_;
};

}  // namespace cube
