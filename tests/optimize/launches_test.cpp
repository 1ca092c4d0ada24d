// What a launch knows of its arrays and numbers.
#include <limits>
#include <random>

#include "support.hpp"

namespace {

using test::for_each_unit;
using test::for_gpu;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

struct alignas(16) Particle {
  float x, y, z;
  int kind;
};

TEST(Alignment, AStructMovesWhole) {
  SKIP_WITHOUT_NVRTC();
  const auto particles = test::zeros<Particle>(32).as_slice_mut();
  const auto lift = [=](std::size_t i) {
    const Particle before = particles[i];
    particles[i] = {before.y, before.z, cube::fast::sqrt(before.x), before.kind + 1};
  };
  EXPECT_THAT(for_gpu(lift).ptx(),
              testing::AllOf(HasSubstr("ld.global.v4"), HasSubstr("st.global.v4")));
}

auto add_fours(cube::SliceMut<float> sums, const cube::Slice<float>& items) {
  return [=](std::size_t i) {
    sums[i] = items[4 * i] + items[4 * i + 1] + items[4 * i + 2] + items[4 * i + 3];
  };
}

TEST(Alignment, NumbersMoveTogetherOnlyWhereTheirArrayAllows) {
  const auto items = test::counting<float>(9);
  const auto sums = test::zeros<float>(2).as_slice_mut();
  for_each_unit(2, add_fours(sums, items.slice(0, 8)));
  EXPECT_THAT(test::read(sums), ElementsAre(6, 22));
  for_each_unit(2, add_fours(sums, items.slice(1, 9)));
  EXPECT_THAT(test::read(sums), ElementsAre(10, 26));
  SKIP_WITHOUT_NVRTC();
  EXPECT_THAT(for_gpu(add_fours(sums, items.slice(0, 8))).ptx(), HasSubstr(".v4.f32"));
  EXPECT_THAT(for_gpu(add_fours(sums, items.slice(1, 9))).ptx(), Not(HasSubstr(".v4.f32")));
}

auto accumulate(cube::SliceMut<int> sum, const cube::Slice<int>& items) {
  return [=](std::size_t) {
    for (const int item : items) sum[0] += item;
  };
}

TEST(Overlap, ArraysAreTakenToBeApartOnlyWhenTheyAre) {
  auto items = test::array_of<int>({1, 2, 3, 0});
  const auto apart = accumulate(items.slice_mut(3, 4), items.slice(0, 3));
  const auto within = accumulate(items.slice_mut(2, 3), items.slice(0, 3));
  for_each_unit(1, apart);
  for_each_unit(1, within);
  EXPECT_THAT(test::read(items), ElementsAre(1, 2, 12, 6));
  EXPECT_THAT(for_gpu(apart).cuda(), HasSubstr("i32* __restrict__"));
  EXPECT_THAT(for_gpu(within).cuda(), Not(HasSubstr("i32* __restrict__")));
  EXPECT_EQ(cube::Expansion::from_json(for_gpu(apart).json(), "sm_90").cuda(),
            for_gpu(apart).cuda());
}

TEST(Overlap, WhatUnitsShareAcrossABarrierIsReadAgain) {
  const auto items = test::zeros<int>(64).as_slice_mut();
  const auto seen = test::zeros<int>(64).as_slice_mut();
  for_each_unit(64, [=](std::size_t i) {
    const int before = items[63 - i];
    cube::sync_cube();
    items[i] = 1;
    cube::sync_cube();
    seen[i] = items[63 - i] - before;
  });
  EXPECT_THAT(test::read(seen), testing::Each(1));
}

/// Each power of two with its neighbours, of both signs, and seeded numbers of every size.
template <class T>
std::vector<T> awkward_numbers() {
  std::vector<T> numbers;
  std::mt19937_64 random(1);
  for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit) {
    const std::uint64_t power = std::uint64_t{1} << bit;
    for (const std::uint64_t size : {power - 1, power, power + 1, power + random() % power})
      numbers.insert(numbers.end(), {static_cast<T>(size), static_cast<T>(0 - size)});
  }
  return numbers;
}

template <class T>
void expect_native_division() {
  const auto results = test::zeros<T>(2 * awkward_numbers<T>().size()).as_slice_mut();
  for (const T divisor : awkward_numbers<T>()) {
    if (divisor == 0) continue;
    std::vector<T> dividends = awkward_numbers<T>();
    if (std::cmp_equal(divisor, -1))
      std::ranges::replace(dividends, std::numeric_limits<T>::min(), 0);
    const auto divide = [=, items = test::array_of(dividends)](std::size_t i) {
      results[2 * i] = items[i] / divisor;
      results[2 * i + 1] = items[i] % divisor;
    };
    for_each_unit(dividends.size(), divide);
    std::vector<T> expected;
    for (const T dividend : dividends)
      expected.insert(expected.end(), {dividend / divisor, dividend % divisor});
    ASSERT_EQ(test::read(results), expected) << "by " << divisor;
    if (divisor == 1) {
      EXPECT_EQ(
          test::count_usual(for_gpu(divide), "Div") + test::count_usual(for_gpu(divide), "Rem"), 0);
    }
  }
}

TEST(Divisors, OfInt) { expect_native_division<std::int32_t>(); }
TEST(Divisors, OfUnsigned) { expect_native_division<std::uint32_t>(); }
TEST(Divisors, OfLong) { expect_native_division<std::int64_t>(); }
TEST(Divisors, OfSize) { expect_native_division<std::uint64_t>(); }

TEST(HighProducts, TakeTheFactorThatAVariableHeldWhenItWasWidened) {
  const auto hash = [](std::uint32_t state, std::uint32_t rounds) {
    std::uint32_t total = 0;
    for (std::uint32_t round = 0; round < rounds; ++round) {
      const std::uint64_t product = std::uint64_t{state} * 0xd251'1f53U;
      state += total + 0x9e37'79b9U;
      total ^= static_cast<std::uint32_t>(product >> 32);
    }
    return total;
  };
  const auto results = test::zeros<std::uint32_t>(1).as_slice_mut();
  const auto work = [=, rounds = 5U](std::size_t i) { results[i] = hash(i + 12'345, rounds); };
  EXPECT_EQ(test::count_usual(for_gpu(work), "MulHigh"), 1);
  for_each_unit(1, work);
  EXPECT_THAT(test::read(results), ElementsAre(hash(12'345, 5)));
}

int page_size = 7;

TEST(Divisors, MayBeComputedFromArgumentsAndGlobals) {
  const auto results = test::zeros<int>(1).as_slice_mut();
  const auto divide_by = [=](int rows) {
    return
        [=](std::size_t i) { results[i] = static_cast<int>(i + 1000) / (rows * page_size - 14); };
  };
  for_each_unit(1, divide_by(3));
  EXPECT_THAT(test::read(results), ElementsAre(142));
  page_size = 2;
  for_each_unit(1, divide_by(3));
  EXPECT_THAT(test::read(results), ElementsAre(-125));
  EXPECT_THAT(test::error_from([&] { for_each_unit(1, divide_by(7)); }),
              HasSubstr("division by zero"));
}

}  // namespace
