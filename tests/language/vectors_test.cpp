// The compiler's vector types, SSE2, and the carry built-ins.
#include <array>
#include <bit>

#include "support/native.hpp"

#ifdef __SSE2__
#include <immintrin.h>
#endif

namespace {

using test::mix;
using test::u64;

using Ints = int __attribute__((vector_size(16)));
using Bytes = signed char __attribute__((vector_size(16)));
using Words = u64 __attribute__((vector_size(16)));
using Floats = float __attribute__((ext_vector_type(4)));

template <class... Vectors>
u64 digest(Vectors... vectors) {
  return mix(mix(std::bit_cast<Words>(vectors)[0], std::bit_cast<Words>(vectors)[1])...);
}

TEST_AGAINST_NATIVE(Vectors, WorkLaneByLane) {
  auto a = (Ints)Words{x, y};
  const Ints b = {1, -2, static_cast<int>(y % 9) + 1, 4};
  const auto bytes = (Bytes)a;
  a[x % 4] ^= 5;
  a += b * 3;
  return digest(a / (b * b), a << 3, -bytes, bytes * bytes, ~a & b, a < b, a > 0 ? a : b, !a,
                a && b, __builtin_shufflevector(a, b, 7, 0, 2, 5), __builtin_elementwise_max(a, b),
                Ints{});
}

TEST_AGAINST_NATIVE(Vectors, ConvertAndSwizzle) {
  Floats point = __builtin_convertvector((Ints)Words{x, y} >> 12, Floats);
  point.y = point.w * 2;
  const Floats turned = point.wzyx + 1.0F;
  return digest(turned, __builtin_convertvector(turned, Ints), turned == point);
}

TEST_AGAINST_NATIVE(Carries, ChainWords) {
  unsigned long carry = 0;
  unsigned char borrow = 0;
  const u64 low = __builtin_addcl(x, y, x & 1, &carry);
  const u64 high = __builtin_addcl(~y, y, carry, &carry);
  const u64 byte = __builtin_subcb(x, y, y & 1, &borrow);
  return mix(low, high, carry, byte, borrow);
}

#ifdef __SSE2__
// NOLINTBEGIN(portability-simd-intrinsics)

TEST_AGAINST_NATIVE(Sse, Integers) {
  const __m128i a = _mm_set_epi64x(static_cast<long>(mix(x, 1, 2)), static_cast<long>(x));
  const __m128i b = _mm_set_epi64x(static_cast<long>(y), static_cast<long>(mix(y, 3, 4)));
  const __m128i count = _mm_cvtsi32_si128(static_cast<int>(y % 70));
  unsigned long long sum = 0;
  const unsigned char carry = _addcarry_u64(x & 1, x, y, &sum);
  return mix(digest(_mm_adds_epi8(a, b), _mm_subs_epu16(a, b), _mm_avg_epu8(a, b),
                    _mm_avg_epu16(a, b), _mm_madd_epi16(a, b), _mm_mulhi_epi16(a, b),
                    _mm_mulhi_epu16(a, b), _mm_mullo_epi16(a, b), _mm_mul_epu32(a, b),
                    _mm_sad_epu8(a, b), _mm_min_epu8(a, b), _mm_max_epi16(a, b)),
             digest(_mm_packs_epi16(a, b), _mm_packs_epi32(a, b), _mm_packus_epi16(a, b),
                    _mm_unpackhi_epi8(a, b), _mm_shuffle_epi32(a, 0x9c),
                    _mm_shufflelo_epi16(a, 0x4b), _mm_shufflehi_epi16(a, 0xd2),
                    _mm_insert_epi16(a, 77, 5), _mm_cmpgt_epi8(a, b), _mm_andnot_si128(a, b)),
             digest(_mm_sll_epi16(a, count), _mm_srl_epi64(a, count), _mm_sra_epi32(a, count),
                    _mm_slli_epi32(a, 7), _mm_srli_epi16(a, static_cast<int>(x % 20)),
                    _mm_srai_epi16(a, 19), _mm_slli_si128(a, 3), _mm_srli_si128(a, 9)),
             _mm_movemask_epi8(b), _mm_extract_epi16(b, 6), sum, carry);
}

TEST_AGAINST_NATIVE(Sse, Floats) {
  const auto small = [](u64 bits) {
    return static_cast<float>(static_cast<int>(bits % 41) - 20) / 4;
  };
  const __m128 a =
      _mm_set_ps(small(x), small(x >> 8), 3e9F, y % 5 == 0 ? __builtin_nanf("") : small(y));
  const __m128 b = _mm_set_ps(small(y), small(x >> 8), small(y >> 8), small(x));
  const __m128d c = _mm_cvtps_pd(b);
  const __m128d d = _mm_set_pd(small(x), 2.5);
  float stored[6] = {};
  _mm_storeu_ps(stored + x % 3, b);
  return mix(
      digest(_mm_min_ps(a, b), _mm_max_ss(a, b), _mm_sqrt_ps(_mm_mul_ps(b, b)), _mm_cmple_ps(a, b),
             _mm_cmpnlt_ss(a, b), _mm_cmpneq_ps(a, b), _mm_cmpunord_ps(a, b), _mm_cmpge_pd(c, d),
             _mm_shuffle_ps(a, b, 0x39), _mm_shuffle_pd(c, d, 1), _mm_movehl_ps(a, b)),
      digest(_mm_cvtps_epi32(a), _mm_cvttps_epi32(a), _mm_cvtpd_epi32(c), _mm_cvtpd_ps(d),
             _mm_cvtsd_ss(b, d), _mm_max_pd(c, d), _mm_sqrt_sd(c, d), _mm_loadu_ps(stored + 1)),
      _mm_movemask_ps(b), _mm_movemask_pd(c), _mm_cvtss_si32(a), _mm_cvttsd_si64(c),
      _mm_comilt_ss(a, b), _mm_ucomieq_sd(c, d), _mm_comineq_ss(a, b), _mm_comige_ss(a, b));
}

// NOLINTEND(portability-simd-intrinsics)
#endif

}  // namespace
