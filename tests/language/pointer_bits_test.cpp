// A pointer's bits as an integer or among raw bytes, and back.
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

[[gnu::noinline]] u64 integer_in_call(const u64* pointer) { return integer_for(pointer, 0); }

const u64* there_and_back(const u64* pointer, u64 bytes) {
  return pointer_for(integer_for(pointer, bytes));
}

TEST_AGAINST_NATIVE(PointerBits, AreTheSameInAFunctionAndAfterANativeCall) {
  [[cube::comptime]] const u64 bytes = 0;
  const u64 items[2]{3, 4};
  const u64 before = integer_in_call(items + x % 2);
  return before - reinterpret_cast<u64>(there_and_back(items, bytes));
}

struct Raw {
  template <class T>
  void put(std::size_t at, T value) {
    std::memcpy(bytes + at, static_cast<const void*>(&value), sizeof(T));
  }
  template <class T>
  [[nodiscard]] T get(std::size_t at) const {
    T value;
    std::memcpy(static_cast<void*>(&value), bytes + at, sizeof(T));
    return value;
  }

  unsigned char bytes[12];
};

TEST_AGAINST_NATIVE(PointerBits, JoinANumberThatStartsBeforeThem) {
  Raw raw{};
  raw.put(0, y);
  if (x % 2 == 0) raw.put(3, &y);
  return x % 2 == 0 ? *raw.get<u64*>(3) + 1 : raw.get<u64>(0);
}

TEST_AGAINST_NATIVE(PointerBits, JoinAPointerThatStartsBeforeThem) {
  Raw raw{};
  raw.put(1, &x);
  if (x % 2 == 0) raw.put(3, &y);
  const u64* pointer = x % 2 == 0 ? raw.get<u64*>(3) : raw.get<u64*>(1);
  return mix(pointer == &y, *pointer);
}

/// Pointers to comptime objects cannot go to memory, so the later one of these two is lost.
template <class Read>
u64 read_overlapping(u64 x, const Read& read) {
  [[cube::comptime]] const u64 items[2]{4, 9};
  Raw raw{};
  raw.put(3, &items[1]);
  if (x % 3 == 0) {
    raw.put(1, &items[0]);
    raw.put(9, static_cast<std::uint16_t>(x));
  }
  return read(raw, &items[1]);
}

TEST_AGAINST_NATIVE(PointerBits, ThatAJoinLosesSpoilNothingAroundThem) {
  return read_overlapping(x, [&](const Raw& raw, const u64*) {
    return x % 3 == 0 ? *raw.get<u64*>(1) + raw.get<std::uint16_t>(9) : 0;
  });
}

TEST(PointerBits, ThatAJoinLosesCannotBeRead) {
  const auto compare = [](u64 x, u64) {
    return read_overlapping(x, [&](const Raw& raw, const u64* later) -> u64 {
      return x % 3 != 0 && raw.get<u64*>(3) == later;
    });
  };
  EXPECT_THAT(test::error_from([&] { test::same_as_native(compare); }),
              testing::HasSubstr("shares some of its bytes with one that another path stores"));
}

u64 overwrite_at_depth(Raw& raw, bool overwrites, u64 depth) {
  if (overwrites) raw.put(2, 1.5F);
  if (depth != 0) overwrite_at_depth(raw, overwrites, depth - 1);
  return overwrites ? raw.get<std::uint32_t>(2) : 0;
}

TEST_AGAINST_NATIVE(PointerBits, GiveWayToANumberThatAFunctionHandsBack) {
  Raw raws[2]{};
  if (x % 3 == 0) raws[0].put(2, &x);
  return overwrite_at_depth(raws[y % 2], x % 2 == 0, y % 5);
}

[[gnu::noinline]] bool overwrite_start(Raw& raw, u64 value) {
  raw.put(0, static_cast<std::uint16_t>(value));
  return value == 0 && value % 2 != 0;
}

TEST_AGAINST_NATIVE(PointerBits, ThatAreLeftOverMayBeReadOnAPathThatNoUnitTakes) {
  Raw raw{};
  raw.put(0, &x);
  if (overwrite_start(raw, y)) return *raw.get<u64*>(x % 2 == 0 ? 0 : 3);
  return raw.get<std::uint16_t>(0);
}

}  // namespace
