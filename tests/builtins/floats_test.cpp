// Narrow floats and fast approximations.
#include <algorithm>
#include <bit>
#include <cmath>

#include "builtins/builtins.hpp"
#include "builtins/float_formats.hpp"

namespace {

using namespace cube;
using test::Format, test::format, test::is_same_number;

/// Numbers of the format, the ties between them, and the floats next to those ties.
std::vector<float> hard_cases(const Format& f) {
  std::vector<float> cases{INFINITY, -INFINITY, NAN, -0.0F, 3e38F, -1e-45F, 1e6F, -1e6F};
  const std::uint32_t step = f.largest / (test::on_checker() ? 200 : 40'000) | 1;
  for (std::uint32_t down = 0; down <= f.largest; down += step) {
    const std::uint32_t i = f.largest - down;
    const auto tie = static_cast<float>((f.value(i) + f.value(i + 1)) / 2);
    for (const float x : {static_cast<float>(f.value(i)), tie, std::nextafter(tie, 0.0F),
                          std::nextafter(tie, INFINITY)}) {
      cases.insert(cases.end(), {x, -x});
    }
  }
  return cases;
}

/// Converts a line at once, its lanes one by one from doubles, and those back to floats.
template <class T>
[[cube::kernel]] void convert(const Array<Line<float>>& in, Array<Line<T>>& whole, Array<T>& single,
                              Array<float>& back) {
  const std::size_t i = absolute_pos();
  if (i >= in.len()) return;
  whole[i] = Line<T>(in[i]);
  for (const unsigned lane : unroll(4U)) {
    const T narrow(double{in[i][lane]});
    single[4 * i + lane] = narrow;
    back[4 * i + lane] = narrow;
  }
}

template <class T>
void expect_conversions() {
  const std::vector<float> in = hard_cases(format<T>);
  const auto whole = test::zeros<T>(in.size());
  const auto single = test::zeros<T>(in.size());
  const auto back = test::zeros<float>(in.size());
  launch<convert<T>>(test::client(), in.size() / 256 + 1, 64, test::array_of(in).as_lines(4),
                     whole.as_lines(4), single, back);
  std::vector<float> on_host;
  for (const float x : in) on_host.push_back(T(x));
  for (const auto& results : {test::as_floats(test::read(whole)),
                              test::as_floats(test::read(single)), test::read(back), on_host}) {
    for (std::size_t i = 0; i < in.size(); ++i) {
      ASSERT_PRED2(is_same_number, results[i], format<T>.round(in[i])) << "from " << in[i];
    }
  }
}

TEST(Conversion, ToE4m3) { expect_conversions<e4m3>(); }
TEST(Conversion, ToE5m2) { expect_conversions<e5m2>(); }
TEST(Conversion, ToF16) { expect_conversions<f16>(); }
TEST(Conversion, ToBf16) { expect_conversions<bf16>(); }
TEST(Conversion, ToTf32) { expect_conversions<tf32>(); }

template <class T>
[[cube::kernel]] void calculate(const Array<Line<T>>& in, Array<Line<T>>& out) {
  const unsigned n = cube_dim(), i = unit_pos();
  const Line<T> a = in[i], b = in[n + i], c = in[2 * n + i];
  out[i] = a + b;
  out[n + i] = a - b;
  out[2 * n + i] = a * b;
  out[3 * n + i] = a / b;
  out[4 * n + i] = fma(a, b, c);
}

template <class T>
void expect_arithmetic(unsigned width) {
  constexpr std::size_t n = 512;
  std::minstd_rand random(3);
  std::vector<T> in(3 * n);
  for (T& x : in)
    x = T(std::ldexp(static_cast<int>(random() % 4096) - 2047.5,
                     -static_cast<int>(random() % 8) - 8));
  const auto out = test::zeros<T>(5 * n);
  test::launch_cube<calculate<T>>(n / width, test::array_of(in).as_lines(width),
                                  out.as_lines(width));
  const std::vector<float> results = test::as_floats(test::read(out));
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double a = in[i % n], b = in[n + i % n], c = in[2 * n + i % n];
    const double exact = std::array{a + b, a - b, a * b, a / b, a * b + c}[i / n];
    ASSERT_PRED2(is_same_number, results[i], format<T>.round(exact))
        << i / n << ": " << a << ", " << b << ", " << c;
  }
}

TEST(Arithmetic, OnHalvesRoundsOnceInPairsAndAlone) {
  for (const unsigned width : {1, 4}) {
    expect_arithmetic<f16>(width);
    expect_arithmetic<bf16>(width);
  }
}

TEST(Arithmetic, OnFp8GoesThroughFloat) { expect_arithmetic<e4m3>(2); }

TEST(Arithmetic, OnLinesOfHalvesTakesTwoLanesAtATime) {
  SKIP_WITHOUT_NVRTC();
  const auto halves = test::zeros<f16>(4).as_lines(4);
  EXPECT_THAT(inspect<calculate<f16>>("sm_80", 1, 1, halves, halves).ptx(),
              testing::AllOf(testing::HasSubstr("fma.rn.f16x2"),
                             testing::Not(testing::HasSubstr("fma.rn.f16 "))));
}

template <class T>
std::array<T, 11> approximations(const T& x) {
  return {fast::exp(x),
          fast::exp2(x),
          fast::log(x),
          fast::log2(x),
          fast::tanh(x),
          fast::sin(x),
          fast::cos(x),
          fast::sqrt(x),
          fast::rsqrt(x),
          fast::reciprocal(x),
          fast::divide(x, x + 1.0F)};
}

template <class T>
[[cube::kernel]] void approximate(const Array<T>& in, Array<T>& out) {
  const std::array results = approximations(in[unit_pos()]);
  for (const unsigned i : unroll(11U)) out[i * cube_dim() + unit_pos()] = results[i];
}

TEST(Fast, FunctionsStayWithinTheirStatedErrors) {
  constexpr std::size_t n = 256;
  std::vector<float> in;
  for (std::size_t i = 1; i <= n; ++i) in.push_back(3.14F * static_cast<float>(i) / n);
  const auto numbers = test::zeros<float>(11 * n);
  const auto lines = test::zeros<float>(11 * n);
  test::launch_cube<approximate<float>>(n, test::array_of(in), numbers);
  test::launch_cube<approximate<Line<float>>>(n / 2, test::array_of(in).as_lines(2),
                                              lines.as_lines(2));
  const std::vector<float> results = test::read(numbers);
  EXPECT_EQ(test::read(lines), results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const double x = in[i % n];
    const double exact = std::array{std::exp(x),      std::exp2(x), std::log(x), std::log2(x),
                                    std::tanh(x),     std::sin(x),  std::cos(x), std::sqrt(x),
                                    1 / std::sqrt(x), 1 / x,        x / (x + 1)}[i / n];
    const double tolerance = (i / n == 4 ? 0x1p-11 : 0x1p-20) * std::max(std::fabs(exact), 1.0);
    ASSERT_NEAR(results[i], exact, tolerance) << "function " << i / n << " of " << x;
    ASSERT_NEAR(approximations(in[i % n])[i / n], exact, tolerance) << "on the host";
  }
}

[[cube::kernel]] void powers_of_two(Array<float>& items) {
  items[unit_pos()] = fast::exp2(items[unit_pos()]);
}

TEST(Fast, APowerOfTwoHoldsOverItsWholeRange) {
  constexpr float infinity = std::numeric_limits<float>::infinity();
  std::vector<float> in{std::nanf(""), -infinity, -1e30F,   -126.5F, 128,
                        infinity,      -126,      127.999F, -1e-30F};
  while (in.size() < 512) in.push_back(0.4937F * static_cast<float>(in.size()) - 126);
  const auto items = test::array_of(in);
  test::launch_cube<powers_of_two>(in.size(), items);
  const std::vector<float> out = test::read(items);
  EXPECT_THAT(std::vector(out.begin(), out.begin() + 6),
              testing::ElementsAre(testing::IsNan(), 0, 0, 0, infinity, infinity));
  for (std::size_t i = 6; i < in.size(); ++i)
    ASSERT_NEAR(out[i] / std::exp2(double{in[i]}), 1, 0x1p-21) << in[i];
}

}  // namespace
