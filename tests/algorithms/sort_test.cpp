// Sorts, top-k, gathers and searches, against the standard library's.
#include <cmath>
#include <cstring>

#include "algorithms/support.hpp"

namespace {

using cube::Along;
using test::Affine;
using test::array_of;
using test::ByScale;
using test::client;
using test::read;
using testing::ElementsAre;
using testing::HasSubstr;
using Indices = std::vector<std::size_t>;

template <class T, class Less>
Indices order_of(const std::vector<T>& keys, const Less& less) {
  Indices order = test::iota<std::size_t>(keys.size());
  std::ranges::stable_sort(order,
                           [&](std::size_t a, std::size_t b) { return less(keys[a], keys[b]); });
  return order;
}

/// Any bits, with many ties, zeros of both signs, infinities and NaNs.
template <class T>
std::vector<T> any_numbers(std::size_t len) {
  std::vector<T> numbers;
  for (const auto bits : test::drawn<std::uint64_t>(len, ~0ULL)) {
    T number;
    std::memcpy(static_cast<void*>(&number), &bits, sizeof(T));
    const std::array special{T(0),
                             T(-T(0)),
                             std::numeric_limits<T>::infinity(),
                             T(-std::numeric_limits<T>::infinity()),
                             std::numeric_limits<T>::quiet_NaN(),
                             std::numeric_limits<T>::lowest(),
                             std::numeric_limits<T>::max()};
    numbers.push_back(bits % 37 < special.size() ? special[bits % 37] : number);
  }
  return numbers;
}

constexpr auto nan_last = [](auto a, auto b) {
  return a < b || (std::isnan(static_cast<double>(b)) && !std::isnan(static_cast<double>(a)));
};

template <class T>
void expect_number_order(std::size_t len, cube::NumberOrder order) {
  const auto keys = any_numbers<T>(len);
  const auto less = [&](T a, T b) { return order.descends ? nan_last(b, a) : nan_last(a, b); };
  EXPECT_TRUE(read(cube::argsort(client(), array_of(keys), order)) == order_of(keys, less))
      << sizeof(T) << " bytes, " << len;
}

TEST(Sort, PutsNumbersInOrderWithEqualZerosAndNaNsAboveAll) {
  for (const std::size_t len : {300, 10'007}) {
    expect_number_order<float>(len, cube::ascending);
    expect_number_order<float>(len, cube::descending);
    expect_number_order<cube::bf16>(len, cube::descending);
    expect_number_order<cube::e4m3>(len, cube::ascending);
    expect_number_order<std::int8_t>(len, cube::descending);
  }
  expect_number_order<double>(5003, cube::ascending);
}

TEST(Sort, SortsKeysInPlace) {
  for (const std::size_t len : test::lengths) {
    auto keys = any_numbers<int>(len);
    auto bytes = test::drawn<std::uint8_t>(len, 256);
    const auto words = array_of(keys);
    const auto one_pass = array_of(bytes);
    cube::sort_into(client(), words, words);
    cube::sort_into(client(), one_pass, one_pass);
    std::ranges::sort(keys);
    std::ranges::sort(bytes);
    EXPECT_TRUE(read(words) == keys) << len;
    EXPECT_TRUE(read(one_pass) == bytes) << len;
  }
}

TEST(Sort, TakesALongPassInPortions) {
  using namespace cube::detail;
  constexpr std::size_t len = 37'000;
  auto keys = test::drawn<std::uint16_t>(len, 1 << 16);
  const auto sorted = test::zeros<std::uint16_t>(len);
  RadixPlan plan(len, 2, 0, client().properties(), 15'000);
  plan.count_words = 2;
  radix_sort<std::uint16_t, NoValue>(client(), plan, {ItemList(sorted), {}},
                                     {ItemList(array_of(keys)), {}},
                                     Ranking<std::uint16_t>::of<std::uint16_t>(false));
  std::ranges::sort(keys);
  EXPECT_TRUE(read(sorted) == keys);
}

TEST(Sort, KeepsEqualStructsInOrder) {
  for (const std::size_t len : test::lengths) {
    auto maps = test::affines(len);
    const auto items = array_of(maps);
    cube::sort_into(client(), items, items, ByScale());
    std::ranges::stable_sort(maps, ByScale());
    EXPECT_TRUE(read(items) == maps) << len;
  }
}

TEST(Sort, MovesValuesWithTheirKeys) {
  const auto keys = test::drawn<std::uint8_t>(12'345, 9);
  const auto maps = test::affines(keys.size());
  const auto [sorted, moved] = cube::sort_pairs(client(), array_of(keys), array_of(maps));
  std::vector<Affine> expected;
  for (const std::size_t i : order_of(keys, std::less())) expected.push_back(maps[i]);
  EXPECT_TRUE(read(moved) == expected);
  EXPECT_TRUE(std::ranges::is_sorted(read(sorted)));
}

TEST(Sort, RunsAlongAnyAxis) {
  const auto rank = [](std::vector<int>& row) {
    std::ranges::copy(order_of(row, std::less()), row.begin());
  };
  for (const auto& [outer, len, inner] :
       {std::array<std::size_t, 3>{2, 5000, 1}, {3, 1000, 1}, {50, 37, 3}, {9, 1, 2}}) {
    const auto keys = test::drawn<int>(outer * len * inner, 50);
    const auto indices = client().empty_tensor<int>({outer, len, inner});
    cube::argsort_into(client(), indices, test::shaped(keys, indices.shape()), cube::ascending, 1);
    EXPECT_TRUE(read(indices) == test::along_axis(keys, len, inner, rank)) << len;
  }
}

TEST(Sort, KeepsItemsInTheirSegments) {
  auto maps = test::affines(11'000);
  const auto offsets = test::offsets_in(maps.size());
  const auto sorted =
      cube::sort(client(), array_of(maps), ByScale(), Along::offsets(array_of(offsets)));
  for (std::size_t i = 1; i < offsets.size(); ++i)
    std::stable_sort(maps.begin() + offsets[i - 1], maps.begin() + offsets[i], ByScale());
  EXPECT_TRUE(read(sorted) == maps);
}

TEST(Sort, ReadsAndWritesViews) {
  constexpr std::size_t len = 10'000;
  const auto keys =
      cube::computed_view(len, [](std::size_t i) { return static_cast<int>(i * 7 % len) - 5; });
  const auto out = test::zeros<int>(len);
  cube::sort_into(client(), cube::ViewMut(out).map_writes([](int key) { return key + 5; }), keys);
  EXPECT_TRUE(read(out) == test::iota<int>(len));
}

TEST(Sort, SaysWhatIsWrongWithItsOperands) {
  const auto keys = test::counting(10);
  EXPECT_THAT(test::error_from([&] { cube::sort_into(client(), test::counting(9), keys); }),
              HasSubstr("the output has shape [9], and the result has shape [10]"));
  EXPECT_THAT(test::error_from([&] { (void)cube::sort(client(), keys, cube::ascending, 1); }),
              HasSubstr("has no axis 1"));
  EXPECT_THAT(test::error_from(
                  [&] { (void)cube::sort(client(), keys, cube::ascending, Along::flags(keys)); }),
              HasSubstr("as offsets"));
  EXPECT_THAT(test::error_from([&] { (void)cube::top_k(client(), keys, 11); }),
              HasSubstr("no top 11 of 10"));
}

TEST(Sort, LosesNoItemInSilenceToAComparatorThatIsNoOrder) {
  const auto keys = test::drawn<std::uint8_t>(500, 256);
  // As `<` is with NaN: this one is neither before nor after any.
  const auto unless_nan = [](std::uint8_t a, std::uint8_t b) {
    return a % 5 != 0 && b % 5 != 0 && a < b;
  };
  EXPECT_THAT(test::error_from([&] { (void)cube::sort(client(), array_of(keys), unless_nan); }),
              HasSubstr("strict weak order"));
}

TEST(TopK, IsTheStartOfAStableSort) {
  for (const auto& [rows, len, k] : {std::array<std::size_t, 3>{2, 8200, 50},
                                     {3, 5, 5},
                                     {1, 3000, 300},
                                     {2, 700, 600},
                                     {2, 9, 0}}) {
    auto keys = any_numbers<float>(rows * len);
    // The best of the first row all fall to a few units.
    for (std::size_t i = 0; i < len; ++i) keys[i] = static_cast<float>(i % 32 == 3 ? i / 64 : 0);
    Indices expected;
    for (std::size_t row = 0; row < rows; ++row) {
      const Indices order =
          order_of(std::vector(keys.data() + row * len, keys.data() + (row + 1) * len),
                   [](float a, float b) { return nan_last(b, a); });
      expected.insert(expected.end(), order.data(), order.data() + k);
    }
    const auto top = cube::top_k(client(), test::shaped(keys, {rows, len}), k);
    ASSERT_EQ(read(top.indices), expected) << len;
    const std::vector<float> items = read(top.items);
    for (std::size_t i = 0; i < items.size(); ++i)
      EXPECT_EQ(std::bit_cast<int>(items[i]), std::bit_cast<int>(keys[i / k * len + expected[i]]));
  }
}

TEST(Gather, PicksSlicesOrElements) {
  const auto matrix = test::shaped(test::iota<int>(6), {2, 3});
  EXPECT_THAT(read(cube::gather(client(), matrix, array_of<int>({1, 1, 0}))),
              ElementsAre(3, 4, 5, 3, 4, 5, 0, 1, 2));
  EXPECT_THAT(read(cube::gather(client(), matrix, array_of<int>({2, 0}), -1)),
              ElementsAre(2, 0, 5, 3));
  EXPECT_THAT(read(cube::gather(client(), matrix, test::shaped<int>({2, 1}, {2, 1}), 1)),
              ElementsAre(2, 4));
  EXPECT_THAT(test::error_from([&] { (void)cube::gather(client(), matrix, array_of<int>({2})); }),
              HasSubstr("index 2 is out of range for length 2"));
  cube::scatter_into(client(), matrix, test::shaped<int>({-1, -2}, {2, 1}),
                     test::shaped<int>({2, 0}, {2, 1}), 1);
  EXPECT_THAT(read(matrix), ElementsAre(0, 1, -1, -2, 4, 5));
}

TEST(Gather, MovesSlicesOfWholeLines) {
  const auto matrix = test::shaped(test::iota<int>(24), {3, 8});
  const auto picked = cube::gather(client(), matrix, array_of<int>({2, 0}));
  EXPECT_THAT(read(picked), ElementsAre(16, 17, 18, 19, 20, 21, 22, 23, 0, 1, 2, 3, 4, 5, 6, 7));
  cube::scatter_into(client(), matrix.slice(1, 1, 5), picked.slice(1, 0, 4), array_of<int>({0, 1}));
  EXPECT_THAT(read(matrix), ElementsAre(0, 16, 17, 18, 19, 5, 6, 7, 8, 0, 1, 2, 3, 13, 14, 15, 16,
                                        17, 18, 19, 20, 21, 22, 23));
}

TEST(Search, AgreesWithTheStandardLibrary) {
  for (const std::size_t len : {0, 1, 500}) {
    auto sorted = test::drawn<float>(len, 200);
    std::ranges::sort(sorted);
    const auto wanted = test::iota<float>(210, -5);
    Indices lower, upper;
    for (const float one : wanted) {
      lower.push_back(std::ranges::lower_bound(sorted, one) - sorted.begin());
      upper.push_back(std::ranges::upper_bound(sorted, one) - sorted.begin());
    }
    EXPECT_EQ(read(cube::lower_bound(client(), array_of(sorted), array_of(wanted))), lower);
    EXPECT_EQ(read(cube::upper_bound(client(), array_of(sorted), array_of(wanted))), upper);
  }
}

}  // namespace
