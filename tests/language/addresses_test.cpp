// Pointers that a device keeps: in memory, as integers, and as arguments of a launch.
#include <array>
#include <atomic>
#include <bit>
#include <cstring>
#include <memory>
#include <numeric>
#include <span>
#include <string>
#include <tuple>
#include <variant>

#include "support/native.hpp"

namespace {

using cube::Array;
using test::error_from;
using test::for_each_unit;
using test::is_error_at;
using test::launch_cube;
using test::mix;
using test::u64;
using testing::ElementsAre;
using testing::HasSubstr;

struct Node {
  Node* next;
  int value;
};

TEST(StoredPointers, LastFromOneKernelToTheNext) {
  const auto nodes = test::client().empty<Node>(9).as_slice_mut();
  const auto sum = test::zeros<int>(1).as_slice_mut();
  for_each_unit(9, [=](std::size_t i) {
    nodes[i] = {i + 3 < 9 ? &nodes[i + 3] : nullptr, static_cast<int>(i)};
  });
  for_each_unit(1, [=](std::size_t) {
    for (const Node* at = &nodes[2]; at != nullptr; at = at->next) sum[0] += at->value;
  });
  EXPECT_EQ(test::read(sum)[0], 2 + 5 + 8);
  EXPECT_EQ(test::read(nodes)[0].next, test::client().pointer_to(nodes) + 3);
}

TEST(StoredPointers, InSharedMemoryLeadToEverySpace) {
  static constexpr int table[]{10, 20};
  const auto items = test::counting(4).as_slice_mut();
  for_each_unit(4, [=](std::size_t i) {
    cube::SharedMemory<const int*> pointers(4);
    cube::SharedMemory<int> shared(1);
    const int local = items[i] + 100;
    if (i == 0) shared[0] = 7;
    const std::array<const int*, 4> choices{&table[1], &shared[0], &items[0], &local};
    pointers[i] = choices[i];
    cube::sync_cube();
    const int seen = *pointers[i == 3 ? i : (i + 1) % 3];
    cube::sync_cube();
    items[i] = seen;
  });
  EXPECT_THAT(test::read(items), ElementsAre(7, 0, 20, 103));
}

TEST_AGAINST_NATIVE(StoredPointers, InALargeLocalArray) {
  u64 a = x;
  u64 b = y;
  u64* slots[300];
  for (std::size_t i = 0; i < 300; ++i) slots[i] = i % 3 == 0 ? &a : &b;
  *slots[x % 300] += 5;
  return mix(a, b, slots[y % 300] == &a);
}

// NOLINTBEGIN(performance-no-int-to-ptr)
TEST_AGAINST_NATIVE(StoredPointers, AsIntegers) {
  alignas(8) u64 words[3] = {x, y, 3};
  const std::uintptr_t tagged = reinterpret_cast<std::uintptr_t>(&words[x % 3]) | (y & 3);
  *reinterpret_cast<u64*>(tagged & ~std::uintptr_t{3}) += tagged & 3;
  char bytes[40];
  auto* aligned = reinterpret_cast<u64*>((reinterpret_cast<std::uintptr_t>(bytes) + 15) / 16 * 16);
  *aligned = x;
  return mix(words[0], words[1], words[2], *aligned);
}
// NOLINTEND(performance-no-int-to-ptr)

struct [[gnu::packed]] Packed {
  std::uint32_t word;
  char letter;
};

struct First {
  u64 first = 1;
};
struct Second {
  u64 second = 2;
};
struct Both : First, Second {};

template <class T>
[[gnu::noinline]] T* handed_back(T* pointer, u64 /*unknown*/) {
  return pointer;
}

TEST_AGAINST_NATIVE(StoredPointers, KeepPackingAndNull) {
  Packed rows[3] = {{1, 'a'}, {2, 'b'}, {3, 'c'}};
  handed_back(&rows[x % 3], x)->word += y;
  Both both;
  const Second* base = handed_back(y % 2 == 0 ? &both : nullptr, x);
  return mix(rows[0].word, rows[1].word, rows[2].word, base != nullptr ? base->second : 0);
}

TEST_AGAINST_NATIVE(StoredPointers, ShareBytesWithNumbers) {
  std::variant<u64*, double> held = &y;
  const auto change = [&](const auto& self, u64 depth) -> void {
    if (depth % 3 == 1) held = handed_back(&y, x);
    if (depth != 0) self(self, depth - 1);
    if (depth == y % 4) held = 0.5 + static_cast<double>(depth);
  };
  change(change, x % 5);
  if (y % 7 == 0) held = static_cast<u64*>(nullptr);
  if (held.index() == 1) return std::bit_cast<u64>(std::get<1>(held));
  return std::get<0>(held) == nullptr ? 0 : *std::get<0>(held);
}

TEST_AGAINST_NATIVE(Volatile, BitFieldsInMemory) {
  struct Flags {
    int low : 3;
  };
  volatile Flags flags;
  handed_back(&flags, x)->low = static_cast<int>(y % 4);
  return handed_back(&flags, x)->low;
}

u64 twice(u64 x) { return 2 * x; }
u64 squared(u64 x) { return x * x; }

TEST_AGAINST_NATIVE(StoredPointers, ToFunctions) {
  using Step = u64 (*)(u64);
  Step steps[2] = {twice, squared};
  const Step chosen = handed_back(steps, x)[y % 2];
  return mix(chosen(x), chosen == twice);
}

struct Shape {
  [[nodiscard]] virtual int area() const = 0;
};
struct Square final : Shape {
  explicit Square(int length) : side(length) {}
  [[nodiscard]] int area() const override { return side * side; }
  int side;
};
struct Dot final : Shape {
  [[nodiscard]] int area() const override { return -1; }
};

TEST(StoredPointers, ToObjectsThatAnotherKernelBuilt) {
  const auto storage = test::client().empty<std::array<u64, 2>>(4).as_slice_mut();
  const auto shapes = test::client().empty<const Shape*>(4).as_slice_mut();
  const auto areas = test::zeros<int>(4).as_slice_mut();
  for_each_unit(4, [=](std::size_t i) {
    shapes[i] = i == 2 ? static_cast<Shape*>(new (&storage[i]) Dot)
                       : new (&storage[i]) Square(static_cast<int>(i));
  });
  for_each_unit(4, [=](std::size_t i) { areas[i] = shapes[i]->area(); });
  EXPECT_THAT(test::read(areas), ElementsAre(0, 1, -1, 9));
}

TEST(StoredPointers, ANullOneIsAFailedCheck) {
  const auto nodes = test::array_of<Node>({{nullptr, 1}}).as_slice_mut();
  EXPECT_THAT(error_from([&] { for_each_unit(1, [=](std::size_t) { nodes[0].next->value = 2; }); }),
              is_error_at(__LINE__ - 1, "write through a pointer that leads to no object"));
}

[[cube::kernel]] void axpy(const float* x, float* y, const float* factor) {
  y[cube::unit_pos()] += x[cube::unit_pos()] * (factor != nullptr ? *factor : 1);
}

TEST(PointerArguments, LeadIntoTheDevicesMemory) {
  const auto x = test::counting<float>(4, 1);
  const auto y = test::zeros<float>(3);
  const float* items = test::client().pointer_to(x);
  launch_cube<axpy>(3, items + 1, test::client().pointer_to(y), items + 3);
  launch_cube<axpy>(3, items, test::client().pointer_to(y), nullptr);
  EXPECT_THAT(test::read(y), ElementsAre(9, 14, 19));

  if (test::on_host()) return;
  float on_host = 0;
  EXPECT_THAT(error_from([&] { launch_cube<axpy>(1, items, &on_host, nullptr); }),
              HasSubstr("'y' of kernel 'axpy' (pointer) is a host pointer"));
}

TEST(PointerArguments, ASpanHasBounds) {
  const auto items = test::counting(6);
  const std::span<int> middle(test::client().pointer_to(items) + 1, 3);
  for_each_unit(
      1, [=](std::size_t) { middle.back() = std::accumulate(middle.begin(), middle.end(), 0); });
  EXPECT_THAT(test::read(items), ElementsAre(0, 1, 2, 6, 4, 5));
  const auto clear = [=](std::size_t i) { *(middle.data() + i) = 0; };
  const unsigned line = __LINE__ - 1;
  EXPECT_THAT(error_from([&] { for_each_unit(4, clear); }),
              is_error_at(line, "index 3 is out of range for length 3"));

  if (test::on_host()) return;
  std::vector<int> on_host(2);
  EXPECT_THAT(error_from([&] {
                for_each_unit(1, [all = std::span(on_host)](std::size_t) { all[0] = 1; });
              }),
              HasSubstr("is a host container"));
}

TEST(Items, MayBePairsAndTuples) {
  const auto pairs = test::array_of<std::pair<int, float>>({{1, 2.5F}, {3, 4.5F}}).as_slice_mut();
  const auto tuples = test::client().empty<std::tuple<char, double>>(2).as_slice_mut();
  for_each_unit(2, [=](std::size_t i) {
    const auto [count, size] = pairs[i];
    tuples[i] = {'a' + count, size};
    pairs[i] = {-count, 0};
  });
  EXPECT_THAT(test::read(pairs), ElementsAre(std::pair(-1, 0.0F), std::pair(-3, 0.0F)));
  EXPECT_THAT(test::read(tuples), ElementsAre(std::tuple('b', 2.5), std::tuple('d', 4.5)));
}

TEST(Items, LinesCanBeSeenAsOtherLinesOfTheirSize) {
  const std::vector<std::uint32_t> words{0x3f80'0000, 0x4000'c000};
  const auto input = test::array_of(words).as_lines(2);
  const auto halves = test::zeros<std::uint16_t>(4).as_lines(4).as_slice_mut();
  const auto floats = test::zeros<float>(2).as_lines(2).as_slice_mut();
  const auto joined = test::zeros<u64>(1).as_slice_mut();
  for_each_unit(1, [=](std::size_t) {
    halves[0] = cube::bit_cast<cube::Line<std::uint16_t>>(input[0]);
    floats[0] = std::bit_cast<cube::Line<float>>(input[0]);
    joined[0] = cube::bit_cast<cube::Line<u64>>(input[0])[0];
  });
  EXPECT_THAT(test::read(halves), ElementsAre(0, 0x3f80, 0xc000, 0x4000));
  EXPECT_THAT(test::read(floats), ElementsAre(1, std::bit_cast<float>(words[1])));
  EXPECT_EQ(test::read(joined)[0], 0x4000'c000'3f80'0000);
}

template <class T>
u64 atomic_steps(T& item, u64 x, u64 y) {
  const std::atomic_ref<T> ref(item);
  ref.store(static_cast<T>(x), std::memory_order_release);
  u64 hash = mix(ref.fetch_add(static_cast<T>(y)));
  hash = mix(hash, ref -= 3);
  hash = mix(hash, ref.fetch_xor(static_cast<T>(x), std::memory_order_relaxed));
  hash = mix(hash, ref &= static_cast<T>(~y));
  hash = mix(hash, __atomic_nand_fetch(&item, 6, __ATOMIC_ACQ_REL));
  T expected = x % 2 == 0 ? ref.load(std::memory_order_acquire) : 5;
  hash = mix(hash, ref.compare_exchange_strong(expected, 9));
  hash = mix(hash, expected, ref.exchange(4));
  return mix(hash, ref.load());
}

TEST_AGAINST_NATIVE(AtomicRef, OnAUnitsOwnObjects) {
  int word = 0;
  std::uint8_t byte = 0;
  u64 stored = 0;
  u64 items[3] = {1, 2, 3};
  std::atomic<u64*> cursor(items);
  const u64* before = cursor.fetch_add(x % 3);
  return mix(atomic_steps(word, x, y), atomic_steps(byte, x, y),
             atomic_steps(*handed_back(&stored, x), x, y), *before, *cursor.load());
}

template <class T>
void expect_atomic_steps() {
  const auto items = test::zeros<T>(8).as_slice_mut();
  const auto hashes = test::zeros<u64>(8).as_slice_mut();
  for_each_unit(8, [=](std::size_t i) { hashes[i] = atomic_steps(items[i], i * 77, i + 200); });
  const std::vector<u64> computed = test::read(hashes);
  for (std::size_t i = 0; i < 8; ++i) {
    T item{};
    EXPECT_EQ(computed[i], atomic_steps(item, i * 77, i + 200)) << sizeof(T) << " bytes";
  }
}

TEST(AtomicRef, OnGlobalMemoryOfEveryWidth) {
  expect_atomic_steps<std::int8_t>();
  expect_atomic_steps<std::uint16_t>();
  expect_atomic_steps<int>();
  expect_atomic_steps<u64>();
}

TEST(AtomicRef, CountsEveryUnit) {
  const auto bytes = test::zeros<std::uint8_t>(4).as_slice_mut();
  const auto total = test::zeros<float>(1);
  float* sum = test::client().pointer_to(total);
  for_each_unit(128, [=](std::size_t i) {
    ++std::atomic_ref(bytes[i % 4]);
    std::atomic_ref(*sum) += 0.5F;
  });
  EXPECT_THAT(test::read(bytes), ElementsAre(32, 32, 32, 32));
  EXPECT_EQ(test::read(total)[0], 64);
}

TEST(AtomicRef, AcquireSeesWhatCameBeforeRelease) {
  const auto items = test::zeros<int>(3).as_slice_mut();
  const auto pass_on = [=](std::size_t i) {
    const std::atomic_ref flag(items[0]);
    if (i == 1) {
      items[1] = 42;
      flag.store(1, std::memory_order_release);
    } else {
      while (flag.load(std::memory_order_acquire) == 0) continue;
      items[2] = items[1];
    }
  };
  cube::launch<test::call_with_position<decltype(pass_on)>>(test::client(), 2, 1, pass_on);
  EXPECT_THAT(test::read(items), ElementsAre(1, 42, 42));
}

TEST(Volatile, IsReadAgainEachTime) {
  const auto flags = test::zeros<std::uint8_t>(2).as_slice_mut();
  const auto wait = [=](std::size_t i) {
    volatile std::uint8_t* flag = &flags[0];
    if (i == 1) *flag = 3;
    while (*flag == 0) continue;
    if (i == 0) flags[1] = *flag;
  };
  cube::launch<test::call_with_position<decltype(wait)>>(test::client(), 2, 1, wait);
  EXPECT_THAT(test::read(flags), ElementsAre(3, 3));
}

/// How far from `bytes` the first aligned byte from `start` on is.
u64 aligned_offset(const void* bytes, u64 start, std::size_t alignment) {
  auto* first = static_cast<char*>(const_cast<void*>(bytes));
  void* next = first + start;
  std::size_t room = 128;
  return static_cast<char*>(std::align(alignment, 1, next, room)) - first;
}

alignas(64) constexpr char aligned_constant[256]{1};

TEST_AGAINST_NATIVE(Addresses, AlignasOnAVariableHolds) {
  alignas(8) char small[3]{};
  alignas(64) char large[256]{};
  alignas(32) int number = 0;
  return mix(aligned_offset(small, 0, 8), aligned_offset(large, x % 100, 64),
             aligned_offset(&number, 0, 32), aligned_offset(aligned_constant, y % 100, 64));
}

TEST_AGAINST_NATIVE(Addresses, PlacementNewBuildsAnArray) {
  struct Counted {
    u64 value = 9;
  };
  alignas(u64) unsigned char storage[48];
  const u64* numbers = new (storage) u64[3]{x, y};
  const Counted* objects = new (storage + 24) Counted[3];
  return mix(numbers[x % 3], objects[y % 3].value);
}

TEST_AGAINST_NATIVE(Addresses, APointerSurvivesAnyOffsetInBytes) {
  const u64* before = &y;
  const u64* after = nullptr;
  char bytes[16];
  std::memcpy(bytes + x % 5, static_cast<const void*>(&before), sizeof(before));
  std::memcpy(static_cast<void*>(&after), bytes + x % 5, sizeof(after));
  return mix(after == &y, *after);
}

TEST_AGAINST_NATIVE(Addresses, ArraysOfPointersCompare) {
  const std::array<const u64*, 3> left{&x, &y, nullptr};
  const std::array<const u64*, 3> right{&x, x % 2 == 0 ? &y : &x, y % 2 == 0 ? nullptr : &y};
  return mix(left == right, std::equal(left.begin(), left.begin() + y % 4, right.begin()));
}

[[cube::kernel]] void build_at_offset(Array<int>& out, const Array<int>& offsets) {
  [[cube::comptime]] const std::string text = "hello";
  const char* const letters = text.data();
  alignas(16) unsigned char for_slice[128];
  alignas(16) unsigned char for_pointer[32];
  out[0] = (*new (for_slice + offsets[0]) cube::Slice<int>(offsets))[1];
  out[1] = static_cast<unsigned char>((*new (for_pointer + offsets[0]) const char*(letters))[1]);
}

TEST(Addresses, WhatHasNoAddressCanBeBuiltAtAnOffsetThatTheDeviceChooses) {
  const auto out = test::zeros<int>(2);
  launch_cube<build_at_offset>(1, out, test::array_of<int>({16, 7}));
  EXPECT_THAT(test::read(out), ElementsAre(7, 'e'));
  EXPECT_THAT(
      test::error_from([&] { launch_cube<build_at_offset>(1, out, test::array_of<int>({3, 7})); }),
      testing::HasSubstr("not aligned for its type"));
}

TEST_AGAINST_NATIVE(Addresses, WhatHasNoAddressStaysApartInAnArena) {
  [[cube::comptime]] const u64 items[2]{4, 9};
  alignas(8) unsigned char arena[48];
  const volatile u64 offsets[3]{0, 8, 16};
  const u64 used = offsets[x % 3];
  const auto* first = new (arena + used) const u64*(&items[0]);
  const auto* second = new (arena + used + 8 + offsets[y % 3]) const u64*(&items[1]);
  return mix(**first, **second, *first == *second);
}

}  // namespace
