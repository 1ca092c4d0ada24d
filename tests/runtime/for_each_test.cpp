#include <cassert>
#include <limits>

#include <set>
#include <utility>

#include "support/device.hpp"

namespace {

using cube::for_each;
using test::client, test::error_from, test::read, test::zeros;
using testing::Each, testing::ElementsAre, testing::HasSubstr;

TEST(ForEach, ArraysAreWrittenThroughEachKindOfCapture) {
  const auto x = test::counting(3, 1);
  auto y = zeros<int>(3);
  const int a = 10;
  for_each(client(), 3, [&](std::size_t i) { y[i] += a * x[i]; });
  for_each(client(), y.len(), [=](int i) mutable { y[i] += x[i]; });
  for_each(client(), 3U, [x, out = y.as_slice_mut()](auto i) { out[i] += 100 * x[i]; });
  cube::for_each_unchecked(client(), 2, [&](const auto& i) { y[i] += 1000; });
  EXPECT_THAT(read(y), ElementsAre(1111, 1222, 333));
}

TEST(ForEach, EachCallHasItsOwnCopyOfTheFunction) {
  auto out = zeros<int>(1000);
  for_each(client(), 1000, [out, calls = 0](int i) mutable { out[i] = ++calls; });
  EXPECT_THAT(read(out), Each(1));
}

TEST(ForEach, EveryIndexIsVisitedOnce) {
  for (const int n : {1, 255, 256, 257, 5000}) {
    auto out = zeros<int>(n);
    for_each(client(), n, [&](int i) { cube::atomic_add(out[i], i + 1); });
    EXPECT_EQ(read(out), test::iota<int>(n, 1));
  }
}

TEST(ForEach, EveryPairOfIndicesIsVisitedOnce) {
  for (const auto [rows, columns] :
       {std::pair{1, 1}, {16, 64}, {31, 95}, {3000, 3}, {3, 3000}, {700, 1}, {9, 33}}) {
    auto out = zeros<int>(rows * columns);
    for_each(client(), {rows, columns}, [out, width = columns](int r, int c) mutable {
      assert(c < width);
      cube::atomic_add(out[r * width + c], r * width + c + 1);
    });
    EXPECT_EQ(read(out), test::iota<int>(out.len(), 1)) << rows << " by " << columns;
  }
}

TEST(ForEach, EveryTripleOfIndicesIsVisitedOnce) {
  using Shape = std::array<std::size_t, 3>;
  for (const Shape shape : {Shape{3, 15, 63}, {7, 5, 3}, {900, 1, 2}, {1, 1, 300}, {2, 300, 1}}) {
    auto out = zeros<int>(shape[0] * shape[1] * shape[2]);
    for_each(client(), {shape[0], shape[1], shape[2]}, [&](auto i, int j, auto k) {
      assert(std::cmp_less(j, shape[1]) && k < shape[2]);
      const std::size_t at = (i * shape[1] + j) * shape[2] + k;
      cube::atomic_add(out[at], static_cast<int>(at) + 1);
    });
    EXPECT_EQ(read(out), test::iota<int>(out.len(), 1)) << testing::PrintToString(shape);
  }
}

TEST(ForEach, AnExtentOfZeroDoesNothing) {
  const auto fails = [](auto...) { assert(false); };
  for_each(client(), 0, fails);
  for_each(client(), {std::size_t{1} << 60, 0}, fails);
  cube::for_each_unchecked(client(), {0, 4, 4}, fails);
  client().sync();
}

TEST(ForEach, ANegativeExtentIsRefused) {
  EXPECT_THAT(error_from([] { for_each(client(), {0, -3}, [](auto, auto) {}); }),
              HasSubstr("the extent -3, which is negative"));
}

TEST(ForEach, AnExtentThatTheIndexCannotHoldIsRefused) {
  EXPECT_THAT(
      error_from([] { for_each(client(), 1U << 31, [](int) noexcept {}); }),
      HasSubstr("extent 2147483648, and the function's index holds no more than 2147483647"));
  EXPECT_THAT(error_from([] { for_each(client(), {300, 300}, [](auto, std::uint8_t) {}); }),
              HasSubstr("no more than 255"));
}

TEST(ForEach, AStrayAccessNamesItsLine) {
  auto out = zeros<int>(4);
  const auto stray = [&](int i) { out[i] = 1; };
  const unsigned line = __LINE__ - 1;
  EXPECT_THAT(error_from([&] { for_each(client(), 5, stray); }), test::is_error_at(line, "4"));
}

TEST(ForEach, IndicesGoBeyond32Bits) {
  SKIP_WITHOUT_GPU();
  auto totals = zeros<std::uint64_t>(2);
  constexpr std::size_t step = 1'000'003;
  const auto count = [&](std::size_t i) {
    if (i % step != 0) return;
    cube::atomic_add(totals[0], std::uint64_t{1});
    cube::atomic_add(totals[1], i / step);
  };
  constexpr std::size_t steps = 6000;
  for_each(client(), steps * step, count);
  for_each(client(), {steps / 3 * step, 3}, [&](auto r, auto c) { count(r * 3 + c); });
  for_each(client(), {step, 24, steps / 24},
           [&](auto i, auto j, auto k) { count((i * 24 + j) * (steps / 24) + k); });
  EXPECT_THAT(read(totals), ElementsAre(3 * steps, 3 * steps * (steps - 1) / 2));
}

/// The launches of a call that is too large for the CPU device to run.
std::vector<cube::detail::BoxLaunch> launches_for(std::vector<cube::detail::IndexCount> extents) {
  const std::vector most(extents.size(), std::numeric_limits<std::size_t>::max());
  std::vector<cube::detail::BoxLaunch> launches;
  cube::detail::split_into_boxes(extents, most, client().properties(),
                                 [&](const auto& launch) { launches.push_back(launch); });
  return launches;
}

TEST(ForEach, LargeShapesAreCoveredByLaunchesThatFitTheGridAndWasteLittle) {
  using Shape = std::array<std::size_t, 3>;
  for (const Shape shape : {Shape{1, 1, 5'000'000'001},
                            {1, 2'000'000'000, 3},
                            {1, 9'000'000, 64},
                            {100'000, 8, 32},
                            {3000, 3001, 3002},
                            {5, 3, 1'500'000'000}}) {
    std::size_t covered = 0;
    std::size_t units = 0;
    for (const auto& launch : launches_for({shape[0], shape[1], shape[2]})) {
      const auto& [i, j, k] = launch.axes;
      ASSERT_EQ((i.first * shape[1] + j.first) * shape[2] + k.first, covered);
      covered += std::size_t{i.extent} * j.extent * k.extent;
      units += launch.count.x * launch.count.y * launch.count.z * launch.dim.x * launch.dim.y;
      EXPECT_LE(std::max(launch.count.y, launch.count.z), 65'535);
      const std::size_t last = launch.items - 1;
      EXPECT_EQ(last * k.multiplier >> k.shift, last / k.extent);
    }
    EXPECT_EQ(covered, shape[0] * shape[1] * shape[2]);
    EXPECT_LE(units, covered + covered / 7);
  }
}

TEST(ForEach, AllShapesShareTwoSizesOfCube) {
  std::set<std::pair<std::size_t, std::size_t>> dims;
  for (int rows = 1; rows < 100; ++rows) {
    for (int columns = 1; columns < 100; ++columns) {
      const cube::CubeDim dim = launches_for({rows, columns}).at(0).dim;
      dims.emplace(dim.x, dim.y);
    }
  }
  EXPECT_EQ(dims.size(), 2);
}

TEST(ForEach, AChangeToACapturedReferenceIsRefusedAndNotLost) {
  int sum = 0;
  std::array<int, 4> seen{};
  const auto add = [&](int i) { sum += i; };
  const unsigned line = __LINE__ - 1;
  EXPECT_THAT(test::error_from([&] { cube::for_each(test::client(), 4, add); }),
              test::is_error_at(line, "the change would be lost"));
  EXPECT_THAT(
      test::error_from([&] { cube::for_each(test::client(), 4, [&](int i) { seen[i] = 1; }); }),
      testing::HasSubstr("the change would be lost"));
}

TEST(ForEach, ACaptureThatCannotBePassedIsNamedAtTheCall) {
  const std::vector<int> on_host(4);
  const auto read = [&](int i) { (void)on_host[i]; };
  const unsigned line = __LINE__ + 1;
  const auto call = [&] { cube::for_each(test::client(), 4, read); };
  EXPECT_THAT(test::error_from(call), test::is_error_at(line, "is a host container"));
}

}  // namespace
