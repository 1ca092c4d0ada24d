// A pointer's bits as an integer, and back: with no cast, and through evaluated calls.
#include <bit>
#include <cstring>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

TEST_AGAINST_NATIVE(PointerBits, AreTheIntegerThatACastGives) {
  const u64 items[4]{x, y};
  const u64* maybe = x % 2 == 0 ? items + 1 : nullptr;
  return mix(std::bit_cast<u64>(items + y % 4) - reinterpret_cast<u64>(items),
             std::bit_cast<u64>(maybe) == reinterpret_cast<u64>(items + 1),
             std::bit_cast<u64>(maybe) == 0);
}

TEST_AGAINST_NATIVE(PointerBits, MakeAPointerAgain) {
  u64 items[4]{x, y};
  const u64 address = std::bit_cast<u64>(+items) + y % 4 * sizeof(u64);
  *std::bit_cast<u64*>(address) += 1;
  const u64* copied = nullptr;
  std::memcpy(static_cast<void*>(&copied), &address, sizeof(address));
  return mix(*copied, items[x % 4]);
}

TEST_AGAINST_NATIVE(PointerBits, AnObjectReadsItsPointerToItselfAsAnInteger) {
  struct Ring {
    const Ring* next;
    u64 value;
  } ring{&ring, x};
  return std::bit_cast<const Ring*>(std::bit_cast<u64>(ring.next))->value;
}

TEST_AGAINST_NATIVE(PointerBits, AnIntegerIsCopiedOverThePointerThatTheDeviceChooses) {
  const u64* pointers[3]{&x, &x, &x};
  const auto address = reinterpret_cast<u64>(&y);
  std::memcpy(static_cast<void*>(&pointers[x % 3]), &address, sizeof(address));
  return mix(*pointers[0], *pointers[1]);
}

u64 integer_for(const u64* pointer, u64 bytes) { return reinterpret_cast<u64>(pointer) + bytes; }
const u64* pointer_for(u64 integer) { return reinterpret_cast<const u64*>(integer); }

TEST_AGAINST_NATIVE(PointerBits, OneEvaluatedCallUndoesTheCastOfAnother) {
  [[cube::comptime]] const u64 bytes = sizeof(u64);
  const u64 items[2]{3, 4};
  return mix(*pointer_for(integer_for(items, bytes)),
             *std::bit_cast<const u64*>(integer_for(items, bytes)), x);
}

u64 sum_through_integers(u64 last) {
  const u64 items[]{1, 2, last};
  u64 sum = 0;
  for (const u64& item : items) sum += *std::bit_cast<const u64*>(integer_for(&item, 0));
  return sum;
}

TEST_AGAINST_NATIVE(PointerBits, AnEvaluatedCallFollowsTheBytesOfItsOwnInteger) {
  [[cube::comptime]] const u64 value = sum_through_integers(7);
  return mix(value, *pointer_for(integer_for(&x, 0)));
}

u64 read_through_bits(u64 value) { return *std::bit_cast<const u64*>(std::bit_cast<u64>(&value)); }

TEST_AGAINST_NATIVE(PointerBits, LeadBackInAComptimeInitialiser) {
  [[cube::comptime]] const u64 value = read_through_bits(7);
  return mix(value, x);
}

u64 count_aligned(const u64* items, u64 count) {
  u64 aligned = 0;
  for (u64 i = 0; i < count; ++i) aligned += integer_for(items + i, 0) % 8 == 0 ? 1 : 0;
  return aligned;
}

TEST_AGAINST_NATIVE(PointerBits, StayKnownBesideBytesThatAreNeverFollowedAsAPointer) {
  const u64* pointer = &x;
  const u64 zero = 0;
  std::memcpy(static_cast<void*>(&pointer), &zero, sizeof(zero));
  [[cube::comptime]] const u64 count = 2;
  const u64 items[2]{3, 4};
  u64 sum = pointer == nullptr ? 1 : 0;
  for (const u64 i : cube::unroll(count_aligned(items, count))) sum += items[i] * y;
  return sum;
}

u64 count_disagreements(u64 depth) {
  [[cube::comptime]] const u64 bytes = 0;
  const u64 own = 3;
  const u64 here = integer_for(&own, bytes) != reinterpret_cast<u64>(&own) ? 1 : 0;
  return depth == 0 ? here : here + count_disagreements(depth - 1);
}

TEST_AGAINST_NATIVE(PointerBits, AnEvaluatedCallInARecursionSeesItsCallersAddresses) {
  return count_disagreements(x % 5);
}

}  // namespace
