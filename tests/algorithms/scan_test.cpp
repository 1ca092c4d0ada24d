// Scans, selections and histograms, against the standard library's.
#include <climits>
#include <cmath>

#include "algorithms/support.hpp"

namespace {

using cube::Along;
using test::Affine;
using test::array_of;
using test::client;
using test::read;
using test::Then;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Scan, AgreesWithTheStandardLibrary) {
  for (const std::size_t len : test::lengths) {
    const auto numbers = test::drawn<int>(len, 1000);
    std::vector<int> expected(len);
    std::inclusive_scan(numbers.begin(), numbers.end(), expected.begin());
    EXPECT_EQ(read(cube::inclusive_scan(client(), array_of(numbers))), expected) << len;
    const auto items = array_of(numbers);
    cube::exclusive_scan_into(client(), items, items, 7);
    std::exclusive_scan(numbers.begin(), numbers.end(), expected.begin(), 7);
    EXPECT_EQ(read(items), expected) << len;
  }
}

TEST(Scan, KeepsTheOrderOfOperandsThroughManyGroupsOfCubes) {
  const auto maps = test::affines(test::on_checker() ? 140'000 : 5'000'000);
  std::vector<Affine> expected(maps.size());
  std::exclusive_scan(maps.begin(), maps.end(), expected.begin(), Affine{3, 5}, Then());
  EXPECT_TRUE(read(cube::exclusive_scan(client(), array_of(maps), {3, 5}, Then())) == expected);
}

TEST(Scan, GivesFloatsTheSameBitsWhicheverCubesAreDoneFirst) {
  auto numbers = test::drawn<float>(test::on_checker() ? 400'000 : 10'000'000, 1 << 20);
  for (float& number : numbers) number = number / 3 - 170'000;
  const auto run = [&](const char* seed) {
    setenv("CUBE_CPU_SEED", seed, 1);
    const cube::Client own = test::on_checker() ? cube::Client::open("cpu") : client();
    unsetenv("CUBE_CPU_SEED");
    return own.read(cube::inclusive_scan(own, own.create(numbers)));
  };
  const std::vector<float> first = run("0");
  EXPECT_TRUE(run("2") == first);
  const double total = std::accumulate(numbers.begin(), numbers.end(), 0.0);
  EXPECT_NEAR(first.back(), total, 1e-5 * total);
}

TEST(Scan, RunsAlongAnyAxis) {
  const auto sums = [](std::vector<int>& row) {
    std::exclusive_scan(row.begin(), row.end(), row.begin(), 1);
  };
  for (const auto& [outer, len, inner] :
       {std::array<std::size_t, 3>{3, 5000, 1}, {5, 7, 3}, {2, 19, 1030}, {0, 4, 2}}) {
    const auto numbers = test::drawn<int>(outer * len * inner, 1000);
    const auto scanned = cube::exclusive_scan(client(), test::shaped(numbers, {outer, len, inner}),
                                              1, std::plus<>(), 1);
    EXPECT_EQ(read(scanned), test::along_axis(numbers, len, inner, sums)) << len;
  }
}

TEST(Scan, RestartsAtOffsetsFlagsOrNewKeys) {
  constexpr std::size_t len = 9001;
  const auto maps = test::affines(len);
  const auto offsets = test::offsets_in(len);
  std::vector<Affine> expected(len);
  std::vector<std::uint8_t> flags(len + 1);
  std::vector<int> keys(len);
  for (std::size_t i = 1; i < offsets.size(); ++i) {
    std::exclusive_scan(maps.begin() + offsets[i - 1], maps.begin() + offsets[i],
                        expected.begin() + offsets[i - 1], Affine{3, 5}, Then());
    flags[offsets[i]] = 1;
    std::fill(keys.begin() + offsets[i - 1], keys.begin() + offsets[i], static_cast<int>(i));
  }
  flags.pop_back();
  for (const Along& along : {Along::offsets(array_of(offsets)), Along::flags(array_of(flags)),
                             Along::keys(array_of(keys))})
    EXPECT_TRUE(read(cube::exclusive_scan(client(), array_of(maps), {3, 5}, Then(), along)) ==
                expected);
}

TEST(Scan, ReadsAndWritesViewsInTheOutputsType) {
  const auto ones =
      cube::computed_view(cube::Coords2d{300, 2}, [](cube::Coords2d) { return std::uint8_t{200}; });
  const auto out = test::zeros<int>(2);
  const auto last_row = cube::computed_sink<int>(
      cube::Coords2d{300, 2}, [last = out.as_slice_mut_unsafe()](cube::Coords2d at, int total) {
        if (at[0] == 299) last[at[1]] = total + static_cast<int>(at[1]);
      });
  cube::inclusive_scan_into(client(), last_row, ones, std::plus<>(), 0);
  EXPECT_THAT(read(out), ElementsAre(60'000, 60'001));
}

TEST(Scan, RefusesOffsetsThatFallAndResultsOverItsKeys) {
  const auto items = test::counting(6);
  const auto error_along = [&](const Along& along) {
    return test::error_from(
        [&] { cube::exclusive_scan_into(client(), items, items, 0, std::plus<>(), along); });
  };
  for (const std::vector<int>& offsets : {std::vector{4, 2}, {0, 7}, {0, -1}})
    EXPECT_THAT(error_along(Along::offsets(array_of(offsets))),
                HasSubstr("offset 1 is below the one before it, or outside the 6"));
  EXPECT_THAT(error_along(Along::keys(items)),
              HasSubstr("cannot go over the offsets, flags or keys"));
}

TEST(ReduceByKey, TotalsEachRunInOrder) {
  for (const std::size_t len : test::lengths) {
    auto keys = test::drawn<int>(len, len / 5 + 1);
    std::sort(keys.begin() + static_cast<int>(len / 10), keys.end());
    std::fill(keys.begin() + static_cast<int>(len / 2), keys.end() - static_cast<int>(len / 4), -1);
    const auto maps = test::affines(len);
    std::vector<int> firsts;
    std::vector<Affine> totals;
    for (std::size_t i = 0; i < len; ++i) {
      if (i == 0 || keys[i] != keys[i - 1]) {
        firsts.push_back(keys[i]);
        totals.push_back({1, 0});
      }
      totals.back() = Then()(totals.back(), maps[i]);
    }
    const auto runs = cube::reduce_by_key(client(), array_of(keys), array_of(maps), Then());
    EXPECT_EQ(test::counted(runs.keys, runs.count), firsts) << len;
    EXPECT_EQ(test::counted(runs.totals, runs.count), totals) << len;
  }
}

constexpr auto is_small = [](const Affine& map) { return map.shift < 100; };

TEST(Select, AgreesWithTheStandardLibrary) {
  for (const std::size_t len : test::lengths) {
    auto maps = test::affines(len);
    const auto items = array_of(maps);
    const auto kept = cube::select(client(), items, is_small),
               parted = cube::partition(client(), items, is_small);
    const auto rest = std::ranges::stable_partition(maps, is_small).begin();
    EXPECT_EQ(test::counted(kept.items, kept.count), std::vector(maps.begin(), rest)) << len;
    EXPECT_EQ(read(parted.items), maps) << len;
    EXPECT_EQ(read(parted.count), read(kept.count));

    auto numbers = test::drawn<short>(len, 2);
    const auto firsts = cube::unique(client(), array_of(numbers));
    numbers.erase(std::ranges::unique(numbers).begin(), numbers.end());
    EXPECT_EQ(test::counted(firsts.items, firsts.count), numbers) << len;
  }
}

TEST(Select, ReplaysInAGraphOnNewItems) {
  const auto items = test::zeros<Affine>(10'000), out = test::zeros<Affine>(10'000);
  const auto count = test::zeros<std::size_t>(1);
  const auto graph =
      client().capture([&] { cube::select_into(client(), out, count, items, is_small); });
  client().replay(graph);
  EXPECT_THAT(read(count), ElementsAre(10'000));
  auto maps = test::affines(10'000);
  client().write(items, maps);
  client().replay(graph);
  std::erase_if(maps, std::not_fn(is_small));
  EXPECT_EQ(test::counted(out, count), maps);
}

TEST(Select, SaysWhatIsWrongWithItsOutput) {
  const auto items = test::zeros<Affine>(100);
  const auto count = test::zeros<std::size_t>(1);
  const auto error_into = [&](const cube::Array<Affine>& out) {
    return test::error_from([&] { cube::select_into(client(), out, count, items, is_small); });
  };
  EXPECT_THAT(error_into(test::zeros<Affine>(99)), HasSubstr("more items are kept than the 99"));
  EXPECT_THAT(error_into(items), HasSubstr("cannot write its results over its input"));
}

TEST(Histogram, CountsInSharedOrGlobalMemory) {
  for (const auto& [len, bins] :
       {std::pair<std::size_t, std::size_t>{0, 3}, {20'011, 100}, {5000, 300'000}}) {
    auto numbers = test::drawn<int>(len, bins + 20);
    std::vector<std::size_t> expected(bins);
    for (int& number : numbers) {
      number -= 10;
      if (number >= 0 && std::cmp_less(number, bins)) ++expected[number];
    }
    EXPECT_TRUE(read(cube::histogram(client(), array_of(numbers), bins)) == expected) << bins;
  }
}

TEST(Histogram, HasEvenBinsThatLeaveOutTheHighEnd) {
  const auto floats =
      array_of<float>({-1, -1.5F, 0, 0.49F, 0.5F, std::nextafter(1.0F, 0.0F), 1, NAN});
  const auto counts = test::zeros<short>(4);
  cube::histogram_into(client(), counts, floats, cube::EvenBins(-1.0F, 1.0F, 4));
  EXPECT_THAT(read(counts), ElementsAre(1, 0, 2, 2));
  const cube::EvenBins quarters(0, 4, 4);
  EXPECT_THAT((std::array{quarters(-0.5F), quarters(1.5F), quarters(0x1'0000'0001), quarters(3U)}),
              ElementsAre(-1, 1, -1, 3));
  const cube::EvenBins<int> thirds(INT_MIN, INT_MAX, 3);
  EXPECT_THAT((std::array{thirds(INT_MIN), thirds(-715'827'884), thirds(-715'827'883),
                          thirds(INT_MAX - 1), thirds(INT_MAX)}),
              ElementsAre(0, 0, 1, 2, -1));
}

}  // namespace
