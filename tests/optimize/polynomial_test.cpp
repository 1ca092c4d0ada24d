// The prover's arithmetic, against that of the numbers which it stands for.
#include "optimize/polynomial.hpp"

#include <gtest/gtest.h>

#include <array>
#include <random>

namespace {

using cube::detail::optimize::Atom;
using cube::detail::optimize::Polynomial;
using cube::detail::optimize::Wide;

TEST(Polynomials, KeepTheirValuesThroughSumsAndProducts) {
  std::mt19937 random(1);
  const auto small = [&] { return static_cast<int>(random() % 7) - 3; };
  for (int round = 0; round < 500; ++round) {
    const std::array values{0, small(), small(), small()};
    const auto linear = [&] {
      const Atom atom = 1 + random() % 3;
      const int factor = small(), term = small();
      return std::pair(Polynomial::of(atom) * factor + term, values[atom] * factor + term);
    };
    const auto [a, x] = linear();
    const auto [b, y] = linear();
    const auto [c, z] = linear();
    const Polynomial result =
        ((a + b) * (a - c) - b * c).with([&](Atom atom) { return Polynomial(values[atom]); });
    ASSERT_TRUE(result.is_constant());
    ASSERT_EQ(static_cast<int>(result.leading()), (x + y) * (x - z) - y * z);
    ASSERT_TRUE((a + b) * (a - b) == a * a - b * b);
  }
}

TEST(Polynomials, StayLostOnceTheyOutgrowTheirLimits) {
  const Wide large = Wide{1} << 119;
  Polynomial long_sum;
  for (Atom atom = 1; atom <= Polynomial::max_terms + 1; ++atom)
    long_sum = long_sum + Polynomial::of(atom);
  for (const Polynomial& lost : {long_sum, Polynomial(large) + large, Polynomial(large) * 2}) {
    EXPECT_TRUE(lost.is_lost());
    EXPECT_TRUE((lost * 0).is_lost());
    EXPECT_TRUE((1 - lost).is_lost());
  }
}

}  // namespace
