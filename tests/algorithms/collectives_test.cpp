// Reductions, scans and sorts within a kernel.
#include "algorithms/support.hpp"

namespace {

using test::Affine;
using test::Then;

[[cube::kernel]] void combine_maps(const cube::Array<Affine>& in, cube::Array<Affine>& out) {
  const Affine own = in[cube::unit_pos()];
  // Twice, as a loop would.
  for (int round = 0; round < 2; ++round) {
    const std::array results{
        cube::plane_inclusive_scan(own, Then()), cube::plane_reduce(own, Then()),
        cube::cube_inclusive_scan(own, Then()), cube::cube_exclusive_scan(own, {3, 5}, Then()),
        cube::cube_reduce(own, Then())};
    for (const unsigned i : cube::unroll(5U)) out[cube::unit_pos() * 5 + i] = results[i];
  }
}

TEST(Collectives, KeepTheOrderOfTheUnits) {
  for (const std::size_t units : {96, 41}) {
    const auto maps = test::affines(units);
    const auto total = [&](std::size_t first, std::size_t end, Affine start = {1, 0}) {
      return std::accumulate(maps.data() + first, maps.data() + end, start, Then());
    };
    std::vector<Affine> expected;
    for (std::size_t i = 0; i < units; ++i) {
      const std::size_t plane = i / 32 * 32;
      expected.insert(expected.end(),
                      {total(plane, i + 1), total(plane, std::min(plane + 32, units)),
                       total(0, i + 1), total(0, i, {3, 5}), total(0, units)});
    }
    const auto out = test::zeros<Affine>(5 * units);
    test::launch_cube<combine_maps>(units, test::array_of(maps), out);
    EXPECT_EQ(test::read(out), expected) << units << " units";
  }
}

[[cube::kernel]] void sort_maps(cube::Array<Affine>& maps) {
  cube::LocalArray<Affine> own(4);
  const auto index = [](unsigned k) { return 4 * cube::unit_pos() + k; };
  for (const unsigned k : cube::unroll(4U)) {
    if (index(k) < maps.len()) own[k] = maps[index(k)];
  }
  cube::cube_sort(own, test::ByScale(), maps.len());
  for (const unsigned k : cube::unroll(4U)) {
    if (index(k) < maps.len()) maps[index(k)] = own[k];
  }
}

TEST(Collectives, SortAnyCountStably) {
  for (const std::size_t len : {0, 3, 130, 280}) {
    auto maps = test::affines(len);
    const auto items = test::array_of(maps);
    test::launch_cube<sort_maps>(70, items);
    std::ranges::stable_sort(maps, test::ByScale());
    EXPECT_EQ(test::read(items), maps) << len;
  }
}

}  // namespace
