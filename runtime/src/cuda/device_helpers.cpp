#include "cuda/helpers.hpp"

namespace cube::detail::cuda {
namespace {

constexpr Helper for_devices[] = {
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
  return as_word(x, [=](auto word) { return __shfl_xor_sync(plane_mask(), word, mask % 32u); });
})"},
    {"ballot", {}, R"(
__device__ unsigned ballot(bool x) { return __ballot_sync(plane_mask(), x); })"},
    {"shuffle_among", {"as_word"}, R"(
template <class T>
__device__ T shuffle_among(T x, int lane, unsigned mask) {
  return as_word(x, [=](auto word) { return __shfl_sync(mask, word, lane); });
})"},
    {"ballot_among", {}, R"(
__device__ unsigned ballot_among(bool x, unsigned mask) { return __ballot_sync(mask, x) & mask; })"},
    {"match_among", {}, R"(
// The instruction takes a round for each value that there is, so a few ballots are faster. Written
// in this way, ptxas moves all their bits to predicates at once.
template <int Bits, class T>
__device__ __forceinline__ unsigned match_among(T x, unsigned mask) {
  if (Bits > 12) return __match_any_sync(mask, x);
  const auto agreeing = [=](int bit) {
    unsigned votes;
    asm volatile("{ .reg .pred p; .reg .b32 t; and.b32 t, %1, %2; setp.ne.u32 p, t, 0;"
                 "  vote.sync.ballot.b32 %0, p, %3; @!p not.b32 %0, %0; }"
                 : "=r"(votes) : "r"(unsigned(x)), "r"(1u << bit), "r"(mask));
    return votes;
  };
  unsigned same = mask;
#pragma unroll
  for (int bit = 0; bit < Bits; bit += 2)
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(same) : "r"(agreeing(bit)), "r"(agreeing(bit + 1)));
  return same;
})"},
    {"elect", {}, R"(
__device__ bool elect() {
  unsigned result;
#if __CUDA_ARCH__ >= 900
  asm volatile("{ .reg .pred p; elect.sync _|p, %1; selp.u32 %0, 1, 0, p; }"
               : "=r"(result) : "r"(plane_mask()));
#else
  asm("{ .reg .pred p; .reg .u32 lane; mov.u32 lane, %%laneid; setp.eq.u32 p, lane, 0;"
      "  selp.u32 %0, 1, 0, p; }" : "=r"(result));
#endif
  return result;
})"},
    {"sync_named", {}, R"(
__device__ void sync_named(unsigned id, unsigned units) {
  asm volatile("bar.sync %0, %1;" :: "r"(id), "r"(units) : "memory");
})"},
    {"arrive_named", {}, R"(
__device__ void arrive_named(unsigned id, unsigned units) {
  asm volatile("bar.arrive %0, %1;" :: "r"(id), "r"(units) : "memory");
})"},

    {"Word", {"u32", "u64", "bit_cast"}, R"(
template <int Size> struct WordOf { using type = u32; };
template <> struct WordOf<8> { using type = u64; };
template <class T> using Word = typename WordOf<sizeof(T)>::type;)"},
    {"atomic_load", {}, R"(
template <class T>
__device__ T atomic_load(T* item) { return *(volatile T*)item; })"},
    // ptxas may move a plain store behind the point where a plane's units join again. If that
    // store releases a lock which some of them wait for, they never do.
    {"atomic_store", {"atomic_exchange"}, R"(
template <class T>
__device__ void atomic_store(T* item, T x) { atomic_exchange(item, x); })"},
    {"volatile_store", {}, R"(
template <class T>
__device__ void volatile_store(T* item, T x) { *(volatile T*)item = x; })"},
    {"narrow_atomic_compare_exchange", {"u64"}, R"(
template <class T>
__device__ T narrow_atomic_compare_exchange(T* item, T expected, T x) {
  unsigned* word = (unsigned*)(u64(item) & ~3ull);
  const unsigned shift = 8 * (u64(item) & 3);
  for (unsigned seen = *(volatile unsigned*)word, before; ; ) {
    if (T(seen >> shift) != expected) return seen >> shift;
    before = seen;
    seen = atomicCAS(word, before, before ^ unsigned(expected ^ x) << shift);
    if (seen == before) return expected;
  }
})"},
    {"atomic_exchange", {"Word"}, R"(
template <class T>
__device__ T atomic_exchange(T* item, T x) {
  return bit_cast<T>(atomicExch((Word<T>*)item, bit_cast<Word<T>>(x)));
})"},
    {"atomic_compare_exchange", {"Word"}, R"(
template <class T>
__device__ T atomic_compare_exchange(T* item, T expected, T x) {
  return bit_cast<T>(atomicCAS((Word<T>*)item, bit_cast<Word<T>>(expected), bit_cast<Word<T>>(x)));
})"},
    {"atomic_update", {"Word"}, R"(
template <class T, class Update>
__device__ T atomic_update(T* item, Update update) {
  Word<T> seen = *(volatile Word<T>*)item, before;
  do {
    before = seen;
    const Word<T> after = bit_cast<Word<T>>(update(bit_cast<T>(before)));
    if (after != before) seen = atomicCAS((Word<T>*)item, before, after);
  } while (seen != before);
  return bit_cast<T>(before);
})"},
    {"atomic_add", {"i64", "u64"}, R"(
template <class T>
__device__ T atomic_add(T* item, T x) { return atomicAdd(item, x); }
__device__ i64 atomic_add(i64* item, i64 x) { return atomicAdd((u64*)item, u64(x)); })"},
    {"atomic_add_f16", {"f16"}, R"(
__device__ f16 atomic_add_f16(f16* item, f16 x) {
  asm volatile("atom.add.noftz.f16 %0, [%1], %0;" : "+h"(x.bits) : "l"(item) : "memory");
  return x;
})"},
    {"atomic_add_bf16", {"bf16"}, R"(
__device__ bf16 atomic_add_bf16(bf16* item, bf16 x) {
#if __CUDA_ARCH__ >= 900
  asm volatile("atom.add.noftz.bf16 %0, [%1], %0;" : "+h"(x.bits) : "l"(item) : "memory");
  return x;
#else
  u16 seen = *(volatile u16*)item, before, sum;
  do {
    before = seen;
    asm("fma.rn.bf16 %0, %1, %2, %3;" : "=h"(sum) : "h"(before), "h"(u16(0x3f80)), "h"(x.bits));
    asm volatile("atom.cas.b16 %0, [%1], %2, %3;"
                 : "=h"(seen) : "l"(item), "h"(before), "h"(sum) : "memory");
  } while (seen != before);
  return {before};
#endif
})"},
    {"atomic_min", {"atomic_update"}, R"(
template <class T>
__device__ T atomic_min(T* item, T x) {
  if constexpr (T(0.5) == 0) return atomicMin(item, x);
  else return atomic_update(item, [=](T held) { return fmin(held, x); });
})"},
    {"atomic_max", {"atomic_update"}, R"(
template <class T>
__device__ T atomic_max(T* item, T x) {
  if constexpr (T(0.5) == 0) return atomicMax(item, x);
  else return atomic_update(item, [=](T held) { return fmax(held, x); });
})"},
    {"atomic_and", {"Word"}, R"(
template <class T>
__device__ T atomic_and(T* item, T x) { return atomicAnd((Word<T>*)item, Word<T>(x)); })"},
    {"atomic_or", {"Word"}, R"(
template <class T>
__device__ T atomic_or(T* item, T x) { return atomicOr((Word<T>*)item, Word<T>(x)); })"},
    {"atomic_xor", {"Word"}, R"(
template <class T>
__device__ T atomic_xor(T* item, T x) { return atomicXor((Word<T>*)item, Word<T>(x)); })"},

    {"at_address", {"u64"}, R"(
template <class T>
__device__ T& at_address(u64 address) { return *(T*)address; })"},
    {"is_private", {"u64"}, R"(
__device__ bool is_private(u64 address) { return __isLocal((void*)address); })"},
    // Null, and a member of what it would point to, are all that can be told cheaply.
    {"is_reachable", {"u64"}, R"(
__device__ bool is_reachable(u64 address, u64, bool) { return address >> 20 != 0; })"},
    {"end_unit", {}, R"(
__device__ __forceinline__ void end_unit() {
  asm volatile("exit;" ::: "memory");
  __builtin_unreachable();
})"},
    {"shared_address", {}, R"(
__device__ unsigned shared_address(const void* item) { return __cvta_generic_to_shared(item); })"},
    // Bits 24 and up of the byte say which cube it is in.
    {"cluster_address", {"shared_address"}, R"(
__device__ unsigned cluster_address(const void* memory, unsigned byte) {
  unsigned address;
  asm("mapa.shared::cluster.u32 %0, %1, %2;"
      : "=r"(address) : "r"(shared_address(memory) + (byte & 0xffffff)), "r"(byte >> 24));
  return address;
})"},
    {"in_cluster", {}, R"(
template <class T>
__device__ T& in_cluster(T* memory, unsigned index) {
  const unsigned byte = index * sizeof(T);
  T* item;
  asm("mapa.u64 %0, %1, %2;" : "=l"(item) : "l"((char*)memory + (byte & 0xffffff)), "r"(byte >> 24));
  return *item;
})"},

    {"barrier_init", {}, R"(
__device__ void barrier_init(unsigned barrier, unsigned arrivals) {
  asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
#if __CUDA_ARCH__ >= 900
  asm volatile("fence.mbarrier_init.release.cluster; fence.proxy.async.shared::cta;" ::: "memory");
#endif
})"},
    {"barrier_arrive", {}, R"(
__device__ void barrier_arrive(unsigned barrier) {
  asm volatile("{ .reg .b64 state; mbarrier.arrive.shared.b64 state, [%0]; }"
               :: "r"(barrier) : "memory");
})"},
    {"barrier_arrive_in_cluster", {}, R"(
__device__ void barrier_arrive_in_cluster(unsigned barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" :: "r"(barrier) : "memory");
})"},
    {"barrier_expect", {}, R"(
__device__ void barrier_expect(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.expect_tx.shared.b64 [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
})"},
    {"barrier_expect_and_arrive", {}, R"(
__device__ void barrier_expect_and_arrive(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
               :: "r"(barrier), "r"(bytes) : "memory");
})"},
    {"barrier_expect_and_arrive_in_cluster", {}, R"(
__device__ void barrier_expect_and_arrive_in_cluster(unsigned barrier, unsigned bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cluster.b64 _, [%0], %1;"
               :: "r"(barrier), "r"(bytes) : "memory");
})"},
    {"barrier_arrive_after_copies", {}, R"(
__device__ void barrier_arrive_after_copies(unsigned barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(barrier) : "memory");
})"},
    {"barrier_test", {}, R"(
__device__ bool barrier_test(unsigned barrier, unsigned parity) {
  unsigned ended;
  asm volatile("{ .reg .pred p; mbarrier.test_wait.parity.shared.b64 p, [%1], %2;"
               "  selp.u32 %0, 1, 0, p; }" : "=r"(ended) : "r"(barrier), "r"(parity) : "memory");
  return ended;
})"},
    {"barrier_wait", {}, R"(
__device__ void barrier_wait(unsigned barrier, unsigned parity) {
  asm volatile("{ .reg .pred p; again:"
#if __CUDA_ARCH__ >= 900
               "  mbarrier.try_wait.parity.shared.b64 p, [%0], %1;"
#else
               "  mbarrier.test_wait.parity.shared.b64 p, [%0], %1;"
#endif
               "  @!p bra again; }" :: "r"(barrier), "r"(parity) : "memory");
})"},

    {"TensorMap", {}, "\nstruct alignas(64) TensorMap { char opaque[128]; };"},
    {"prefetch_tensor_map", {"TensorMap"}, R"(
__device__ void prefetch_tensor_map(const TensorMap* map) {
  asm volatile("prefetch.tensormap [%0];" :: "l"(map) : "memory");
})"},
    {"OWN_SHARED", {}, R"(
// On sm_120, a load to the cluster's memory is a call into the driver, which reserves gigabytes.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define OWN_SHARED ".shared::cta"
#else
#define OWN_SHARED ".shared::cluster"
#endif)"},
    {"describe_tile", {"shared_address", "u64"}, R"(
__device__ u64 describe_tile(const void* memory, unsigned byte, u64 fields) {
  const unsigned low = unsigned(fields) + ((shared_address(memory) & 0x3ffff) >> 4) + (byte >> 4);
  return fields >> 32 << 32 | low;
})"},
    {"settle", {"Line", "Packed", "as_word"}, R"(
// Volatile statements keep their order, so these hold a value between two others.
__device__ float settle(float x) {
  asm volatile("" : "+f"(x));
  return x;
}
template <class T>
__device__ T settle(T x) {
  return as_word(x, [](unsigned word) { asm volatile("" : "+r"(word)); return word; });
}
template <class T, int N>
__device__ __forceinline__ Line<T, N> settle(Line<T, N> x) {
#pragma unroll
  for (int i = 0; i < N; ++i) x.lane[i] = settle(x.lane[i]);
  return x;
}
template <class T, int N>
__device__ __forceinline__ Packed<T, N> settle(Packed<T, N> x) {
#pragma unroll
  for (int i = 0; i < sizeof(x) / 4; ++i) x.word[i] = settle(x.word[i]);
  return x;
})"},
};

}  // namespace

std::span<const Helper> device_helpers() { return for_devices; }

}  // namespace cube::detail::cuda
