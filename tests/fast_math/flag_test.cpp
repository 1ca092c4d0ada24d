// Compiled with -ffast-math.
#include <glm/glm.hpp>

#include "fast_math/support.hpp"

namespace {

using test::inexact_root, test::lost_term, test::rounded_square;
using test::ops_of, test::result_of;

struct Pair {
  float a, b;

  friend Pair operator*(Pair p, float factor) { return {p.a * factor, p.b * factor}; }
  friend Pair operator-(Pair p, Pair q) { return {p.a - q.a, p.b - q.b}; }
};

TEST(FastMathFlag, TheUsersCodeTakesEveryShortcut) {
  EXPECT_EQ(ops_of([](float x, float y) { return std::exp(x) / y; }),
            "Mul FastExp2 FastReciprocal Mul");
  const auto by_operators = [](float x, float y) { return (Pair{x, 0} * x - Pair{y, 0}).a; };
  EXPECT_EQ(result_of(by_operators, inexact_root, rounded_square), lost_term);
}

TEST(FastMathFlag, SoDoOtherLibraries) {
  const auto normalised = [](float x, float y) { return glm::normalize(glm::vec2(x, y)).x; };
  EXPECT_EQ(ops_of(normalised), "Mul Fma FastRsqrt Mul");
  EXPECT_NEAR(result_of(normalised, 3.0F, 4.0F), 0.6, 1e-6);
}

TEST(FastMathFlag, LinesTakeThemToo) {
  const auto on_lines = [](float x, float y) {
    const auto line = cube::Line<float>::filled(2, x);
    return (sin(line) * line + y)[1];
  };
  EXPECT_EQ(ops_of(on_lines), "FastSin Fma");
}

TEST(FastMathFlag, APragmaKeepsATemplatePrecise) {
  EXPECT_EQ(ops_of([](float x, float y) { return test::precisely(x, y); }), "Sqrt Mul Add Div");
}

}  // namespace
