#include "cuda/helpers.hpp"

namespace cube::detail::cuda {
namespace {

constexpr Helper for_numbers[] = {
    {"bool", {}, ""},
    {"i8", {}, "using i8 = signed char;"},
    {"i16", {}, "using i16 = short;"},
    {"i32", {}, "using i32 = int;"},
    {"i64", {}, "using i64 = long long;"},
    {"u8", {}, "using u8 = unsigned char;"},
    {"u16", {}, "using u16 = unsigned short;"},
    {"u32", {}, "using u32 = unsigned;"},
    {"u64", {}, "using u64 = unsigned long long;"},
    {"f32", {}, "using f32 = float;"},
    {"f64", {}, "using f64 = double;"},
    {"f16", {"u16"}, "struct f16 { u16 bits; };"},
    {"bf16", {"u16"}, "struct bf16 { u16 bits; };"},
    {"e4m3", {"u8"}, "struct e4m3 { u8 bits; };"},
    {"e5m2", {"u8"}, "struct e5m2 { u8 bits; };"},
    {"tf32", {"u32"}, "struct tf32 { u32 bits; };"},
    {"alignment_of", {}, R"(
constexpr __device__ int alignment_of(int size) { return (size | 16) & -(size | 16); })"},
    {"Line", {"alignment_of"}, R"(
template <class T, int N>
struct alignas(alignment_of(sizeof(T) * N)) Line { T lane[N]; };)"},
    {"Packed", {"alignment_of", "u32"}, R"(
template <class T, int N>
struct alignas(alignment_of(sizeof(T) * N)) Packed { u32 word[sizeof(T) * N / 4]; };)"},
    {"bit_cast", {}, R"(
template <class To, class From>
__device__ To bit_cast(From from) {
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
})"},
    {"pack", {"Line", "Packed", "bit_cast"}, R"(
template <class T, class... Rest>
__device__ Packed<T, 1 + sizeof...(Rest)> pack(T first, Rest... rest) {
  return bit_cast<Packed<T, 1 + sizeof...(Rest)>>(Line<T, 1 + sizeof...(Rest)>{{first, rest...}});
})"},
    // The same in integers, where the compiler sees through the parts of a word that was split.
    {"join", {"Packed"}, R"(
template <class T, class... Rest>
__device__ Packed<T, 1 + sizeof...(Rest)> join(T first, Rest... rest) {
  const T lanes[]{first, rest...};
  Packed<T, 1 + sizeof...(Rest)> packed{};
  #pragma unroll
  for (unsigned byte = 0; byte < sizeof(lanes); byte += sizeof(T))
    packed.word[byte / 4] |= u32(lanes[byte / sizeof(T)].bits) << byte % 4 * 8;
  return packed;
})"},
    {"unpack", {"Line", "Packed", "bit_cast"}, R"(
template <class T, int N>
__device__ Line<T, N> unpack(Packed<T, N> packed) { return bit_cast<Line<T, N>>(packed); })"},
    {"as", {}, R"(
template <class T, class Declared>
__device__ T* as(Declared* memory) { return (T*)memory; })"},
    {"Failure", {"u64"}, "\nstruct alignas(16) Failure { u64 first, inverted_second; };"},
    {"report", {"Failure"}, R"(
__device__ void report(Failure& failure, u64 first, u64 second) { failure = {first, ~second}; })"},

    {"from_f16", {"f16"}, R"(
__device__ float from_f16(f16 x) {
  float y;
  asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(x.bits));
  return y;
})"},
    {"from_bf16", {"bf16"}, R"(
__device__ float from_bf16(bf16 x) { return __uint_as_float(unsigned(x.bits) << 16); })"},
    {"to_f16", {"f16"}, R"(
__device__ f16 to_f16(float x) {
  f16 y;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  return y;
})"},
    {"to_bf16", {"bf16"}, R"(
__device__ bf16 to_bf16(float x) {
  bf16 y;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(y.bits) : "f"(x));
  return y;
})"},
    {"round_to_odd", {"i64", "u64"}, R"(
// A float whose last bit says that something was cut off, so that rounding it again is exact.
__device__ float with_sticky_bit(float cut, bool inexact) {
  return __uint_as_float(__float_as_uint(cut) | inexact);
}
__device__ float round_to_odd(double x) {
  return with_sticky_bit(__double2float_rz(x), double(__double2float_rz(x)) != x);
}
__device__ float round_to_odd(i64 x) {
  return with_sticky_bit(__ll2float_rz(x), i64(__ll2float_rz(x)) != x);
}
__device__ float round_to_odd(u64 x) {
  return with_sticky_bit(__ull2float_rz(x), u64(__ull2float_rz(x)) != x);
})"},
    {"from_tf32", {"tf32"}, R"(
__device__ float from_tf32(tf32 x) { return __uint_as_float(x.bits); })"},
    {"to_tf32", {"tf32"}, R"(
__device__ tf32 to_tf32(float x) {
  tf32 y;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(y.bits) : "f"(x));
  return {y.bits & 0xffffe000u};
})"},
    {"CONVERTS_FP8", {}, R"(
// sm_89 has the instructions, but CUDA 12.0 does not know that.
#define CONVERTS_FP8 (__CUDA_ARCH__ >= (__CUDACC_VER_MAJOR__ == 12 && __CUDACC_VER_MINOR__ == 0 ? 900 : 890)))"},
    {"from_e4m3", {"e4m3", "from_f16", "CONVERTS_FP8"}, R"(
__device__ float from_e4m3(e4m3 x) {
#if CONVERTS_FP8
  unsigned pair;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(pair) : "h"(u16(x.bits)));
  return from_f16({u16(pair)});
#else
  const unsigned magnitude = x.bits & 0x7f;
  return from_f16({u16(magnitude == 0x7f ? 0x7fff : (x.bits & 0x80) << 8 | magnitude << 7)}) * 256;
#endif
})"},
    {"from_e5m2", {"e5m2", "from_f16"}, R"(
__device__ float from_e5m2(e5m2 x) { return from_f16({u16(x.bits << 8)}); })"},
    {"round_to_fp8", {"CONVERTS_FP8"}, R"(
// For GPUs before sm_89, which have no instruction for it.
__device__ unsigned round_to_fp8(float x, int fraction_bits, int least_exponent, float largest) {
  const float magnitude = fminf(fabsf(x), largest);
  const int exponent = max((__float_as_int(magnitude) >> 23) - 127, least_exponent);
  const int digits = __float2int_rn(magnitude * __int_as_float((127 + fraction_bits - exponent) << 23));
  const unsigned sign = __float_as_uint(x) >> 31 << 7;
  return x != x ? 0x7f : sign | (((exponent - least_exponent) << fraction_bits) + digits);
})"},
    {"to_e4m3_pair", {"e4m3", "Line", "round_to_fp8"}, R"(
__device__ Line<e4m3, 2> to_e4m3_pair(Line<float, 2> x) {
  unsigned short y;
#if CONVERTS_FP8
  asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(y) : "f"(x.lane[1]), "f"(x.lane[0]));
#else
  y = round_to_fp8(x.lane[1], 3, -6, 448) << 8 | round_to_fp8(x.lane[0], 3, -6, 448);
#endif
  return {{{u8(y)}, {u8(y >> 8)}}};
})"},
    {"to_e5m2_pair", {"e5m2", "Line", "round_to_fp8"}, R"(
__device__ Line<e5m2, 2> to_e5m2_pair(Line<float, 2> x) {
  unsigned short y;
#if CONVERTS_FP8
  asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(y) : "f"(x.lane[1]), "f"(x.lane[0]));
#else
  y = round_to_fp8(x.lane[1], 2, -14, 57344) << 8 | round_to_fp8(x.lane[0], 2, -14, 57344);
#endif
  return {{{u8(y)}, {u8(y >> 8)}}};
})"},
    {"to_e4m3", {"to_e4m3_pair"}, R"(
__device__ e4m3 to_e4m3(float x) { return to_e4m3_pair({{x, 0}}).lane[0]; })"},
    {"to_e5m2", {"to_e5m2_pair"}, R"(
__device__ e5m2 to_e5m2(float x) { return to_e5m2_pair({{x, 0}}).lane[0]; })"},
    {"to_f16_pair", {"f16", "Line", "Packed"}, R"(
__device__ Packed<f16, 2> to_f16_pair(Line<float, 2> x) {
  Packed<f16, 2> y;
  asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(y.word[0]) : "f"(x.lane[1]), "f"(x.lane[0]));
  return y;
})"},
    {"to_bf16_pair", {"bf16", "Line", "Packed"}, R"(
__device__ Packed<bf16, 2> to_bf16_pair(Line<float, 2> x) {
  Packed<bf16, 2> y;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(y.word[0]) : "f"(x.lane[1]), "f"(x.lane[0]));
  return y;
})"},

    // Before sm_90, the only arithmetic on bf16 is fma, which can do the rest exactly.
    {"HALF_ARITHMETIC", {}, R"(
#define HALF_ARITHMETIC(T, suffix, constraint, bits, one, sign)                        \
  __device__ T fused(T a, T b, T c) {                                                  \
    T d;                                                                               \
    asm("fma.rn." suffix " %0, %1, %2, %3;"                                            \
        : "=" constraint(d.bits)                                                       \
        : constraint(a.bits), constraint(b.bits), constraint(c.bits));                 \
    return d;                                                                          \
  }                                                                                    \
  __device__ T operator+(T a, T b) { return fused(a, T{one}, b); }                     \
  __device__ T operator-(T a, T b) { return fused(b, T{one | sign}, a); }              \
  __device__ T operator*(T a, T b) { return fused(a, b, T{sign}); })"},
    {"f16_arithmetic", {"f16", "HALF_ARITHMETIC"}, R"(
HALF_ARITHMETIC(f16, "f16", "h", bits, 0x3c00, 0x8000))"},
    {"bf16_arithmetic", {"bf16", "HALF_ARITHMETIC"}, R"(
HALF_ARITHMETIC(bf16, "bf16", "h", bits, 0x3f80, 0x8000))"},
    {"f16x2_arithmetic", {"f16", "Packed", "HALF_ARITHMETIC"}, R"(
using f16x2 = Packed<f16, 2>;
HALF_ARITHMETIC(f16x2, "f16x2", "r", word[0], 0x3c003c00u, 0x80008000u))"},
    {"bf16x2_arithmetic", {"bf16", "Packed", "HALF_ARITHMETIC"}, R"(
using bf16x2 = Packed<bf16, 2>;
HALF_ARITHMETIC(bf16x2, "bf16x2", "r", word[0], 0x3f803f80u, 0x80008000u))"},

    {"bessel_j", {}, R"(
__device__ float bessel_j(float x, int order) { return jnf(abs(order), order < 0 ? -x : x); }
__device__ double bessel_j(double x, int order) { return jn(abs(order), order < 0 ? -x : x); })"},
    {"bessel_y", {}, R"(
__device__ float bessel_y(float x, int order) { return ynf(abs(order), x) * (order % 2 < 0 ? -1 : 1); }
__device__ double bessel_y(double x, int order) { return yn(abs(order), x) * (order % 2 < 0 ? -1 : 1); })"},
    {"mul_high", {"i64", "u64"}, R"(
template <class T>
__device__ T mul_high(T a, T b) {
  if constexpr (sizeof(T) == 8) return T(-1) < 0 ? __mul64hi(a, b) : __umul64hi(a, b);
  else if constexpr (sizeof(T) == 4) return T(-1) < 0 ? __mulhi(a, b) : __umulhi(a, b);
  else return T(u64(a) * u64(b) >> 8 * sizeof(T));
})"},
    {"pop_count", {}, R"(
template <class T>
__device__ T pop_count(T x) { return sizeof(T) == 8 ? __popcll(x) : __popc(x); })"},
    {"leading_zeros", {}, R"(
template <class T>
__device__ T leading_zeros(T x) { return sizeof(T) == 8 ? __clzll(x) : __clz(x) - (32 - 8 * sizeof(T)); })"},
    {"reverse_bits", {}, R"(
template <class T>
__device__ T reverse_bits(T x) {
  if constexpr (sizeof(T) == 8) return __brevll(x);
  else return __brev(x) >> (32 - 8 * sizeof(T));
})"},
};

}  // namespace

std::span<const Helper> number_helpers() { return for_numbers; }

}  // namespace cube::detail::cuda
