// Where paths and iterations meet, every byte keeps the value that it had.
#include <array>
#include <cstring>
#include <optional>
#include <variant>

#include "support/native.hpp"

namespace {

using cube::Array;
using test::mix;
using test::u64;
using testing::ElementsAre;

TEST_AGAINST_NATIVE(Joins, ABoolSharesAByteWithANumber) {
  std::variant<bool, char> known = true;
  if (x % 2 == 0) known = 'a';
  std::variant<unsigned char, bool> computed = static_cast<unsigned char>(y);
  if (x % 3 == 0) computed = y > 5;
  const auto as_number = [](auto held) { return static_cast<u64>(held); };
  return mix(std::visit(as_number, known), std::visit(as_number, computed));
}

TEST_AGAINST_NATIVE(Joins, AByteIsABoolOnlyInSomeIterations) {
  union {
    bool flag;
    unsigned char number;
  } either{.flag = y > 3};
  bool holds_flag = true;
  u64 hash = 0;
  for (u64 i = 0; i < x % 6; ++i) {
    hash = mix(hash, holds_flag ? u64{either.flag} : u64{either.number});
    holds_flag = (y >> i & 1) != 0;
    if (holds_flag) {
      either.flag = i % 2 == 0;
    } else {
      either.number = static_cast<unsigned char>(y + i + 2);
    }
  }
  return hash;
}

TEST_AGAINST_NATIVE(Joins, ALoopPutsAComptimeFlagOverAPointer) {
  [[cube::comptime]] const bool flag = true;
  union {
    u64* pointer;
    bool flag;
  } either{.pointer = &y};
  for (u64 i = 0; i < x % 3; ++i) either.flag = flag;
  return x % 3 == 0 ? *either.pointer : u64{either.flag};
}

TEST_AGAINST_NATIVE(Joins, PointersThatALoopNullsAreNull) {
  u64* slots[3];
  for (u64*& slot : slots) slot = nullptr;
  u64* last = nullptr;
  if (x % 2 == 0) last = &y;
  const bool was_null = slots[2] == nullptr;
  for (u64 i = 0; i < x % 4; ++i) slots[i] = i == 1 ? last : &x;
  return mix(was_null, slots[1] != nullptr ? *slots[1] : 7, slots[y % 3] == nullptr);
}

TEST_AGAINST_NATIVE(Joins, PlainBytesHoldAPointerUnderADeviceIndex) {
  std::array<std::array<char, sizeof(u64*)>, 3> slots{};
  slots[y % 3][x % 8] = 0;
  const u64* pointer = &y;
  std::memcpy(slots[x % 3].data(), static_cast<const void*>(&pointer), sizeof(pointer));
  std::memcpy(static_cast<void*>(&pointer), slots[y % 3].data(), sizeof(pointer));
  return pointer != nullptr ? *pointer : 1;
}

TEST_AGAINST_NATIVE(Joins, ZerosThatJoinAPointerAreCopiedByteByByte) {
  std::array<std::array<char, sizeof(u64*)>, 3> slots{};
  const u64* pointer = &y;
  std::memcpy(slots[x % 3].data(), static_cast<const void*>(&pointer), sizeof(pointer));
  char first;
  std::memcpy(&first, slots[(x % 3 + 1) % 3].data(), 1);
  return first + y;
}

struct Guard {
  ~Guard() { log = log * 10 + digit; }
  [[nodiscard]] bool holds() const { return digit % 2 != 0; }

  u64& log;
  u64 digit;
};

TEST_AGAINST_NATIVE(Joins, TemporariesUnderNestedConditions) {
  u64 log = 0;
  if ((x & 1) != 0 && ((x & 2) != 0 && Guard{log, y % 10}.holds())) log += 1000;
  const bool chosen = (y & 1) != 0
                          ? ((y & 2) != 0 || Guard{log, 3}.holds())
                          : ((x & 4) != 0 ? Guard{log, 4}.holds() : x > 9 && Guard{log, 5}.holds());
  return mix(log, chosen);
}

TEST_AGAINST_NATIVE(Joins, ASwitchOnAWideInteger) {
  constexpr __int128_t high = __int128_t{1} << 64;
  switch (static_cast<__int128_t>(x % 3) * high - static_cast<__int128_t>(y % 3)) {
    case 0: return 1;
    case -1: return 2;
    case high: y += 3; [[fallthrough]];
    case high - 1: return y;
    default: return 5;
  }
}

TEST_AGAINST_NATIVE(Joins, LongChainsOfConditions) {
  u64 log = 0;
  for (u64 i = 0; i < 3; ++i) {
    const u64 n = (x + i) % 13;
    // clang-format off
    if (n == 0) log += 1;
    else if (n == 1) continue;
    else if (n == 2) break;
    else if (n == 3) return log;
    else if (const Guard guard{log, 7}; n == 4) log += guard.digit;
    else if constexpr (sizeof(n) == 1) log = 0;
    else if (const u64 rest = (y + n) % 3) log += rest + guard.digit;
    else if (Guard{log, n}.holds() && n > 9) log *= 3;
    else if (n == 7) { const Guard inner{log, 2}; log += 5; }
    else if (n == 8) log ^= y;
    else log += 11;
    // clang-format on
  }
  const u64 m = y % 11;
  std::array<u64, 3> items{1, 2, 3};
  // clang-format off
  (m == 0 ? items[0] : m == 1 ? x : m == 2 ? items[1] : m == 3 ? log : m == 4 ? items[2] : m == 5 ? x : m == 6 ? y : m == 7 ? items[x % 3] : m == 8 ? log : y) += 9;
  return mix(items[0], items[1], items[2], x, y, m == 0 ? log : m == 1 ? 5 : m == 2 ? x + 1 : m == 3 ? 7 : m == 4 ? x / 3 : m == 5 ? 1 : m == 6 ? 2 : m == 7 ? y : m == 8 ? 4 : log + 1);
  // clang-format on
}

#define WITHIN_4(inner, at)                                                               \
  (x % 41 > (at)                                                                          \
       ? (x % 41 > (at) + 1 ? (x % 41 > (at) + 2 ? (x % 41 > (at) + 3 ? (inner) : y) : 2) \
                            : Guard{log, (at)}.digit)                                     \
       : log)
#define WITHIN_12(inner, at) WITHIN_4(WITHIN_4(WITHIN_4(inner, (at) + 8), (at) + 4), at)

TEST_AGAINST_NATIVE(Joins, ConditionsNestedDeeperThanTwinsAre) {
  u64 log = 1;
  const u64 chosen = WITHIN_12(WITHIN_12(WITHIN_12(x + y, 24), 12), 0);
  return mix(chosen, log);
}

template <bool IsIndexed>
u64 fill_until(u64 x, u64 y) {
  std::array<u64, 100> items{};
  const u64* last = &y;
  for (const unsigned i : cube::unroll(100U)) {
    if (x % 128 == i) break;
    items[i] = y + i;
    if (i % 40 == 0) last = &items[i];
    if (IsIndexed && i == 90) items[y % 100] = 1;
  }
  u64 hash = *last;
  for (const unsigned i : cube::unroll(100U)) hash = mix(hash, items[i]);
  return hash;
}

TEST_AGAINST_NATIVE(Joins, ManyExitsOverALargeArray) {
  u64 hash = fill_until<true>(x, y);
  for (u64 i = 0; i < 2; ++i) hash += fill_until<false>(x + hash, y);
  return hash;
}

[[cube::kernel]] void free_in_loop(Array<int>& out) {
  for (int& item : out) {
    cube::SharedMemory<int> scratch(4);
    scratch[0] = item + 1;
    item = scratch[0];
    scratch.free();
  }
}

TEST(Joins, ADroppedPassLeavesNoSharedMemoryBehind) {
  const auto out = test::counting(2);
  test::launch_cube<free_in_loop>(1, out);
  EXPECT_THAT(test::read(out), ElementsAre(1, 2));
}

struct Pair {
  int& first;
  int& second;
};

struct Whole {
  int& item;
  std::array<int, 2>& items;
};

struct Own {
  int value = 1;
  int& same = value;
};

int write_and_read(const Pair& pair) {
  pair.first = 7;
  return pair.second;
}

int write_and_read(const Whole& whole) {
  whole.item = 7;
  return whole.items[1];
}

int write_and_read(Own& own) {
  own.same = 7;
  return own.value;
}

template <class Argument>
[[cube::kernel]] void use_aliases(Array<int>& out, Argument argument) {
  out[0] = write_and_read(argument);
}

template <class Argument>
int seen_through(const Argument& argument) {
  const auto out = test::zeros<int>(1);
  test::launch_cube<use_aliases<Argument>>(1, out, argument);
  return test::read(out)[0];
}

TEST(Aliases, ReferencesInAnArgumentShareWhatTheyShareOnTheHost) {
  std::array items{1, 2};
  EXPECT_EQ(seen_through(Pair{items[0], items[0]}), 7);
  EXPECT_EQ(seen_through(Pair{items[0], items[1]}), 2);
  EXPECT_EQ(seen_through(Whole{items[1], items}), 7);
  EXPECT_EQ(seen_through(Whole{items[0], items}), 2);
  EXPECT_EQ(seen_through(Own{}), 7);
  EXPECT_THAT(items, ElementsAre(1, 2));
}

[[cube::kernel]] void across_parameters(Array<int>& out, int copy, const int& shared, Pair pair) {
  pair.first = 7;
  out[0] = copy * 10 + shared;
}

TEST(Aliases, AReferenceParameterSharesAndACopyDoesNot) {
  const auto out = test::zeros<int>(1);
  int number = 1;
  test::launch_cube<across_parameters>(1, out, number, number, Pair{number, number});
  EXPECT_THAT(test::read(out), ElementsAre(17));
}

u64 tripled(u64 x) { return 3 * x; }

TEST_AGAINST_NATIVE(Joins, AnItemHoldsAFunctionOrData) {
  const std::variant<u64 (*)(u64), u64*> items[]{tripled, &y};
  const auto& item = items[x % 2];
  return item.index() == 0 ? std::get<0>(item)(y) : *std::get<1>(item);
}

}  // namespace
