// The host device gives the same results however many units it runs in step.
#include <array>

#include "runtime/support.hpp"

namespace {

using cube::Array;
using cube::Client;

class Lanes : public testing::TestWithParam<unsigned> {
 protected:
  static constexpr unsigned cubes = 3;

  /// Expects `function(numbers, i)` in each unit to give what it gives natively.
  template <class Function>
  void expect_native(const Function& function, cube::CubeDim dim = 45) {
    const std::size_t len = cubes * dim.x * dim.y * dim.z;
    std::vector<unsigned> numbers(2 * len);
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = (i * 2'654'435'761U >> 9) % 97;
    std::vector<unsigned> expected(len);
    for (unsigned i = 0; i < len; ++i) expected[i] = function(numbers, i);
    const auto results = client.empty<unsigned>(len);
    cube::launch<apply<Function>>(client, cubes, dim, function, client.create(numbers), results);
    EXPECT_EQ(client.read(results), expected);
  }

  const test::Setting lanes{"CUBE_HOST_LANES", std::to_string(GetParam())};
  const Client client = test::on_gpu() ? test::client() : Client::open("host");

 private:
  void SetUp() override { SKIP_HOST_TEST_ON_GPU(); }

  template <class Function>
  [[cube::kernel]] static void apply(const Function& function, const Array<unsigned>& numbers,
                                     Array<unsigned>& results) {
    const unsigned i = cube::cube_pos() * cube::cube_dim() + cube::unit_pos();
    results[i] = function(numbers, i);
  }
};

INSTANTIATE_TEST_SUITE_P(Host, Lanes, testing::Values(1, 4, 16, 32));

TEST_P(Lanes, KeepWhatEachHadWhenItLeftALoop) {
  expect_native([](const auto& numbers, unsigned i) {
    unsigned total = 0;
    for (unsigned round = 0; round < numbers[0] + 3; ++round) {
      unsigned k = 0;
      while (numbers[k] != numbers[i] + round && k < 80) ++k;
      if (k % 3 == 0) continue;
      if (k == 41) return round;
      total = total * 31 + k;
    }
    return total;
  });
}

TEST_P(Lanes, CountOnlyTheBranchesThatEachTakes) {
  expect_native([](const auto& numbers, unsigned i) {
    unsigned taken = 0;
    unsigned total = 0;
    for (unsigned k = 0; k < numbers[1]; ++k) {
      if (numbers[k] < numbers[i]) total += numbers[++taken];
    }
    return total;
  });
}

TEST_P(Lanes, FindTheirItemsWhereNeighboursStopBeingSideBySide) {
  const auto function = [](const auto& numbers, unsigned i) {
    const unsigned before = i == 0 ? 0 : numbers[i - 1];
    const std::uint8_t wrapped = i + 250;
    return before + numbers[wrapped % 64] * 100 + numbers[i % (numbers[2] + 20)] * 10'000 +
           numbers[std::min(i + 5, 70U)] * 1'000'000 + numbers[i / (numbers[3] + 1)];
  };
  expect_native(function);
  expect_native(function, {16, 3});
  expect_native(function, {5, 3, 4});
}

TEST_P(Lanes, HaveLocalArraysOfTheirOwn) {
  expect_native([](const auto& numbers, unsigned i) {
    struct Mixed {
      std::uint8_t small;
      unsigned large;
    };
    std::array<unsigned, 8> words{};
    std::array<Mixed, 8> mixed{};
    for (unsigned k = 0; k < numbers[1]; ++k) {
      if (numbers[i + 1] > k) words[k % 8] += numbers[i];
      mixed[numbers[i] % 8] = {std::uint8_t(k), words[(numbers[i] + k) % 8]};
    }
    return words[i % 8] + mixed[i % 8].small + mixed[numbers[i] % 8].large;
  });
}

unsigned branching(unsigned n) { return n < 2 ? n : branching(n / 2) * 3 + branching(n / 3); }

TEST_P(Lanes, RecurseToTheirOwnDepths) {
  expect_native([](const auto& numbers, unsigned i) { return branching(numbers[i]); });
}

[[gnu::noinline]] void halve(cube::SharedMemory<unsigned>& sums, unsigned count) {
  cube::sync_cube();
  if (count == 1) return;
  const unsigned kept = (count + 1) / 2;
  if (cube::unit_pos() + kept < count) sums[cube::unit_pos()] += sums[cube::unit_pos() + kept];
  halve(sums, kept);
}

[[cube::kernel]] void sum_by_recursion(Array<unsigned>& totals, unsigned count) {
  cube::SharedMemory<unsigned> sums(cube::cube_dim());
  sums[cube::unit_pos()] = cube::absolute_pos();
  halve(sums, count);
  totals[cube::absolute_pos()] = sums[0] - cube::cube_pos() * count * count;
}

TEST_P(Lanes, MeetAtBarriersWithinCalls) {
  const auto totals = client.empty<unsigned>(cubes * 70);
  cube::launch<sum_by_recursion>(client, cubes, 70, totals, 70);
  EXPECT_THAT(client.read(totals), testing::Each(69 * 70 / 2));
}

}  // namespace
