// What is refused at expansion, and what a checked launch reports.
#include <cassert>
#include <cstdio>
#include <functional>
#include <optional>
#include <set>

#include "support/device.hpp"

int defined_elsewhere(int number);
int mutable_global = 1;

namespace {

using cube::Array;
using test::error_from;
using test::is_error_at;
using test::launch_cube;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

template <class Body>
[[cube::kernel]] void run(Body body, Array<int>& items, int five) {
  // Under a condition, so that the plugin cannot be sure, and leaves the error to expansion.
  if (five != 0) body(items, five);
}

template <class Body>
std::string error_of(Body body) {
  return error_from([&] { launch_cube<run<Body>>(1, body, test::zeros<int>(4), 5); });
}

/// The statements are a kernel with 4 `items` and the device value `five`. They stand on one line.
#define EXPECT_ERROR(text, ...)                                                                \
  EXPECT_THAT(                                                                                 \
      error_of(                                                                                \
          []([[maybe_unused]] Array<int>& items, [[maybe_unused]] int five) { __VA_ARGS__; }), \
      AllOf(is_error_at(__LINE__, text), HasSubstr("kernel 'run'"), Not(HasSubstr("__expand"))))

// clang-format off
TEST(Refusals, WhatOnlyTheHostCanDo) {
  EXPECT_ERROR("cannot use 'throw'", if (five > 2) throw 1);
  EXPECT_ERROR("cannot use 'new'", items[0] = *new int(five));
  EXPECT_ERROR("cannot use 'new'", std::vector<int> heap(five));
  EXPECT_ERROR("'defined_elsewhere' has no body in this file", items[0] = defined_elsewhere(five));
  EXPECT_ERROR("cannot change the host's variable 'mutable_global'", mutable_global = five);
  EXPECT_ERROR("cannot change the host's variable 'mutable_global'", std::swap(mutable_global, five));
  EXPECT_ERROR("depends on the call that first reaches it", static const int first = five; items[0] = first);
  EXPECT_ERROR("the host's variable 'calls'", static int calls = 0; items[0] = ++calls);
  EXPECT_ERROR("inline assembly", asm("nop"));
  EXPECT_ERROR("on 'long double'", items[0] = std::fma(five * 1.5L, 2.0L, 1.0L) > 0);
  EXPECT_ERROR("a bit-field of type", struct { __int128_t bits : 100; } wide; wide.bits = five);
}

TEST(Refusals, ADeviceValueWhereAComptimeOneIsNeeded) {
  EXPECT_ERROR("'count' must be comptime", for (const int i : cube::unroll(five)) items[i] = 0);
  EXPECT_ERROR("loop over cube::unroll(n) instead", for (int i = 0; i < five; ++i) cube::LocalArray<int> local(i + 1));
  EXPECT_ERROR("'n' must be comptime", [[cube::comptime]] const int n = five; items[0] = n);
  EXPECT_ERROR("the length of shared memory must be comptime", cube::SharedMemory<int> shared(five));
  EXPECT_ERROR("the length of a local array must be comptime", cube::LocalArray<int> local(five));
  EXPECT_ERROR("'size' must be comptime", struct Tile { [[cube::comptime]] int size; }; items[0] = Tile{five}.size);
  EXPECT_ERROR("must be comptime", cube::Sequence<int> list; if (five > 2) list.push(1); items[0] = list[0]);
}

TEST(Refusals, AComptimeVariableChangedUnderADeviceCondition) {
  EXPECT_ERROR("variable 'n' cannot be changed under", [[cube::comptime]] int n = 0; if (five > 2) ++n; items[0] = n);
  EXPECT_ERROR("variable 'n' cannot be changed under", [[cube::comptime]] int n = 0; for (int& item : items) item = n++);
  EXPECT_ERROR("'list' cannot be changed under", [[cube::comptime]] std::vector<int> list(2); if (five > 2) list[0] = 1);
  EXPECT_ERROR("'list' cannot be changed under", [[cube::comptime]] std::vector<int> list({1, 2}); if (five > 2) std::reverse(list.begin(), list.end()));
  EXPECT_ERROR("'list' cannot be changed under", [[cube::comptime]] std::vector<int> list(2); while (--five > 0) std::ranges::fill(std::span(list), 3));
}

TEST(Refusals, WhatIsPastALimit) {
  EXPECT_ERROR("more than 256 deep", const auto up = [](auto& self, int n) -> int { return n < 0 ? 0 : self(self, n + 1) + 1; }; [[cube::comptime]] const int n = up(up, 0); items[0] = n);
  EXPECT_ERROR("unrolls to more than 65536 iterations", for (const int i : cube::unroll(1'000'000)) five += i);
  EXPECT_ERROR("takes 4000000 bytes, and the limit is 524288", int huge[1'000'000]; huge[five] = 0; items[0] = huge[five]);
  EXPECT_ERROR("asks for 4000000 bytes of shared memory, and the device allows " + std::to_string(test::client().properties().max_shared_bytes), cube::SharedMemory<int> shared(1'000'000));
}

TEST(Refusals, LinesThatDoNotFit) {
  EXPECT_ERROR("widths 2 and 4", items[0] = (cube::Line<int>::filled(2, five) + cube::Line<int>::filled(4, five))[0]);
  EXPECT_ERROR("bytes of a line", items[0] = std::bit_cast<int>(cube::Line<int>::filled(2, five)));
}

TEST(Checks, ReportTheLineAndTheNumbers) {
  EXPECT_ERROR("index 5 is out of range for length 4", items[five] = 1);
  EXPECT_ERROR("index -1 is out of range for length 4", items[0] = items[4 - five]);
  EXPECT_ERROR("index 5 is out of range for length 3", int local[3] = {}; local[five] = 1; items[0] = local[0]);
  EXPECT_ERROR("division by zero", items[0] = 1 / (five - 5));
  EXPECT_ERROR("null, dangling or unset pointer", const int* none = five > 2 ? nullptr : &five; items[0] = *none);
  EXPECT_ERROR("a pointer that leads to no object", items[0] = *std::bit_cast<int*>(8L * five));
  EXPECT_ERROR("assertion failed: five == 4 || \"{%s}\"[0] == 0", assert(five == 4 || "{%s}"[0] == 0));
}

TEST(Checks, ALibrarysFailurePathIsADeviceError) {
  EXPECT_ERROR("__throw_out_of_range_fmt", items[0] = std::array{1, 2}.at(five));
  EXPECT_ERROR("__throw_bad_optional_access", items[0] = (five > 2 ? std::nullopt : std::optional(1)).value());
  EXPECT_EQ(error_of([](Array<int>& items, int five) { items[0] = std::array{1, 2}.at(five - 4); }), "no error");
}
// clang-format on

constexpr unsigned inner_line = __LINE__ + 1;
int inner(int number) { return cube::LocalArray<int>(number)[0]; }
int outer(int number) { return inner(number) + 1; }

TEST(Refusals, GiveTheChainOfCallsFromTheKernel) {
  const std::string error = error_of([](Array<int>& items, int five) { items[0] = outer(five); });
  EXPECT_THAT(error, is_error_at(inner_line, "must be comptime"));
  EXPECT_THAT(error,
              testing::ContainsRegex("in 'inner' at .*\n  in 'outer' at .*:" +
                                     std::to_string(inner_line + 1) + "\n.*in kernel 'run'"));
}

[[cube::kernel]] void untaken(Array<int>& items, [[cube::comptime]] bool on_host) {
  if (on_host) throw mutable_global;
  items[0] = 3;
}

TEST(Refusals, AreNotRaisedByAnArmThatIsNotExpanded) {
  const auto items = test::zeros<int>(1);
  launch_cube<untaken>(1, items, false);
  EXPECT_EQ(test::read(items)[0], 3);
}

struct Borrowed {
  const int* numbers;
};

constexpr unsigned takes_line = __LINE__ + 2;
template <class T>
[[cube::kernel]] void takes(const T& /*argument*/) {}
template <class T>
[[cube::kernel]] void takes_comptime([[cube::comptime]] const T& /*argument*/) {}

TEST(Refusals, ArgumentsThatLeadToTheHostsMemory) {
  const int number = 0;
  EXPECT_THAT(error_from([&] { launch_cube<takes<Borrowed>>(1, Borrowed{&number}); }),
              test::on_host() ? "no error" : is_error_at(takes_line, "is a host pointer"));
  EXPECT_THAT(error_from([&] { launch_cube<takes<std::vector<int>>>(1, std::vector{1}); }),
              is_error_at(takes_line, "is a host container"));
  EXPECT_THAT(error_from([&] { launch_cube<takes_comptime<Borrowed>>(1, Borrowed{&number}); }),
              is_error_at(takes_line + 2, "cube_key()"));
  using Ordered = std::set<int, bool (*)(int, int)>;
  EXPECT_THAT(error_from([&] { launch_cube<takes_comptime<Ordered>>(1, Ordered{}); }),
              is_error_at(takes_line + 2, "cube_key()"));
}

[[cube::kernel]] void stray(cube::SliceMut<int> items, std::size_t index) {
  items[1] = items[index] + 50;
  items[index] = 9;
}

TEST(Checks, AStrayAccessTouchesNothingAndLeavesTheClientUsable) {
  auto items = test::array_of<int>({1, 2, 3, 4});
  EXPECT_THAT(error_from([&] { launch_cube<stray>(1, items.slice_mut(0, 2), 2); }),
              HasSubstr("out of range"));
  EXPECT_EQ(test::read(items), (std::vector{1, 50, 3, 4}));
}

#line 1 "a \"quoted\" \\ path\n.cpp"
[[cube::kernel]] void speak(int number, [[cube::comptime]] const std::string& word) {
  std::printf("\"%s\" \\ %d%% %5.2f %llx %c\n*/ }\n", word.c_str(), number, number / 8.0F,
              1ULL << (number + 30), 'a' + number);
}

TEST(Printf, KeepsTheUsersTextAsText) {
  testing::internal::CaptureStdout();
  launch_cube<speak>(1, 3, "%d\"\\");
  test::client().sync();
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "\"%d\"\\\" \\ 3%  0.38 200000000 d\n*/ }\n");
}

}  // namespace
