// Checks that are sure to hold are dropped, and those that only nearly hold are not.
#include <algorithm>
#include <array>

#include "support.hpp"

namespace {

using test::error_from;
using test::for_each_unit;
using testing::HasSubstr;
using testing::Not;

/// Its one access to global memory keeps its check.
template <class Function>
auto storing(cube::Array<int> results, Function function) {
  return [=, out = results.as_slice_mut()](std::size_t unit) {
    out[unit] = function(static_cast<int>(unit));
  };
}

/// `function(seed, excess)` stays in range if `excess` is 0, and strays by one if it is 1.
template <class Function>
void expect_proven(Function function) {
  const auto results = test::zeros<int>(32);
  const auto exact = storing(results, [=](int seed) { return function(seed, 0); });
  EXPECT_EQ(test::count_usual(test::for_gpu(exact), "Check"), 1) << test::for_gpu(exact).ir();
  for_each_unit(32, exact);
  std::vector<int> expected = test::iota<int>(32);
  for (int& item : expected) item = function(item, 0);
  EXPECT_EQ(test::read(results), expected);

  const auto stray = storing(results, [=](int seed) { return function(seed, 1); });
  EXPECT_THAT(error_from([&] { for_each_unit(32, stray); }), HasSubstr("is out of range"));
}

template <std::size_t Len>
std::array<int, Len> counting_from(int first) {
  std::array<int, Len> items{};
  for (int& item : items) item = first++;
  return items;
}

TEST(Proofs, ATriangle) {
  expect_proven([](int seed, int excess) {
    const auto packed = counting_from<21>(seed);
    int sum = 0;
    for (int i = 0; i < 6; ++i) {
      for (int j = 0; j <= i + excess; ++j) sum += packed[i * (i + 1) / 2 + j];
    }
    return sum;
  });
}

TEST(Proofs, ABlockThatShrinksAsItMoves) {
  expect_proven([](int seed, int excess) {
    auto items = counting_from<36>(seed);
    for (long k = 0; k < 6; ++k) {
      const long rest = 5 - k + excess;
      for (long i = 0; i < rest; ++i) items[6 * k + k + 1 + i] += items[7 * k];
    }
    return items[29];
  });
}

TEST(Proofs, StridesStopShortOfTheirBound) {
  expect_proven([](int seed, int excess) {
    const auto items = counting_from<9>(seed);
    int sum = 0;
    for (int i = 0; i < 9; i += 3) sum += items[i + 2 + excess];
    return sum;
  });
}

TEST(Proofs, CountingDownAndUntilEqual) {
  expect_proven([](int seed, int excess) {
    const auto items = counting_from<8>(seed);
    int sum = 0;
    for (int i = 7; i >= -excess; --i) sum = 2 * sum + items[i];
    for (unsigned i = 0; i != 8; ++i) sum -= items[i];
    return sum;
  });
}

TEST(Proofs, ATestAtTheEnd) {
  expect_proven([](int seed, int excess) {
    const auto items = counting_from<8>(seed);
    int sum = 0, i = 0;
    do {
      sum += items[i];
    } while (++i < 8 + excess);
    return sum;
  });
}

TEST(Proofs, APointerKeepsPaceWithItsCounter) {
  expect_proven([](int seed, int excess) {
    const auto items = counting_from<10>(seed);
    const int* item = items.data() + excess;
    int sum = 0;
    for (int i = 0; i < 4; ++i, item += 3) sum += *item;
    return sum;
  });
}

TEST(Proofs, ClampsAndConditions) {
  expect_proven([](int seed, int excess) {
    const auto items = counting_from<8>(seed);
    const int place = seed * 3 - 40;
    const int near = place >= 0 && place < 8 ? items[place] : 0;
    return near + items[std::clamp(place, 0, 7 + excess)];
  });
}

TEST(Proofs, AConditionOnAProductThatHasWrappedProvesNothingOfIt) {
  const auto items = test::zeros<int>(8).as_slice_mut();
  const auto rows = test::array_of<unsigned>({1U << 30});
  const auto store = [=](std::size_t) {
    const std::size_t row = rows[0];
    if (rows[0] * 4U < items.len()) items[row * 4] = 1;
  };
  EXPECT_THAT(error_from([&] { for_each_unit(1, store); }), HasSubstr("index 4294967296 is out"));
}

TEST(Proofs, ACounterThatWrapsIsNotTakenToRise) {
  const auto results = test::zeros<int>(1);
  const auto sum = storing(results, [](int seed) {
    const auto items = counting_from<100>(seed);
    int total = 0, steps = 0;
    for (std::uint8_t i = 200; steps < 3; i += 40, ++steps) total += items[i - 200];
    return total;
  });
  EXPECT_THAT(error_from([&] { for_each_unit(1, sum); }), HasSubstr("index -176 is out of range"));
}

TEST(Proofs, AFactorisationStaysInRegisters) {
  SKIP_WITHOUT_NVRTC();
  const auto items = test::zeros<float>(36 * 32).as_slice_mut();
  const auto eliminate = [=](std::size_t unit) {
    float lower[6][6];
    for (int i = 0; i < 6; ++i) {
      for (int j = 0; j <= i; ++j) {
        float sum = items[36 * unit + 6 * i + j];
        for (int k = 0; k < j; ++k) sum -= lower[i][k] * lower[j][k];
        lower[i][j] = sum;
      }
    }
    items[36 * unit] = lower[5][5];
  };
  EXPECT_THAT(test::for_gpu(eliminate).ptx(), Not(HasSubstr(".local")));
}

}  // namespace
