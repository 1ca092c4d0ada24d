// Checks that cannot be proven leave their loops, and a stray access still does what it did.
#include <algorithm>
#include <cassert>

#include "support.hpp"

namespace {

using test::array_of;
using test::error_from;
using test::for_each_unit;
using test::for_gpu;
using test::is_error_at;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(LoopRanges, AreTestedOnceForAWholeNest) {
  auto whole = test::zeros<int>(12);
  const auto fill = [](cube::SliceMut<int> items, int rows, int columns) {
    return [=](std::size_t) {
      for (int row = 0; row < rows; ++row) {
        for (int column = 0; column < columns; ++column) items[row * columns + column] = row + 1;
      }
    };
  };
  const unsigned line = __LINE__ - 4;
  EXPECT_EQ(test::count_usual(for_gpu(fill(whole.slice_mut(1, 10), 3, 3)), "Check"), 0);
  for_each_unit(1, fill(whole.slice_mut(1, 10), 3, 3));
  EXPECT_THAT(test::read(whole), ElementsAre(0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 0, 0));
  EXPECT_THAT(error_from([&] { for_each_unit(1, fill(whole.slice_mut(1, 10), 2, 5)); }),
              is_error_at(line, "index 9 is out of range for length 9"));
  EXPECT_THAT(test::read(whole), ElementsAre(0, 1, 1, 1, 1, 1, 2, 2, 2, 2, 0, 0));
}

TEST(LoopRanges, MayComeFromMemory) {
  const auto sums = test::zeros<int>(2).as_slice_mut();
  const auto values = test::counting(5, 1);
  const auto add_rows = [=](const cube::Array<int>& starts) {
    return [=](std::size_t row) {
      int sum = 0;
      for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k];
      sums[row] = sum;
    };
  };
  for_each_unit(2, add_rows(array_of<int>({0, 2, 5})));
  EXPECT_THAT(test::read(sums), ElementsAre(3, 12));
  EXPECT_THAT(error_from([&] { for_each_unit(2, add_rows(array_of<int>({-1, 3, 5}))); }),
              HasSubstr("index -1 is out of range for length 5"));
  EXPECT_THAT(test::read(sums), ElementsAre(6, 9));
}

TEST(LoopRanges, APointerMayEndBeforeItsArray) {
  const auto items = test::zeros<int>(3).as_slice_mut();
  for_each_unit(1, [=](std::size_t) {
    int next = 1;
    for (int* item = items.end() - 1; item >= items.begin(); --item) *item = next++;
  });
  EXPECT_THAT(test::read(items), ElementsAre(3, 2, 1));
}

auto gather(cube::SliceMut<int> sum, const cube::Array<int>& places,
            const cube::Array<int>& values) {
  return [=](std::size_t) {
    int total = 0;
    for (const int place : places) total += values[place];
    sum[0] = total;
  };
}
constexpr unsigned gather_line = __LINE__ - 4;

TEST(Gathers, ReportAStrayIndexFromAnyIteration) {
  const auto sum = test::zeros<int>(1).as_slice_mut();
  const auto values = array_of<int>({1, 10, 100});
  for (const int stray : {3, -1, 1 << 30}) {
    EXPECT_THAT(
        error_from([&] { for_each_unit(1, gather(sum, array_of<int>({2, stray, 0}), values)); }),
        is_error_at(gather_line, "index " + std::to_string(stray) + " is out of range"));
    EXPECT_THAT(test::read(sum), ElementsAre(101));
  }
}

TEST(Gathers, FromAnEmptyArrayFailOnlyIfThereAreAny) {
  const auto sum = test::zeros<int>(1).as_slice_mut();
  EXPECT_EQ(error_from([&] { for_each_unit(1, gather(sum, {}, {})); }), "no error");
  EXPECT_THAT(error_from([&] { for_each_unit(1, gather(sum, array_of<int>({0}), {})); }),
              is_error_at(gather_line, "index 0 is out of range for length 0"));
}

TEST(Gathers, TheFirstFailureInTheSourceIsTheOneReported) {
  const auto places = array_of<int>({0, 7});
  const auto values = array_of<int>({1, 1});
  const auto sum = test::zeros<int>(1).as_slice_mut();
  const auto divide = [=](std::size_t) {
    int total = 0;
    for (const int place : places) {
      const int value = values[place];
      assert(value != 0);
      total += value;
    }
    sum[0] = total;
  };
  EXPECT_THAT(error_from([&] { for_each_unit(1, divide); }), HasSubstr("index 7 is out of range"));
}

TEST(Searches, GoOnFromAStrayStepAndRepeatNothing) {
  const auto visits = test::zeros<int>(5).as_slice_mut();
  const auto links = array_of<int>({-1, 2, 4});
  const auto follow = [=](std::size_t) {
    for (int at = 1; at >= 0;) {
      const int next = links[at];
      ++visits[at];
      at = next;
    }
  };
  const unsigned line = __LINE__ - 5;
  EXPECT_EQ(test::count_usual(for_gpu(follow), "Check"), 0);
  EXPECT_THAT(error_from([&] { for_each_unit(1, follow); }),
              is_error_at(line, "index 4 is out of range for length 3"));
  EXPECT_THAT(test::read(visits), ElementsAre(1, 1, 1, 0, 1));
}

TEST(Neighbours, ShareOneTestAndStrayOneByOne) {
  const auto items = array_of<int>({1, 10, 100, 1000});
  const auto sums = test::zeros<int>(3).as_slice_mut();
  const auto add = [=](std::size_t i) { sums[i] = items[i] + items[i + 1] + items[i + 2]; };
  const unsigned line = __LINE__ - 1;
  EXPECT_EQ(test::count_usual(for_gpu(add), "Check"), 0);
  EXPECT_THAT(error_from([&] { for_each_unit(3, add); }),
              is_error_at(line, "index 4 is out of range for length 4"));
  EXPECT_THAT(test::read(sums), ElementsAre(111, 1110, 1100));
}

TEST(Neighbours, MayBeIndexedByWhatEarlierOnesHaveGiven) {
  const auto ends = array_of<unsigned>({2, 3, 9});
  const auto marks = test::zeros<unsigned>(4).as_slice_mut();
  const auto mark = [=](std::size_t i) {
    const unsigned length = ends[i + 1] - ends[i];
    marks[i] = length;
    marks[2 * std::size_t{length}] = 7;
    marks[2 * std::size_t{length} + 1] = 8;
  };
  EXPECT_THAT(error_from([&] { for_each_unit(2, mark); }), HasSubstr("index 12 is out of range"));
  EXPECT_THAT(test::read(marks), ElementsAre(1, 6, 7, 8));
}

TEST(Neighbours, AreCopiedOnlyWhereTheirLoadsCanGoTogether) {
  const auto counts = test::zeros<int>(7).as_slice_mut();
  const auto in_a_row = [=](std::size_t i) {
    ++counts[3 * i];
    ++counts[3 * i + 1];
    ++counts[3 * i + 2];
  };
  const auto scattered = [=](std::size_t i) {
    ++counts[i % 3];
    ++counts[i % 5];
    ++counts[i % 7];
  };
  EXPECT_EQ(test::count_usual(for_gpu(in_a_row), "Check"), 0);
  EXPECT_EQ(test::count_usual(for_gpu(scattered), "Check"), 3);
  for_each_unit(2, in_a_row);
  for_each_unit(1, scattered);
  EXPECT_THAT(test::read(counts), ElementsAre(4, 1, 1, 1, 1, 1, 0));
}

TEST(Duplicates, WhatTheSecondPartOfAConditionLoadsIsNotLoadedAgain) {
  const auto items = array_of<int>({5, 3, 4, 9}).as_slice_mut();
  const auto order = [=](std::size_t i) {
    if (i % 2 == 0 && items[i] > items[i + 1]) std::swap(items[i], items[i + 1]);
  };
  EXPECT_EQ(test::count_usual(for_gpu(order), "Load"), 2);
  for_each_unit(4, order);
  EXPECT_THAT(test::read(items), ElementsAre(3, 5, 4, 9));
}

TEST(Duplicates, TheSmallerOfTwoItemsIsNotLoadedAgain) {
  const auto items = array_of<int>({5, 3, 4, 9});
  const auto least = test::zeros<int>(3).as_slice_mut();
  const auto choose = [=](std::size_t i) { least[i] = std::min(items[i], items[i + 1]); };
  EXPECT_EQ(test::count_usual(for_gpu(choose), "Load"), 2);
  for_each_unit(3, choose);
  EXPECT_THAT(test::read(least), ElementsAre(3, 3, 4));
}

}  // namespace
