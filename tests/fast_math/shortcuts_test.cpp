// `cube::fast_math` and clang's pragmas, in a file that has no flags.
#include <algorithm>
#include <cube/std.hpp>
#include <functional>
#include <random>

#include "fast_math/support.hpp"

namespace {

using test::inexact_root, test::lost_term, test::rounded_square;
using test::ops_of, test::result_of;
using testing::HasSubstr, testing::Not;

template <class Function>
auto fast(Function function) {
  return [function](auto x, auto y) {
    cube::fast_math();
    return function(x, y);
  };
}

std::vector<float> uniform(float low, float high, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<float> numbers(512);
  for (float& x : numbers) x = std::uniform_real_distribution(low, high)(random);
  return numbers;
}

/// Against the same function in `double` on the host, as a share of the larger of it and `floor`.
template <class Function>
double worst_error(Function function, float low, float high, double floor = 0) {
  const std::vector<float> xs = uniform(low, high, 1);
  const std::vector<float> ys = uniform(0.25F, 4, 2);
  const std::vector<float> results = test::results_of(fast(function), xs, ys);
  double worst = 0;
  for (std::size_t i = 0; i < xs.size(); ++i) {
    const double exact = function(double{xs[i]}, double{ys[i]});
    const double error = std::fabs(results[i] - exact) / std::max(std::fabs(exact), floor);
    worst = std::isnan(error) ? INFINITY : std::max(worst, error);
  }
  return worst;
}

#define OF(expression) []([[maybe_unused]] auto x, [[maybe_unused]] auto y) { return expression; }

TEST(FastMath, FunctionsAreWithinTheirTolerances) {
  EXPECT_LE(worst_error(OF(x / y), -1e6F, 1e6F), 0x1p-21);
  EXPECT_LE(worst_error(OF(x / 3), -1e6F, 1e6F), 0x1p-21);
  EXPECT_LE(worst_error(OF(std::sqrt(x)), 1e-6F, 1e6F), 0x1p-21);
  EXPECT_LE(worst_error(OF(y / std::sqrt(x)), 1e-6F, 1e6F), 0x1p-21);
  EXPECT_LE(worst_error(OF(std::exp2(x)), -100, 100), 0x1p-21);
  EXPECT_LE(worst_error(OF(std::exp(x)), -8, 8), 0x1p-19);
  EXPECT_LE(worst_error(OF(std::pow(decltype(x){10}, x)), -3, 3), 0x1p-19);
  EXPECT_LE(worst_error(OF(std::log(x)), 1e-3F, 100, 1), 0x1p-20);
  EXPECT_LE(worst_error(OF(std::log2(x)), 1e-3F, 100, 1), 0x1p-20);
  EXPECT_LE(worst_error(OF(std::log10(x)), 1e-3F, 100, 1), 0x1p-20);
  EXPECT_LE(worst_error(OF(std::sin(x)), -3.14F, 3.14F, 1), 0x1p-20);
  EXPECT_LE(worst_error(OF(std::cos(x)), -3.14F, 3.14F, 1), 0x1p-20);
  EXPECT_LE(worst_error(OF(std::tan(x)), -1, 1, 1), 0x1p-18);
  EXPECT_LE(worst_error(OF(std::tanh(x)), -10, 10), 0x1p-10);
  EXPECT_LE(worst_error(OF(std::pow(x, y)), 0.25F, 4), 0x1p-18);
}

TEST(FastMath, FunctionsBecomeApproximations) {
  EXPECT_EQ(ops_of(OF(std::sin(x) / y)), "Sin Div");
  EXPECT_EQ(ops_of(fast(OF(std::sin(x) / y))), "FastSin FastReciprocal Mul");
  EXPECT_EQ(ops_of(fast(OF(1 / std::sqrt(x)))), "FastRsqrt");
  EXPECT_EQ(ops_of(fast(OF(x / std::sqrt(y)))), "FastRsqrt Mul");
  EXPECT_EQ(ops_of(fast(OF(std::pow(x, y)))), "FastLog2 Mul FastExp2");
  EXPECT_EQ(ops_of(fast(OF(std::log(x) + y))), "FastLog2 Fma");
  EXPECT_EQ(ops_of(fast(OF(cube::exp(cube::Line<float>(x))[0]))), "Mul FastExp2");
}

TEST(FastMath, TheFunctionsOfGlibcAreApproximatedToo) {
  const auto both = fast([](float x, float y) {
    float sine = 0;
    float cosine = 0;
    sincosf(x, &sine, &cosine);
    return sine - cosine * exp10f(y);
  });
  EXPECT_EQ(ops_of(both), "FastSin FastCos Mul FastExp2 Neg Fma");
  EXPECT_NEAR(result_of(both, 1.0F, 0.5F), std::sin(1.0) - std::cos(1.0) * std::sqrt(10.0), 1e-5);
}

TEST(FastMath, DoublesKeepTheirFunctions) {
  EXPECT_EQ(ops_of<double>(fast(OF(std::exp(x) / y))), "Exp Div");
  EXPECT_EQ(ops_of<double>(fast(OF(x / 3))), "Mul");
  EXPECT_EQ(ops_of<double>(fast(OF(std::pow(x, 3)))), "Mul Mul");
}

TEST(FastMath, KnownOperandsGiveThePreciseValue) {
  const auto folded = fast([](float, float) {
    const float exponent = std::fabs(-61.3F);
    return std::exp(exponent) / 7;
  });
  EXPECT_EQ(result_of(folded, 0.0F, 0.0F), folded(0.0F, 0.0F));
}

TEST(FastMath, ADivisorWithNoNormalReciprocalStillDivides) {
  EXPECT_EQ(result_of(fast(OF(x / 0x1p-140F)), 0x1p-100F, 0.0F), 0x1p40F);
  EXPECT_EQ(result_of(fast(OF(x / 0x1.8p127F)), 0x1.8p127F, 0.0F), 1);
}

TEST(FastMath, NegativeBasesHaveTheirKnownWholePowers) {
  EXPECT_EQ(result_of(fast(OF(std::pow(x, 0.0F))), 0.0F, 0.0F), 1);
  EXPECT_EQ(result_of(fast(OF(std::pow(x, 5.0F))), -3.0F, 0.0F), -243);
  EXPECT_FLOAT_EQ(result_of(fast(OF(std::pow(x, -2.0F))), -4.0F, 0.0F), 0.0625F);
  EXPECT_NEAR(result_of(fast(OF(std::pow(x, 41.0F))), -2.0F, 0.0F), -0x1p41, 0x1p26);
  EXPECT_NEAR(result_of(fast(OF(std::pow(x, 40.0F))), -2.0F, 0.0F), 0x1p40, 0x1p25);
  EXPECT_EQ(result_of(fast(OF(std::pow(-1.0F, y))), 0.0F, 3.0F), -1);
}

float square(float x) { return x * x; }

TEST(FastMath, ProductsFuseAcrossCalls) {
  const auto run = [](auto function) { return result_of(function, inexact_root, rounded_square); };
  EXPECT_EQ(run(OF(square(x) - y)), 0);
  EXPECT_EQ(run(fast(OF(square(x) - y))), lost_term);
  EXPECT_EQ(run(fast(OF(y - square(x)))), -lost_term);
  EXPECT_EQ(run(fast(OF(-square(x) + y))), -lost_term);
  EXPECT_EQ(run(fast(OF(-y - -square(x)))), lost_term);
  EXPECT_EQ(run(fast(OF(square(x) - square(x)))), 0);
}

TEST(FastMath, AProductFusesWithTheFactorsThatItHad) {
  const auto after_loop = [](float x, float y) {
    float product = 0;
    float earlier = 0;
    while (true) {
      earlier += product;
      product = x * 3;
      x += 1;
      if (x > y) break;
    }
    return product + earlier + x;
  };
  EXPECT_EQ(result_of(fast(after_loop), 1.0F, 9.0F), after_loop(1, 9));
}

TEST(FastMath, ItLastsFromItsCallToTheEndOfTheFunction) {
  const auto inner = [](float x) {
    const float before = std::sin(x);
    cube::fast_math();
    return std::cos(before);
  };
  EXPECT_EQ(ops_of([inner](float x, float) { return std::sqrt(inner(x)); }), "Sin FastCos Sqrt");
}

TEST(FastMath, ItEndsWithABranchThatTheDeviceDecides) {
  const auto sometimes = [](float x, float y) {
    if (y > 0) cube::fast_math();
    return std::sin(x);
  };
  EXPECT_EQ(ops_of(sometimes), "Sin");
}

[[gnu::noinline]] float apart(float x) { return std::sin(x); }

TEST(FastMath, AFunctionThatIsNotInlinedServesEachCallerInItsWay) {
  const auto both = [](float x, float y) { return apart(fast(OF(apart(x)))(apart(x), y)); };
  EXPECT_THAT(ops_of(both),
              testing::AllOf(HasSubstr("FastSin"), testing::ContainsRegex("(^| )Sin")));
}

TEST(FastMath, ItStaysOutOfTheLibrary) {
  const auto in_library = OF(cube::Mean<float>::finish(cube::Sum<float>::combine(x * x, y), 3));
  EXPECT_EQ(ops_of(fast(in_library)), "Mul Add Div");
  const auto in_halves = OF(float(cube::f16(x) / cube::f16(y)));
  EXPECT_EQ(ops_of(fast(in_halves)), ops_of(in_halves));
  EXPECT_THAT(ops_of(fast(OF(cube::plane_sum(x * y)))), Not(HasSubstr("Fma")));
}

TEST(FastMath, AFastViewLeavesItsReductionPrecise) {
  const auto roots = test::array_of<float>({inexact_root, inexact_root});
  const auto signs = test::array_of<float>({1, -1});
  const auto terms = cube::computed_view(std::size_t{2}, [=](std::size_t i) {
    cube::fast_math();
    return roots[i] * (roots[i] * signs[i]);
  });
  EXPECT_THAT(test::read(cube::sum(test::client(), terms)), testing::ElementsAre(0));
}

TEST(FloatPragmas, EachAllowsItsOwnShortcutInItsBlock) {
  const auto by_reciprocal = [](float x, float y) {
    x /= y;
    {
#pragma clang fp reciprocal(on)
      x /= std::sin(y);
    }
    return x / 3;
  };
  EXPECT_EQ(ops_of(by_reciprocal), "Div Sin FastReciprocal Mul Div");
  const auto contracted = [](float x, float y) {
#pragma clang fp contract(fast)
    const float product = x * x;
    return product - y;
  };
  EXPECT_EQ(result_of(contracted, inexact_root, rounded_square), lost_term);
}

TEST(FloatPragmas, OneReachesThroughTheStandardLibraryButNotIntoTheUsersFunctions) {
  const auto imprecise = [](auto x, auto y) {
#pragma float_control(precise, off)
    return std::divides()(std::cos(x), y) + square(y);
  };
  EXPECT_EQ(ops_of(imprecise), "FastCos FastReciprocal Mul Fma");
}

TEST(FloatPragmas, APreciseBlockHoldsAgainstFastMath) {
  const auto precise = [](float x, float y) {
#pragma float_control(precise, on)
    return std::sin(x) / y;
  };
  EXPECT_EQ(ops_of(fast(precise)), "Sin Div");
}

}  // namespace
