// What generic code expects of a number, and so of the narrow floats.
#include <limits>
#include <unordered_set>

#include "builtins/builtins.hpp"
#include "builtins/float_formats.hpp"

namespace {

using namespace cube;
using test::format, test::is_same_number;

template <class T>
class NarrowNumber : public testing::Test {};
using Formats = testing::Types<f16, bf16, tf32, e4m3, e5m2>;
TYPED_TEST_SUITE(NarrowNumber, Formats, );

template <class T>
constexpr std::array<T, 9> limits() {
  using Limits = std::numeric_limits<const T>;
  return {Limits::denorm_min(), Limits::min(),       Limits::max(),
          Limits::lowest(),     Limits::epsilon(),   Limits::round_error(),
          -Limits::infinity(),  Limits::quiet_NaN(), Limits::signaling_NaN()};
}

/// From calls, from a table that clang has computed, and from a constant.
template <class T>
[[cube::kernel]] void write_limits(Array<float>& called, Array<float>& tabled, Array<T>& lowest) {
  static constexpr std::array table = limits<T>();
  constexpr T constant = std::numeric_limits<T>::lowest();
  called[unit_pos()] = limits<T>()[unit_pos()];
  tabled[unit_pos()] = table[unit_pos()];
  lowest[unit_pos()] = constant;
}

TYPED_TEST(NarrowNumber, HasItsFormatsLimitsOnTheHostAndInKernels) {
  using T = TypeParam;
  const test::Format f = format<T>;
  const double largest = f.value(f.largest);
  const std::vector<double> expected{f.value(1),
                                     f.value(1U << f.fraction_bits),
                                     largest,
                                     -largest,
                                     std::ldexp(1, -f.fraction_bits),
                                     0.5,
                                     std::is_same_v<T, e4m3> ? -largest : -INFINITY,
                                     NAN,
                                     NAN};
  const auto called = test::zeros<float>(9);
  const auto tabled = test::zeros<float>(9);
  const auto lowest = test::zeros<T>(9);
  test::launch_cube<write_limits<T>>(9, called, tabled, lowest);
  constexpr std::array on_host = limits<T>();
  for (std::size_t i = 0; i < expected.size(); ++i) {
    EXPECT_PRED2(is_same_number, float{on_host[i]}, expected[i]) << i;
    EXPECT_PRED2(is_same_number, test::read(called)[i], expected[i]) << i;
    EXPECT_PRED2(is_same_number, test::read(tabled)[i], expected[i]) << i;
  }
  EXPECT_EQ(float{test::read(lowest)[0]}, -largest);
}

TYPED_TEST(NarrowNumber, HasItsFormatsDigitsAndExponents) {
  using Limits = std::numeric_limits<TypeParam>;
  static_assert(Limits::is_specialized && Limits::is_signed && !Limits::is_integer);
  static_assert(Limits::radix == 2 && Limits::has_quiet_NaN && Limits::lowest() < Limits::min());
  static_assert(Limits::has_infinity == (Limits::infinity() > Limits::max()));
  const test::Format f = format<TypeParam>;
  const double least = f.value(1U << f.fraction_bits);
  const double largest = f.value(f.largest);
  EXPECT_EQ(Limits::digits, f.fraction_bits + 1);
  EXPECT_EQ(Limits::digits10, std::floor(f.fraction_bits * std::log10(2)));
  EXPECT_EQ(Limits::max_digits10, std::ceil(1 + (f.fraction_bits + 1) * std::log10(2)));
  EXPECT_EQ(Limits::min_exponent, std::ilogb(least) + 1);
  EXPECT_EQ(Limits::max_exponent, std::ilogb(largest) + 1);
  EXPECT_EQ(Limits::min_exponent10, std::ceil(std::log10(least)));
  EXPECT_EQ(Limits::max_exponent10, std::floor(std::log10(largest)));
}

template <class T>
std::array<float, 7> neighbours(T x) {
  using Limits = std::numeric_limits<T>;
  T counter = x;
  counter++;
  return {nextafter(x, Limits::max()),
          nextafter(x, Limits::lowest()),
          nextafter(x, Limits::quiet_NaN()),
          static_cast<float>(isnormal(x)),
          static_cast<float>(std::isnan(x)),
          std::abs(x),
          counter};
}

template <class T>
[[cube::kernel]] void write_neighbours(const Array<T>& in, Array<std::array<float, 7>>& out) {
  out[unit_pos()] = neighbours(in[unit_pos()]);
}

TYPED_TEST(NarrowNumber, StepsAndIsClassifiedInItsOwnFormat) {
  using T = TypeParam;
  const test::Format f = format<T>;
  const int normal = 1 << f.fraction_bits;
  const auto nth = [&](int n) { return std::copysign(f.value(std::abs(n)), n); };
  const int high = static_cast<int>(f.largest) - 1;
  const std::vector<int> ranks{0, 2, -2, normal - 1, normal, -normal, 8 * normal, high, -high};
  std::vector<T> in;
  for (const int n : ranks) in.push_back(T(nth(n)));
  const auto out = test::zeros<std::array<float, 7>>(in.size());
  test::launch_cube<write_neighbours<T>>(in.size(), test::array_of(in), out);
  for (std::size_t i = 0; i < in.size(); ++i) {
    const int n = ranks[i];
    const auto expected =
        testing::ElementsAre(nth(n + 1), nth(n - 1), testing::IsNan(), std::abs(n) >= normal, false,
                             std::abs(nth(n)), f.round(nth(n) + 1));
    EXPECT_THAT(neighbours(in[i]), expected) << n;
    EXPECT_THAT(test::read(out)[i], expected) << n;
  }
}

TYPED_TEST(NarrowNumber, HashesEqualNumbersAlike) {
  using T = TypeParam;
  EXPECT_EQ((std::unordered_set<T>{T(0), -T(0), T(1), T(1), T(2)}.size()), 3U);
}

/// Whether an expression of type `Place` can be changed, by each operator.
template <class Place, class Value>
constexpr std::array changes{
    requires(Value v) { std::declval<Place>() = v; },
    requires(Value v) { std::declval<Place>() += v; },
    requires(Value v) { std::declval<Place>() -= v; },
    requires(Value v) { std::declval<Place>() *= v; },
    requires(Value v) { std::declval<Place>() /= v; },
};

template <class Place>
constexpr std::array steps{
    requires { ++std::declval<Place>(); },
    requires { --std::declval<Place>(); },
    requires { std::declval<Place>()++; },
    requires { std::declval<Place>()--; },
};

template <class Place>
using LaneOf = decltype(std::declval<Place>()[0]);

TYPED_TEST(NarrowNumber, CannotBeChangedThroughACopy) {
  using T = TypeParam;
  using testing::Each;
  static_assert(std::is_trivial_v<T> && std::is_trivially_copyable_v<Line<T>>);
  EXPECT_THAT((changes<T&, T>), Each(true));
  EXPECT_THAT((changes<T, T>), Each(false));
  EXPECT_THAT(steps<T&>, Each(true));
  EXPECT_THAT(steps<T>, Each(false));
  EXPECT_THAT((changes<Line<T>&, Line<T>>), Each(true));
  EXPECT_THAT((changes<Line<T>, Line<T>>), Each(false));
  EXPECT_THAT((changes<LaneOf<Line<T>&>, T>), Each(true));
  EXPECT_THAT((changes<LaneOf<const Line<T>&>, T>), Each(false));
  EXPECT_THAT((changes<LaneOf<Line<T>>, T>), Each(false));
  EXPECT_THAT((changes<LaneOf<Line<float>>, float>), Each(false));
}

}  // namespace
