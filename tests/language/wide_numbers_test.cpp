// What newer standard libraries and other processors build on.
#include <bit>
#include <cmath>
#include <numeric>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

template <class Unsigned>
u64 counts_of(Unsigned x, int for_zero) {
  const auto odd = static_cast<Unsigned>(x | 1U);
  return mix(__builtin_clzg(x, for_zero), __builtin_ctzg(x, for_zero), __builtin_popcountg(x),
             __builtin_clzg(x, int{8 * sizeof x}), __builtin_ctzg(x, int{8 * sizeof x}),
             __builtin_clzg(odd), __builtin_ctzg(odd));
}

TEST_AGAINST_NATIVE(BitCounts, TakeAnyWidthAndAResultForZero) {
  const int for_zero = static_cast<int>(y);
  const __uint128_t wide = x;
  return mix(counts_of<std::uint8_t>(x, for_zero), counts_of<std::uint16_t>(x, for_zero),
             counts_of<std::uint32_t>(x, for_zero), counts_of(x, for_zero),
             counts_of(wide << y % 128, for_zero), counts_of(wide << 64 | y, -1),
             __builtin_clrsb(static_cast<int>(x)), __builtin_clrsbll(static_cast<long long>(y)));
}

TEST_AGAINST_NATIVE(BitCounts, ServeTheStandardLibrary) {
  return mix(std::countl_zero(x), std::countr_one(static_cast<std::uint16_t>(y)), std::bit_width(x),
             std::bit_ceil(x >> 1), std::bit_floor(y), std::popcount(x), std::gcd(x, y));
}

#ifdef __SIZEOF_FLOAT128__
__extension__ using Binary128 = __float128;
#else
using Binary128 = long double;
#endif

/// Of any exponent if `is_far`, and else near 1. A few are zero, infinite or subnormal.
Binary128 binary128_from(u64 bits, bool is_far) {
  const u64 noise = mix(bits, 1, 2);
  constexpr std::array<u64, 4> edges{0, 1, 0x7ffe, 0x7fff};
  u64 exponent = is_far ? noise >> 20 & 0x7fff : 0x3fff - 70 + (noise >> 20) % 140;
  if (is_far && noise >> 62 == 0) exponent = edges[noise >> 50 & 3];
  const u64 low = bits % 2 == 0 ? bits : noise * noise;
  const u64 high = bits % 4 == 0 ? bits >> 16 : mix(noise, 3) >> 16;
  return std::bit_cast<Binary128>(
      std::array{low, high | (exponent | (noise >> 40 & 0x8000)) << 48});
}

u64 bits_of(Binary128 number) {
  if (!(number >= 0) && !(number < 0)) return 1;
  const auto words = std::bit_cast<std::array<u64, 2>>(number);
  return mix(words[0], words[1]);
}

TEST_AGAINST_NATIVE(Binary128, RoundsAsOnTheHost) {
  u64 hash = 0;
  for (u64 round = 0; round < 8; ++round) {
    const Binary128 a = binary128_from(x + round * y, round % 2 == 0);
    const Binary128 b = binary128_from(round < 6 ? y + round : x + round * y, round % 2 == 0);
    hash = mix(hash, bits_of(round < 4 ? a + b : a - b), bits_of(a * -b), bits_of(a / b), a < b,
               a == b, bits_of(static_cast<double>(a)), bits_of(static_cast<float>(b)));
  }
  return mix(hash, static_cast<u64>(x * Binary128{0.3}),
             static_cast<long>(static_cast<long>(y) * Binary128{0.7}));
}

u64 halves_of(__uint128_t number) { return mix(number, number >> 64); }

TEST_AGAINST_NATIVE(Int128, ConvertsToAndFromEveryFloat) {
  const __uint128_t wide = __uint128_t{x} << y % 65 | y;
  const auto negative = -static_cast<__int128_t>(wide >> 1);
  const double large = std::ldexp(static_cast<double>(x), static_cast<int>(y % 80) - 20);
  return mix(bits_of(static_cast<double>(wide)), bits_of(static_cast<float>(negative)),
             bits_of(static_cast<long double>(negative)), bits_of(static_cast<Binary128>(wide)),
             halves_of(static_cast<__uint128_t>(large)),
             halves_of(static_cast<__int128_t>(-static_cast<float>(large))),
             halves_of(static_cast<__int128_t>(large * -1.5L)));
}

TEST_AGAINST_NATIVE(Float16, HasTheHostsExcessPrecision) {
  const auto a = static_cast<_Float16>(static_cast<double>(x % 2000) / 7);
  _Float16 b = static_cast<int>(y % 90) - 40;
  const _Float16 chained = (a + b) / 3 - -a;
  b -= a / 9;
  ++b;
  return mix(std::bit_cast<std::uint16_t>(chained), std::bit_cast<std::uint16_t>(b), a < b,
             static_cast<int>(a));
}

TEST_AGAINST_NATIVE(LongDouble, ExactFunctions) {
  const auto a = static_cast<long double>(binary128_from(x, x % 8 == 0));
  const long double b = y % 4 == 0 ? static_cast<long double>(y % 64) / 8 - 4
                                   : static_cast<long double>(binary128_from(y, false));
  int power = 0;
  long double whole = 0;
  const long double fraction = std::frexp(b, &power);
  const long double rest = std::modf(b, &whole);
  const long double near = static_cast<long double>(binary128_from(x, false));
  return mix(mix(bits_of(std::floor(b)), bits_of(std::ceil(a)), bits_of(std::trunc(a)),
                 bits_of(std::round(b)), bits_of(std::rint(b)), bits_of(std::sqrt(std::abs(a))),
                 bits_of(std::copysign(a, b))),
             mix(bits_of(std::fmod(near, b)), bits_of(std::remainder(near, b)),
                 bits_of(std::ldexp(a, static_cast<int>(y % 200) - 100)),
                 bits_of(std::nextafter(a, b)), bits_of(std::fmax(a, b)), bits_of(std::logb(a))),
             mix(bits_of(fraction), power, bits_of(rest), bits_of(whole), std::ilogb(a),
                 std::fpclassify(a), std::isfinite(a), std::signbit(b), std::isless(a, b),
                 std::llround(std::fmin(std::abs(b), 1e9L))));
}

long double long_function(u64 which, long double u, long double wide) {
  switch (which) {
    case 0: return std::exp(wide * 40);
    case 1: return std::expm1(u / 1000);
    case 2: return std::log(std::abs(wide) * 1e300L * 1e300L);
    case 3: return std::log1p(u);
    case 4: return std::log2(u + 1.001L);
    case 5: return std::pow(std::abs(wide), u * 90);
    case 6: return std::sin(wide * 1e6L);
    case 7: return std::cos(wide);
    case 8: return std::tan(wide);
    case 9: return std::asin(u);
    case 10: return std::acos(u);
    case 11: return std::atan2(u, wide);
    case 12: return std::sinh(wide);
    case 13: return std::cosh(wide);
    case 14: return std::tanh(u);
    case 15: return std::asinh(wide);
    case 16: return std::acosh(std::abs(wide) + 1);
    case 17: return std::atanh(u);
    case 18: return std::cbrt(wide);
    case 19: return std::hypot(u, wide);
    case 20: return std::erf(u * 4);
    case 21: return std::erfc(wide / 5);
    case 22: return std::tgamma(wide);
    case 23: return std::lgamma(std::abs(wide) + 3);
    case 24: return std::exp2(wide);
    default: return std::log10(std::abs(wide));
  }
}

TEST(LongDouble, OtherFunctionsAreWithinTheHostsOwnError) {
  const auto is_close = [](long double a, long double b) {
    return a == b || std::abs(a - b) <= 0x1p-60L * std::abs(b);
  };
  EXPECT_TRUE(test::same_as_native(
      [](u64 x, u64 y) {
        const auto unit = [](u64 bits) { return static_cast<long>(bits) / 0x1p63L; };
        return long_function(mix(x, y, 1) % 26, unit(mix(x, y, 2)), unit(mix(y, x, 3)) * 50);
      },
      is_close));
}

TEST_AGAINST_NATIVE(LongDouble, SpecialCasesAreTheHosts) {
  constexpr long double inf = HUGE_VALL;
  constexpr std::array<long double, 8> edges{0.0L, -0.0L, 1, -1, inf, -inf, -2, 0.5};
  const long double a = edges[mix(x, y, 1) >> 61];
  const long double b = edges[mix(y, x, 2) >> 61];
  const auto rough = [](long double number) { return bits_of(static_cast<float>(number)); };
  return mix(mix(rough(std::pow(a, b)), rough(std::atan2(a, b)), rough(std::exp(a)),
                 rough(std::log(a)), rough(std::sin(a))),
             mix(rough(std::log1p(a)), rough(std::hypot(a, b)), rough(std::tanh(a)),
                 rough(std::atanh(a)), rough(std::asin(a))),
             mix(rough(std::sinh(a)), rough(std::cosh(a)), rough(std::tgamma(a)),
                 rough(std::lgamma(a)), rough(std::erf(a))));
}

TEST(Glibc, TheFunctionsThatCudaHasToo) {
  EXPECT_TRUE(test::same_as_native(
      [](u64 x, u64 y) {
        const double u = static_cast<double>(x % 997 + 1) / 100;
        const int order = static_cast<int>(y % 7) - 3;
        int sign = 0;
        const double gamma = lgamma_r(0.123 - u, &sign);
        return exp10(u / 9) + j0(u) + 2 * j1(u) + 3 * y0(u) + 4 * y1(u) + 5 * jn(order, u) +
               yn(order, u + 2) + gamma * sign +
               static_cast<int>(j0f(static_cast<float>(y % 2)) * 10);
      },
      [](double a, double b) { return std::abs(a - b) < 1e-9; }));
}

TEST_AGAINST_NATIVE(StandardHash, OfFloatsAndText) {
  const std::string_view text = std::string_view("the quick brown fox jumps").substr(x % 9, y % 20);
  return mix(std::hash<double>()(static_cast<double>(x % 9)),
             std::hash<float>()(static_cast<float>(y)), std::hash<std::string_view>()(text),
             std::hash<u64>()(x));
}

}  // namespace
