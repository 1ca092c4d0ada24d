// Calls that are not inlined: recursion on device values, `noinline`, and large bodies.
#include <algorithm>
#include <array>
#include <numeric>
#include <span>

#include "support/native.hpp"

namespace {

using cube::Array;
using test::error_from;
using test::is_error_at;
using test::launch_cube;
using test::mix;
using test::u64;

u64 fibonacci(u64 n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
u64 euclid(u64 a, u64 b) { return b == 0 ? a : euclid(b, a % b); }
u64 ackermann(u64 m, u64 n) {
  if (m == 0) return n + 1;
  return ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

TEST_AGAINST_NATIVE(Recursion, OnDeviceValues) {
  return mix(fibonacci(x % 11), euclid(x, y), ackermann(x % 3, y % 4));
}

struct Link {
  const Link* outer;
  u64 value;
};

u64 descend_odd(const Link& link, unsigned depth, unsigned& calls);
u64 descend_even(const Link& link, unsigned depth, unsigned& calls) {
  ++calls;
  if (depth != 0) return descend_odd({&link, link.value * 3}, depth - 1, calls);
  u64 hash = 0;
  for (const Link* at = &link; at != nullptr; at = at->outer) hash = mix(hash, at->value);
  return hash;
}
u64 descend_odd(const Link& link, unsigned depth, unsigned& calls) {
  const Link inner{&link, link.value + 1};
  return mix(descend_even(inner, depth / 2, calls),
             depth > 2 ? descend_even(link, depth - 2, calls) : 0);
}

TEST_AGAINST_NATIVE(Recursion, MutualWithReferencesIntoTheCallersFrames) {
  unsigned calls = 0;
  const u64 hash = descend_even({nullptr, x}, y % 10, calls);
  return mix(hash, calls);
}

TEST_AGAINST_NATIVE(Recursion, TheStandardSorts) {
  std::array<std::uint16_t, 40> items{};
  for (auto& item : items) item = (x = mix(x, 1)) >> 48;
  std::sort(items.begin(), items.begin() + y % 41);
  const u64 first = items[y % 40];
  std::ranges::sort(items, std::greater());
  return mix(first, items[0], items[x % 40]);
}

struct Span {
  int least, most;
  bool is_flat;
  const int* at_least;
};

Span span_of(const int* first, std::size_t count) {
  if (count == 1) return {*first, *first, true, first};
  const Span a = span_of(first, count / 2);
  const Span b = span_of(first + count / 2, count - count / 2);
  return {std::min(a.least, b.least), std::max(a.most, b.most),
          a.is_flat && b.is_flat && a.most == b.most, b.least < a.least ? b.at_least : a.at_least};
}

TEST_AGAINST_NATIVE(Recursion, ReturnsStructsAndPointers) {
  int items[9];
  for (int i = 0; i < 9; ++i) items[i] = static_cast<int>(x >> 5 * i & 3);
  const Span span = span_of(items, y % 9 + 1);
  return mix(span.least, span.most, span.is_flat, span.at_least - items);
}

struct Noisy {
  u64& log;
  u64 name;
  ~Noisy() { log = mix(log, name); }
};

void unwind(u64& log, u64 depth) {
  const Noisy noisy{log, depth};
  if (depth % 7 == 0) return;
  unwind(log, depth - 1);
  log += depth;
}

TEST_AGAINST_NATIVE(Recursion, RunsDestructorsInOrder) {
  unwind(y, x);
  return y;
}

struct Expression {
  [[nodiscard]] virtual u64 value(u64 x) const = 0;
};
struct Leaf final : Expression {
  [[nodiscard]] u64 value(u64 x) const override { return x + 1; }
};
struct Twice final : Expression {
  const Expression* inner = nullptr;
  [[nodiscard]] u64 value(u64 x) const override { return inner->value(x * 3) * 2; }
};

TEST_AGAINST_NATIVE(Recursion, ThroughVirtualCalls) {
  const Leaf leaf;
  Twice chain[6];
  const Expression* top = &leaf;
  for (u64 i = 0; i < y % 7; ++i) {
    chain[i].inner = top;
    top = &chain[i];
  }
  return top->value(x);
}

struct Tree {
  Array<int> values;
  [[cube::comptime]] int children;
};

int total(const Tree& tree, std::size_t node) {
  if (node >= tree.values.len()) return 0;
  int sum = tree.values[node];
  for (const int child : cube::unroll(tree.children))
    sum += total(tree, node * tree.children + child + 1);
  return sum;
}

[[cube::kernel]] void sum_tree(const Tree& tree, Array<int>& sums) { sums[0] = total(tree, 0); }

TEST(Recursion, KeepsArraysAndComptimeValues) {
  const auto sums = test::zeros<int>(1);
  launch_cube<sum_tree>(1, Tree{test::counting(100), 3}, sums);
  EXPECT_EQ(test::read(sums)[0], 4950);
}

constexpr unsigned halves_line = __LINE__ + 2;
int halves(cube::Slice<int> items, std::size_t stray) {
  if (items.len() == 1) return items[stray];
  const std::size_t half = items.len() / 2;
  return halves(items.slice(0, half), stray) + halves(items.slice(half, items.len()), stray);
}

[[cube::kernel]] void sum_halves(Array<int>& items, std::size_t stray) {
  items[0] = halves(items, stray);
}

TEST(Recursion, KeepsTheBoundsOfSlices) {
  const auto items = test::counting(37);
  launch_cube<sum_halves>(1, items, 0);
  EXPECT_EQ(test::read(items)[0], 666);
  EXPECT_THAT(error_from([&] { launch_cube<sum_halves>(1, items, 1); }),
              is_error_at(halves_line, "index 1 is out of range for length 1"));
}

constexpr unsigned sink_line = __LINE__ + 2;
int sink(int depth) {
  return depth == 0 ? 0 : (sink(depth - 1) ^ 1) + (depth < 0 ? sink(depth) : 2);
}

[[cube::kernel]] void go_deep(Array<int>& items, int depth, [[cube::comptime]] unsigned limit) {
  if (limit != 0) cube::recursion_limit(limit);
  items[0] = sink(depth);
}

TEST(Recursion, AStackOverflowIsAFailedCheck) {
  const auto items = test::zeros<int>(1);
  EXPECT_THAT(error_from([&] { launch_cube<go_deep>(32, test::zeros<int>(1), -1, 0U); }),
              is_error_at(sink_line, "stack overflow"));
  EXPECT_THAT(
      error_from([&] { cube::launch_unchecked<go_deep>(test::client(), 1, 1, items, 11, 10U); }),
      is_error_at(sink_line, "more than 10 deep; cube::recursion_limit"));
  launch_cube<go_deep>(1, items, 63, 0U);
  EXPECT_EQ(test::read(items)[0], sink(63));
  launch_cube<go_deep>(1, items, 1100, 1200U);
  EXPECT_EQ(test::read(items)[0], sink(1100));
}

TEST_AGAINST_NATIVE(Recursion, OnKnownValuesMayGoDeeperThanExpansionDoes) { return x + sink(300); }

[[cube::kernel]] void sink_known(Array<int>& items, [[cube::comptime]] int depth) {
  if (items[0] == 0) items[0] = sink(depth);
}

TEST(Recursion, OnAComptimeValueMayGoDeeperThanExpansionDoes) {
  const auto items = test::zeros<int>(1);
  launch_cube<sink_known>(1, items, 300);
  launch_cube<sink_known>(1, items, -1);  // No unit gets there.
  EXPECT_EQ(test::read(items)[0], sink(300));
}

std::size_t count(std::string_view text, std::string_view word) {
  std::size_t found = 0;
  for (std::size_t at = 0; (at = text.find(word, at)) != text.npos; ++at) ++found;
  return found;
}

template <auto Function>
[[cube::kernel]] void apply(Array<u64>& items) {
  items[0] = Function(items[1], items[2]);
}

template <auto Function>
std::string cuda_of() {
  return cube::inspect<apply<Function>>("sm_80", 1, 1, Array<u64>()).cuda();
}

u64 known_recursion(u64 x, u64 y) { return x > y ? fibonacci(10) + euclid(84, 36) : x; }

TEST(Inlining, RecursionThatEndsAtExpansionLeavesNoCall) {
  EXPECT_EQ(count(cuda_of<known_recursion>(), "__noinline__"), 0);
}

[[gnu::noinline]] void scramble(u64& state, u64 by) { state = state * 7'777'777 + by; }

u64 scramble_thrice(u64 x, u64 y) {
  scramble(x, y);
  scramble(y, x);
  if (x % 2 == 0) scramble(x, y);
  return mix(x, y);
}

TEST(Inlining, ANoinlineFunctionIsEmittedOnce) {
  EXPECT_EQ(count(cuda_of<scramble_thrice>(), "7777777"), 1);
  EXPECT_TRUE(test::same_as_native([](u64 x, u64 y) { return scramble_thrice(x, y); }));
}

template <int Depth>
u64 call_tree(u64 x, u64 y) {
  if constexpr (Depth == 0) {
    return x * 31 + y;
  } else {
    return x % 16 < Depth ? call_tree<Depth - 1>(x + 1, y) ^ 5
                          : call_tree<Depth - 1>(y, x >> 1) + 3;
  }
}

TEST(Inlining, ACallTreeGrowsWithItsDepth) {
  EXPECT_LT(count(cuda_of<call_tree<16>>(), "\n"), 3000);
  EXPECT_TRUE(test::same_as_native([](u64 x, u64 y) { return call_tree<16>(x, y); }));
}

[[gnu::noinline]] int cube_sum(int value) {
  cube::SharedMemory<int> sum(1);
  sum[0] = 0;
  cube::sync_cube();
  cube::atomic_add(sum[0], value);
  cube::sync_cube();
  return sum[0];
}

[[gnu::noinline]] int doubled(int& size, int value) {
  size *= 2;
  return cube::plane_sum(value);
}

[[cube::kernel]] void needs_inlining(Array<int>& items) {
  int& item = items[cube::unit_pos()];
  int size = 2;
  item = cube_sum(item) + doubled(size, item);
  for (const int i : cube::unroll(size)) item += i;
}

TEST(Inlining, NoinlineGivesWayToWhatOnlyExpansionCanDo) {
  const auto items = test::counting(32);
  launch_cube<needs_inlining>(32, items);
  EXPECT_EQ(test::read(items), std::vector(32, 496 + 496 + 6));
}

[[gnu::noinline]] std::uintptr_t number_of(const u64* pointer) {
  return reinterpret_cast<std::uintptr_t>(pointer);
}

u64 count_repeats(std::uintptr_t outer, u64 depth) {
  const u64 own = depth;
  const auto address = reinterpret_cast<std::uintptr_t>(&own);
  return (address == outer ? 1 : 0) + (depth == 0 ? 0 : count_repeats(address, depth - 1));
}

TEST_AGAINST_NATIVE(Calls, ALocalHasOneAddressInEveryFunction) {
  const u64 items[4]{x};
  const u64 other = y;
  return mix(number_of(&other) == reinterpret_cast<std::uintptr_t>(&other),
             number_of(items + x % 4) - reinterpret_cast<std::uintptr_t>(items),
             number_of(items) == number_of(&other), count_repeats(0, y % 40));
}

union Word {
  u64 wide;
  std::uint32_t narrow;
  const u64* pointer;
};

[[gnu::noinline]] void overwrite_half(Word& word, u64 wide, bool with_narrow) {
  word.wide = wide;
  if (with_narrow) word.narrow = 7;
}

u64 take_turns(Word& word, const u64* pointer, u64 depth) {
  if (depth == 0) return word.narrow = 5;
  const u64 below = take_turns(word, pointer, depth - 1);
  if (depth % 2 == 0) return word.narrow = below + *word.pointer;
  word.pointer = pointer;
  return below;
}

TEST_AGAINST_NATIVE(Calls, HandBackAllOfAValueThatTheyOverwriteInPart) {
  Word number{}, other{};
  overwrite_half(number, mix(x, y), x % 2 == 0);
  const u64 sum = take_turns(other, &y, x % 5);
  return mix(x % 2 == 0 ? number.narrow : number.wide, sum,
             x % 5 % 2 == 0 ? other.narrow : *other.pointer);
}

[[gnu::noinline]] float first_aligned(const float* items) {
  return items[(4 - reinterpret_cast<std::uintptr_t>(items) / sizeof(float) % 4) % 4];
}

[[cube::kernel]] void add_first_aligned(cube::Array<float>& items) {
  alignas(16) const float left[]{items[0], items[1], items[2], items[3], items[4]};
  alignas(16) const float right[]{items[4], items[3], items[2], items[1], items[0]};
  items[0] = first_aligned(left + 1) + first_aligned(right + 1);
}

TEST(Calls, AskingForTheAlignmentOfALocalLeavesItInRegisters) {
  const auto items = test::counting<float>(5, 1);
  EXPECT_THAT(cube::inspect<add_first_aligned>("sm_90", 1, 1, items).cuda(),
              testing::Not(testing::HasSubstr("left[")));
  test::launch_cube<add_first_aligned>(1, items);
  EXPECT_EQ(test::read(items)[0], 5 + 1);
}

u64 sum_aligned_frames(const u64* outer, u64 depth) {
  alignas(128) u64 own[2]{depth, outer[depth % 2]};
  const auto address = reinterpret_cast<std::uintptr_t>(own);
  if (depth == 0) return address % 128;
  return sum_aligned_frames(reinterpret_cast<const u64*>(address), depth - 1) + own[depth % 2];
}

TEST_AGAINST_NATIVE(Calls, EachFrameAlignsItsLocals) {
  const u64 first[]{x, y};
  return sum_aligned_frames(first, x % 60);
}

}  // namespace
