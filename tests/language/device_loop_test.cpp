// Finding what a device loop changes, through passes that know more than its iterations do.
#include <list>
#include <optional>

#include "support/native.hpp"

namespace {

using cube::Array;
using test::launch_cube;
using test::mix;
using test::read;
using test::u64;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_AGAINST_NATIVE(DeviceLoop, VariablesRotateInALoop) {
  u64 z = 7;
  for (unsigned i = x % 5; i != 0; --i) {
    const u64 first = x;
    x = y;
    y = z;
    z = first;
  }
  return mix(x, y, z);
}

TEST_AGAINST_NATIVE(DeviceLoop, ALongWindowSlidesInALoop) {
  constexpr unsigned len = 100;
  struct {
    u64 numbers[len];
    const u64* none;
  } window{};
  for (u64 i = 0; i < len + x % 5; ++i) {
    if (window.none != nullptr) return 0;
    for (const unsigned j : cube::unroll(len - 1)) window.numbers[j] = window.numbers[j + 1];
    window.numbers[len - 1] = y + i;
    window.none = nullptr;
  }
  return mix(window.numbers[0], window.numbers[len / 2]);
}

TEST_AGAINST_NATIVE(DeviceLoop, TheInnermostLoopChangesThingsOnlyInLaterIterations) {
  u64 late = 0;
  u64 later = 0;
  const u64* chosen = &x;
  for (unsigned a = 0; a < 3; ++a) {
    for (unsigned b = 0; b < 2; ++b) {
      for (unsigned c = 0; c < 3; ++c) {
        for (unsigned d = 0; d < 2; ++d) {
          if (late == 5 && c == 2) later += *chosen;
          if (a == 1 && b == 1) late = 5;
          if (later % 3 == 1) chosen = &y;
          if (later % 101 == 7) return mix(a, b, c, d);
        }
      }
    }
  }
  return mix(late, later, *chosen);
}

template <class Item>
Item slide_through_window(Item first, u64 more_steps) {
  constexpr unsigned len = 40;
  Item window[len]{};
  for (u64 i = 0; i < len + more_steps; ++i) {
    for (const unsigned j : cube::unroll(len - 1)) window[j] = window[j + 1];
    window[len - 1] = first;
  }
  return window[0];
}

TEST_AGAINST_NATIVE(DeviceLoop, AWindowMayHoldAnyType) {
  return mix(*slide_through_window(std::optional(x), y % 3), *slide_through_window(&x, y % 3),
             slide_through_window<long double>(x % 1000, y % 3));
}

template <unsigned Len>
u64 pass_flag_along(u64 x, u64 /*y*/) {
  bool flags[Len]{};
  for (unsigned i = 0; i < Len; ++i) {
    for (const unsigned j : cube::unroll(Len - 1)) {
      if (flags[j + 1]) flags[j] = true;
    }
    flags[Len - 1] = x % 2 == 0;
  }
  return flags[0];
}

TEST(DeviceLoop, AChainThatEachPassLengthensByOneHasALimit) {
  EXPECT_TRUE(test::same_as_native([](u64 x, u64 y) { return pass_flag_along<40>(x, y); }));
  EXPECT_THAT(test::error_from([] {
                (void)test::same_as_native([](u64 x, u64 y) { return pass_flag_along<300>(x, y); });
              }),
              HasSubstr("not settled after 256 passes"));
}

struct Repeated {
  [[cube::comptime]] int times;
  u64 number;
};

TEST_AGAINST_NATIVE(DeviceLoop, AComptimeFieldInAUnionStaysKnownBesideALongWindow) {
  u64 window[12]{};
  std::optional<Repeated> repeated = Repeated{3, 0};
  for (u64 i = 0; i < 15; ++i) {
    for (const unsigned j : cube::unroll(11U)) window[j] = window[j + 1];
    window[11] = x + i;
    for (const int j : cube::unroll(repeated->times)) y += repeated->number + j;
    repeated = Repeated{3, window[0]};
  }
  return y;
}

int nth(const std::list<int>& items, int index) {
  for (const int item : items) {
    if (index-- == 0) return item;
  }
  return std::array<int, 1>{}.at(1);
}

[[cube::kernel]] void look_up_late(Array<int>& out, [[cube::comptime]] const std::list<int>& table,
                                   [[cube::comptime]] int chosen) {
  int index = -1;
  for (int i = 0; i < 3; ++i) {
    if (i == 2) out[0] = nth(table, index);
    if (i == 1) index = chosen;
  }
}

TEST(DeviceLoop, ComptimeCodeThrowsOnlyOverValuesThatStayKnown) {
  const auto out = zeros<int>(1);
  const std::list table{5, 6, 7};
  launch_cube<look_up_late>(1, out, table, 1);
  EXPECT_THAT(read(out), ElementsAre(6));
  EXPECT_THAT(test::error_from([&] { launch_cube<look_up_late>(1, out, table, -1); }),
              HasSubstr("comptime code threw an exception: array::at"));
}

int sum_of_quotients(const std::list<int>& items, int divisor) {
  int sum = 0;
  for (const int item : items) sum += item / divisor;
  return sum;
}

[[cube::kernel]] void divide_by_missing(Array<int>& out,
                                        [[cube::comptime]] const std::list<int>& table) {
  for (int& item : out) item = sum_of_quotients(table, nth(table, 9));
}

TEST(DeviceLoop, NoComptimeCodeRunsOnTheResultOfACallThatThrew) {
  EXPECT_THAT(
      test::error_from([] { launch_cube<divide_by_missing>(1, zeros<int>(1), std::list{5, 6}); }),
      HasSubstr("comptime code threw an exception: array::at"));
}

int least_divisor(int number) {
  for (int divisor = 2; divisor < 50; ++divisor) {
    if (number % divisor == 0) return divisor;
  }
  return 0;
}

int divide_in_nest(const std::list<int>& table, int start) {
  int sum = 0;
  int latest = 0;
  for (int a = 0; a < 2; ++a) {
    for (int b = 0; b < 2; ++b) {
      sum += sum_of_quotients(table, least_divisor(start + a + b));
      int copied = 0;
      for (int c = 0; c < 2; ++c) copied = latest;
      if (latest != 0) sum += sum_of_quotients(table, copied);
      latest = start;
    }
  }
  return sum;
}

[[cube::kernel]] void divide_each(Array<int>& items,
                                  [[cube::comptime]] const std::list<int>& table) {
  items[cube::unit_pos()] = divide_in_nest(table, items[cube::unit_pos()]);
}

TEST(DeviceLoop, ComptimeCodeNeverSeesAZeroThatNoIterationOfANestHas) {
  const std::list table{60, 120};
  const auto items = test::array_of<int>({2, 7});
  launch_cube<divide_each>(2, items, table);
  EXPECT_THAT(read(items), ElementsAre(divide_in_nest(table, 2), divide_in_nest(table, 7)));
}

}  // namespace
