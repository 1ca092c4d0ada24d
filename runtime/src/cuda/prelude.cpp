#include "cuda/prelude.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cube::detail::cuda {
namespace {

struct Helper {
  std::string_view name;
  std::array<std::string_view, 3> needs;
  std::string_view definition;
};

constexpr Helper helpers[] = {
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
    {"f16_arithmetic", {"f16"}, R"(
#define F16_OPERATOR(symbol, instruction)                                           \
  __device__ f16 operator symbol(f16 a, f16 b) {                                    \
    f16 c;                                                                          \
    asm(instruction ".rn.f16 %0, %1, %2;" : "=h"(c.bits) : "h"(a.bits), "h"(b.bits)); \
    return c;                                                                       \
  }
F16_OPERATOR(+, "add")
F16_OPERATOR(-, "sub")
F16_OPERATOR(*, "mul"))"},
    {"bf16_arithmetic", {"bf16"}, R"(
// Before sm_90, the only arithmetic on bf16 is fma.
__device__ bf16 fused(bf16 a, bf16 b, bf16 c) {
  bf16 d;
  asm("fma.rn.bf16 %0, %1, %2, %3;" : "=h"(d.bits) : "h"(a.bits), "h"(b.bits), "h"(c.bits));
  return d;
}
__device__ bf16 operator+(bf16 a, bf16 b) { return fused(a, bf16{0x3f80}, b); }
__device__ bf16 operator-(bf16 a, bf16 b) { return fused(b, bf16{0xbf80}, a); }
__device__ bf16 operator*(bf16 a, bf16 b) { return fused(a, b, bf16{0x8000}); })"},

    {"mul_high", {"i64", "u64"}, R"(
template <class T>
__device__ T mul_high(T a, T b) {
  if constexpr (sizeof(T) == 8) return T(-1) < 0 ? __mul64hi(a, b) : __umul64hi(a, b);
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
    {"atomic_add", {"i64", "u64"}, R"(
template <class T>
__device__ T atomic_add(T* item, T x) { return atomicAdd(item, x); }
__device__ i64 atomic_add(i64* item, i64 x) { return atomicAdd((u64*)item, u64(x)); })"},

    // The emitter defines plane_mask, which depends on the cube.
    {"sync_plane", {}, "\n__device__ void sync_plane() { __syncwarp(plane_mask()); }"},
    {"as_word", {"u64"}, R"(
template <class T, class Move>
__device__ T as_word(T x, Move move) {
  u64 word = 0;
  memcpy(&word, &x, sizeof(x));
  word = sizeof(x) == 8 ? move(word) : move(unsigned(word));
  memcpy(&x, &word, sizeof(x));
  return x;
})"},
    {"shuffle", {"as_word"}, R"(
template <class T>
__device__ T shuffle(T x, int lane) {
  return as_word(x, [=](auto word) { return __shfl_sync(plane_mask(), word, lane); });
})"},
    {"shuffle_xor", {"as_word"}, R"(
template <class T>
__device__ T shuffle_xor(T x, int mask) {
  return as_word(x, [=](auto word) { return __shfl_xor_sync(plane_mask(), word, mask); });
})"},
};

const Helper* find_helper(std::string_view name) {
  const Helper* helper = std::ranges::find(helpers, name, &Helper::name);
  return helper == std::end(helpers) ? nullptr : helper;
}

}  // namespace

bool Prelude::is_helper(std::string_view name) { return find_helper(name) != nullptr; }

std::string Prelude::use(std::string_view name) {
  const Helper* helper = defined_.contains(name) ? nullptr : find_helper(name);
  if (helper != nullptr) {
    for (const std::string_view needed : helper->needs) use(needed);
    define(std::string(name), helper->definition);
  }
  return std::string(name);
}

void Prelude::define(const std::string& name, std::string_view definition) {
  if (!defined_.insert(name).second || definition.empty()) return;
  // A definition that does not start with an empty line is that of a number type.
  (definition.front() == '\n' ? functions_ : number_types_) += fmt::format("{}\n", definition);
}

std::string Prelude::type(ir::Type type) {
  const std::string scalar = this->type(type.scalar);
  if (type.lanes == 1) return scalar;
  return fmt::format("{}<{}, {}>", use(is_packed(type) ? "Packed" : "Line"), scalar, type.lanes);
}

}  // namespace cube::detail::cuda
