#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

template <class T>
u64 every_operator(T a, T b) {
  using Wrapping = std::make_unsigned_t<decltype(a + b)>;
  const auto x = static_cast<Wrapping>(+a);
  const auto y = static_cast<Wrapping>(+b);
  const T divisor = b == 0 || b == static_cast<T>(-1) ? 3 : b;
  const unsigned count = y % (8 * sizeof(T));
  T changed = a / 4;
  changed += b / 4;
  changed ^= b;
  changed >>= count;
  changed /= divisor;
  changed %= 100;
  const T before = changed++;
  return mix(x + y, x - y, x * y, a / divisor, a % divisor, a & b, a | b, a ^ b, ~a, !a, -x,
             x << count, a >> count, (a < b), a <= b, (a > b), a >= b, a == b, a != b, before,
             --changed);
}

TEST_AGAINST_NATIVE(Integers, EveryOperatorOnEverySignedWidth) {
  return mix(every_operator<std::int8_t>(x, y), every_operator<std::int16_t>(x, y),
             every_operator<std::int32_t>(x, y), every_operator<std::int64_t>(x, y));
}

TEST_AGAINST_NATIVE(Integers, EveryOperatorOnEveryUnsignedWidth) {
  return mix(every_operator<std::uint8_t>(x, y), every_operator<std::uint16_t>(x, y),
             every_operator<std::uint32_t>(x, y), every_operator<std::uint64_t>(x, y));
}

TEST_AGAINST_NATIVE(Integers, WideOnesAreEmulated) {
  const __uint128_t a = __uint128_t{x} << (y % 100) | y;
  const __int128_t b = __int128_t{static_cast<std::int64_t>(y)} * static_cast<std::int64_t>(x);
  __uint128_t changed = a * 0x1234'5678'9abc'def1 - b;
  changed ^= changed >> (x % 128);
  ++changed;
  u64 narrow = x;
  narrow += a;
  const auto both = [](__uint128_t wide) { return mix(wide, wide >> 64); };
  return mix(both(changed), both(a / (changed >> 40 | 1)), both(b % (__int128_t{x} + 1)),
             both(b >> (y % 128)), both(-b / 7), both(~a), b < 0, a >= changed, !b, narrow);
}

TEST_AGAINST_NATIVE(Integers, BuiltInsFindOverflowAndBits) {
  int sum = 0;
  std::uint8_t difference = 0;
  std::int64_t product = 0;
  const bool flags[] = {__builtin_add_overflow(static_cast<int>(x), static_cast<unsigned>(y), &sum),
                        __builtin_sub_overflow(x % 512, y % 512, &difference),
                        __builtin_mul_overflow(static_cast<std::int64_t>(x), y, &product)};
  return mix(flags[0], flags[1], flags[2], sum, difference, product, __builtin_bswap64(x),
             __builtin_bswap16(y), __builtin_ffsll(x), __builtin_parityl(y),
             __builtin_bitreverse32(x), __builtin_rotateleft8(x, y), __builtin_expect(x > y, 1),
             std::abs(static_cast<int>(x) / 2));
}

enum class Colour : std::int8_t { Black = -1, Red, Green };
enum Flags { first = 1, second = 2, high = 1U << 31 };

TEST_AGAINST_NATIVE(Enums, ConvertCompareAndSwitch) {
  const auto colour = static_cast<Colour>(static_cast<int>(x % 3) - 1);
  const Flags flags = y % 2 == 0 ? high : second;
  switch (colour) {
    case Colour::Black: return mix(colour, flags | first);
    case Colour::Red: return colour < Colour::Green ? flags : first;
    default: return mix(colour > Colour::Black, -flags);
  }
}

struct Operands {
  int minus_seven, two, minus_eight, one;
  float minus_five, three;
};

constexpr Operands operands{-7, 2, -8, 1, -5, 3};

void write_signed_results(cube::SliceMut<int> out, const Operands& in) {
  out[0] = in.minus_seven / in.two;
  out[1] = in.minus_seven % in.two;
  out[2] = static_cast<int>(std::fmod(in.minus_five, in.three));
  out[3] = in.minus_eight >> in.one;
  out[4] = static_cast<unsigned>(-in.one) < static_cast<unsigned>(in.one);
}

[[cube::kernel]] void signed_results(cube::Array<int>& out, [[cube::comptime]] Operands known,
                                     Operands on_device) {
  write_signed_results(out.slice_mut(0, 5), {-7, 2, -8, 1, -5, 3});
  write_signed_results(out.slice_mut(5, 10), known);
  write_signed_results(out.slice_mut(10, 15), on_device);
}

TEST(Integers, SignedResultsAreTheSameForLiteralsComptimeAndDeviceValues) {
  const auto out = test::zeros<int>(15);
  test::launch_cube<signed_results>(1, out, operands, operands);
  EXPECT_EQ(test::read(out),
            (std::vector{-3, -1, -2, -4, 0, -3, -1, -2, -4, 0, -3, -1, -2, -4, 0}));
}

template <class Float>
u64 bits_of(Float number) {
  using Bits = std::conditional_t<sizeof(Float) == 4, std::uint32_t, u64>;
  return std::isnan(number) ? 1 : std::bit_cast<Bits>(number);
}

template <class Float>
Float special(u64 index) {
  using Limits = std::numeric_limits<Float>;
  const Float values[] = {0,
                          -0.0,
                          Limits::denorm_min(),
                          Limits::min(),
                          1,
                          -2.5,
                          Limits::max(),
                          Limits::infinity(),
                          -Limits::infinity(),
                          Limits::quiet_NaN(),
                          Float(0.1),
                          Float(1e10),
                          3.5};
  return values[index % std::size(values)];
}

template <class Float>
u64 exact_operations(Float a, Float b) {
  int exponent = 0;
  Float whole = 0;
  const Float fraction = std::frexp(a, &exponent);
  const Float rest = std::modf(a, &whole);
  return mix(bits_of(a + b), bits_of(a - b), bits_of(a * b), bits_of(a / b), bits_of(-a), (a < b),
             a <= b, (a > b), a >= b, a == b, a != b, !a, bits_of(std::sqrt(a)),
             bits_of(std::fabs(a)), bits_of(std::floor(a)), bits_of(std::ceil(a)),
             bits_of(std::trunc(a)), bits_of(std::round(a)), bits_of(std::rint(a)),
             bits_of(std::nearbyint(a)), bits_of(std::fma(a, b, a)), bits_of(std::fmod(a, b)),
             bits_of(std::remainder(a, b)), bits_of(std::fdim(a, b)), bits_of(std::logb(a)),
             bits_of(std::fabs(std::fmax(a, b))), bits_of(std::fabs(std::fmin(a, b))),
             bits_of(std::nextafter(a, b)), bits_of(std::ldexp(a, 5)), bits_of(fraction),
             std::isfinite(a) ? exponent : 0, bits_of(rest), bits_of(whole), std::ilogb(a),
             std::fpclassify(a), std::isnan(a), std::isinf(a), std::isnormal(a),
             std::isunordered(a, b), std::isgreater(a, b), std::islessgreater(a, b),
             !std::isnan(b) ? bits_of(std::copysign(a, b)) + std::signbit(b) : 0);
}

TEST_AGAINST_NATIVE(Floats, ExactOperationsOnSpecialValues) {
  return mix(exact_operations(special<float>(x), special<float>(y)),
             exact_operations(special<double>(x), special<double>(y)));
}

TEST_AGAINST_NATIVE(Floats, ConvertToAndFromIntegers) {
  const auto wide = static_cast<std::int64_t>(x);
  const double real = static_cast<double>(wide % 100'000) / 7;
  float counter = static_cast<float>(y % 9);
  int scaled = static_cast<int>(y % 1000);
  ++counter;
  scaled *= 1.5;
  return mix(bits_of(static_cast<float>(x)), bits_of(static_cast<double>(wide)),
             bits_of(static_cast<float>(real)), static_cast<int>(real), std::lround(real),
             std::llrint(real), static_cast<std::uint8_t>(std::fabs(real) / 100),
             static_cast<bool>(real), bits_of(counter--), scaled);
}

/// In units in the last place, for the functions below in turn. docs/language.md states them too.
constexpr std::array tolerances{2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2, 2,
                                2, 4, 4, 4, 4, 4, 4, 4, 4, 4, 6, 6, 10};

template <class Float>
std::array<Float, tolerances.size()> transcendentals(Float unit, Float wide, Float positive,
                                                     Float above_three) {
  return {std::sin(wide),
          std::cos(wide),
          std::asin(unit),
          std::acos(unit),
          std::atan(wide),
          std::cosh(wide),
          std::tanh(wide),
          std::exp(wide),
          std::exp2(wide),
          std::expm1(unit),
          std::log(positive),
          std::log2(positive),
          std::log10(positive),
          std::log1p(positive),
          std::erf(wide),
          std::tan(wide),
          std::atan2(wide, positive),
          std::sinh(wide),
          std::asinh(wide),
          std::acosh(above_three),
          std::atanh(unit),
          std::cbrt(wide),
          std::hypot(wide, positive),
          std::pow(positive, wide),
          std::erfc(wide),
          std::lgamma(above_three),
          std::tgamma(positive)};
}

template <class Float>
[[cube::kernel]] void tabulate(const cube::Array<std::array<Float, 4>>& inputs,
                               cube::Array<std::array<Float, tolerances.size()>>& results) {
  results[cube::absolute_pos()] = std::apply(transcendentals<Float>, inputs[cube::absolute_pos()]);
}

template <class Float>
void expect_within_tolerance() {
  std::mt19937 random(1);
  std::uniform_real_distribution<Float> unit(-1, 1);
  std::vector<std::array<Float, 4>> inputs(4096);
  for (auto& four : inputs)
    four = {unit(random), 8 * unit(random), 8 + 8 * unit(random), 23 + 20 * unit(random)};
  const auto table = test::client().empty<std::array<Float, tolerances.size()>>(inputs.size());
  cube::launch<tabulate<Float>>(test::client(), inputs.size() / 64, 64, test::array_of(inputs),
                                table);

  const auto results = test::read(table);
  std::array<long double, tolerances.size()> worst{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto exact = std::apply(transcendentals<long double>, inputs[i]);
    for (std::size_t f = 0; f < worst.size(); ++f) {
      const long double ulp =
          std::ldexp(std::numeric_limits<Float>::epsilon(), std::ilogb(exact[f]));
      const long double error = std::abs(results[i][f] - exact[f]) / ulp;
      worst[f] = std::isnan(error) ? HUGE_VALL : std::max(worst[f], error);
    }
  }
  // The tolerance counts from the correctly rounded result, which is half a unit from the exact
  // one.
  for (std::size_t f = 0; f < worst.size(); ++f)
    EXPECT_LE(worst[f], std::max<double>(tolerances[f], test::on_host() ? 4 : 0) + 0.5)
        << "function " << f;
}

/// Of any exponent if `is_far`, and else near 1. A few are zero, infinite or subnormal.
long double long_double_from(u64 bits, bool is_far) {
  const u64 noise = mix(bits, 1, 2);
  constexpr std::array<u64, 4> edges{0, 1, 0x7ffe, 0x7fff};
  u64 exponent = is_far ? noise >> 20 & 0x7fff : 0x3fff - 40 + (noise >> 20) % 80;
  if (is_far && noise >> 62 == 0) exponent = edges[noise >> 50 & 3];
  const u64 fraction = bits % 2 == 0 ? bits : noise * noise;
  const u64 significand = exponent == 0 ? fraction >> 1 : fraction | u64{1} << 63;
  return std::bit_cast<long double>(std::array{significand, exponent | (noise >> 40 & 0x8000)});
}

u64 bits_of(long double number) {
  if (!(number >= 0) && !(number < 0)) return 1;
  std::array<u64, 2> words{};
  std::memcpy(words.data(), &number, 10);
  return mix(words[0], words[1]);
}

TEST_AGAINST_NATIVE(Floats, LongDoublesRoundAsOnTheHost) {
  u64 hash = 0;
  for (u64 round = 0; round < 8; ++round) {
    const long double a = long_double_from(x + round * y, round % 2 == 0);
    const long double b = long_double_from(round < 6 ? y + round : x + round * y, round % 2 == 0);
    hash = mix(hash, bits_of(round < 4 ? a + b : a - b), bits_of(a * -b), bits_of(a / b), a < b,
               a == b, bits_of(static_cast<double>(a)), bits_of(static_cast<float>(b)));
  }
  return mix(hash, static_cast<u64>(x * 0.3L), static_cast<long>(static_cast<long>(y) * 0.7L));
}

TEST(Floats, TranscendentalsAreWithinTheirTolerance) {
  expect_within_tolerance<float>();
  expect_within_tolerance<double>();
}

[[cube::kernel]] void contract(cube::Array<float>& out, float a, float minus_one) {
  out[0] = a * a + minus_one;
  out[1] = -minus_one - a * a;
  out[2] = minus_one;
  out[2] += a * a;
  const float product = a * a;
  out[3] = product + minus_one;
  {
#pragma clang fp contract(off)
    out[4] = a * a + minus_one;
  }
}

TEST(Floats, FuseOnlyWithinOneExpressionWhereContractionIsOn) {
  const float a = 1 + 0x1p-12F;
  const float exact = 0x1p-11F + 0x1p-24F;
  const float rounded = 0x1p-11F;
  const auto out = test::zeros<float>(5);
  test::launch_cube<contract>(1, out, a, -1.0F);
  EXPECT_EQ(test::read(out), (std::vector{exact, -exact, exact, rounded, rounded}));
}

template <class Half>
u64 half_operations(u64 x, u64 y) {
  const auto a = std::bit_cast<Half>(static_cast<std::uint16_t>(x * 40503));
  const auto b = std::bit_cast<Half>(static_cast<std::uint16_t>(y * 12347));
  Half sum = a;
  sum += b;
  const auto widened = [](float number) { return bits_of(number); };
  return mix(widened(sum), widened(a - b), widened(a * b), widened(a / b), widened(-a), a < b,
             widened(Half(x)), widened(Half(static_cast<int>(y))), widened(Half(float{a} * 1.37F)),
             widened(Half(static_cast<double>(x % 100'000) / 3)), widened(cube::f16(b)));
}

TEST_AGAINST_NATIVE(Floats, HalvesRoundAsOnTheHost) {
  return mix(half_operations<cube::f16>(x, y), half_operations<cube::bf16>(x, y));
}

TEST(Floats, HalvesOnTheHostHaveTheStandardEncodings) {
  const auto encoding = [](auto half) { return std::bit_cast<std::uint16_t>(half); };
  EXPECT_EQ(encoding(cube::f16(1)), 0x3c00);
  EXPECT_EQ(encoding(cube::f16(65504)), 0x7bff);
  EXPECT_EQ(encoding(cube::f16(65520)), 0x7c00);
  EXPECT_EQ(encoding(cube::f16(-0x1p-24)), 0x8001);
  EXPECT_EQ(encoding(cube::f16(2049)), 0x6800);  // A tie, which goes to even.
  EXPECT_EQ(encoding(cube::f16(2051)), 0x6802);
  EXPECT_EQ(encoding(cube::bf16(1)), 0x3f80);
  EXPECT_EQ(encoding(cube::bf16(-3.140625)), 0xc049);
}

TEST_AGAINST_NATIVE(Integers, TheLowBitsOfAnAlignedSumAreItsConstants) {
  const u64 sum = (x << 6) + 0x1'2c;
  const u64 wrapped = y * 32 - 12;
  return mix(sum % 16, sum & 0x2a, sum & 0x7f, sum / 4 & 15, sum / 4 & 31, (sum >> 3) % 8,
             wrapped % 32, static_cast<std::int64_t>(wrapped / 4) & 7,
             static_cast<std::int64_t>(wrapped) % 8, static_cast<std::int64_t>(wrapped) / 8 & 3);
}

}  // namespace
