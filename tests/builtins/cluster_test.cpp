// Clusters: multicast, and the shared memory of other cubes.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::HasSubstr;

struct Source {
  virtual ~Source() = default;
  Source() = default;
  Source(const Source&) = default;
  [[nodiscard]] virtual const TensorMap<int>& map(bool second) const = 0;
};

struct TwoMaps final : Source {
  TwoMaps(const TensorMap<int>& a, const TensorMap<int>& b) : maps{a, b} {}
  [[nodiscard]] const TensorMap<int>& map(bool second) const override {
    return second ? maps[1] : maps[0];
  }

  std::array<TensorMap<int>, 2> maps;
};

/// Each of a cluster's two cubes loads from a map of its own, and both get both boxes.
[[cube::kernel]] void share_boxes(const Box<Source>& source, Array<int>& out) {
  use_clusters(2);
  SharedMemory<int> boxes(64);
  SharedMemory<Barrier> full(1);
  if (unit_pos() == 0) full[0].init(1);
  sync_cluster();
  if (unit_pos() == 0) {
    const unsigned own = cube_pos_cluster();
    full[0].expect_and_arrive(256);
    source->map(own == 1).load_multicast(full[0], boxes.slice_mut(32 * own, 64),
                                         {cube_pos_x() / 2 * 32}, 0b11);
  }
  full[0].wait(0);
  out[absolute_pos()] = boxes[unit_pos()];
  sync_cluster();
}

TEST(Cluster, SharesBoxesByMulticastFromMapsInABox) {
  SKIP_WITHOUT(Clusters);
  auto items = test::counting<int>(128, 1);
  const auto half = [&](std::size_t first) {
    return TensorMap<int>(Tensor(Array(items.slice_mut(first, first + 64)), {64}), {32});
  };
  std::vector<int> expected;
  for (int i = 0; i < 256; ++i) expected.push_back(i / 32 % 2 * 64 + i / 128 * 32 + i % 32 + 1);
  const auto out = test::zeros<int>(256);
  const Box<Source> source = TwoMaps(half(0), half(64));
  launch<share_boxes>(test::client(), 4, 64, source, out);
  EXPECT_EQ(test::read(out), expected);
  EXPECT_THAT(inspect<share_boxes>("sm_90a", 4, 64, source, out).cuda(),
              testing::Not(HasSubstr("tensor_load(")))
      << "a multicast must not overload the plain loads";
  EXPECT_THAT(test::error_from([&] { launch<share_boxes>(test::client(), 3, 64, source, out); }),
              HasSubstr("3x1x1 cubes, which do not divide into clusters of 2x1x1"));
}

using Heard = std::array<unsigned, 4>;

/// Reads the next cube's memory, adds into the first's, and signals the next.
[[cube::kernel]] void visit_neighbours(Array<Heard>& out) {
  use_clusters(2, 2);
  SharedMemory<Line<unsigned>> own(1, 4);
  SharedMemory<unsigned> total(1);
  SharedMemory<Barrier> signal(1);
  own[0] = static_cast<unsigned>(cube_pos());
  total[0] = 0;
  signal[0].init(2);
  cluster_arrive();
  const unsigned next = (cube_pos_cluster() + 1) % cluster_dim();
  cluster_wait();
  const Line<unsigned> neighbour = slice_in_cube(own.as_slice_mut(), next)[0];
  atomic_add(in_cube(total[0], 0), neighbour[3]);
  signal[0].arrive_in(next);
  in_cube(signal[0], next).expect_and_arrive(0);
  signal[0].wait(0);
  sync_cluster();
  out[cube_pos()] = {cluster_dim(), cube_pos_cluster(), neighbour[0], total[0]};
}

TEST(Cluster, ReachesTheSharedMemoryOfItsCubes) {
  SKIP_WITHOUT(Clusters);
  const auto out = test::zeros<Heard>(8);
  launch<visit_neighbours>(test::client(), CubeCount{4, 2}, 1, out);
  // The clusters are the cubes 0, 1, 4, 5 and the cubes 2, 3, 6, 7.
  const std::vector<Heard> expected{{4, 0, 1, 10}, {4, 1, 4, 0}, {4, 0, 3, 18}, {4, 1, 6, 0},
                                    {4, 2, 5, 0},  {4, 3, 0, 0}, {4, 2, 7, 0},  {4, 3, 2, 0}};
  EXPECT_EQ(test::read(out), expected);
}

}  // namespace
