// What newer standard libraries and other processors build on.
#include <bit>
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

}  // namespace
