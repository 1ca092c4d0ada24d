#include "support/device.hpp"

namespace {

using namespace cube;
using Position = std::array<std::size_t, 23>;

[[cube::kernel]] void record_positions(Array<Position>& positions) {
  positions[absolute_pos()] = {unit_pos(),     unit_pos_x(),     unit_pos_y(),     unit_pos_z(),
                               cube_dim(),     cube_dim_x(),     cube_dim_y(),     cube_dim_z(),
                               cube_pos(),     cube_pos_x(),     cube_pos_y(),     cube_pos_z(),
                               cube_count(),   cube_count_x(),   cube_count_y(),   cube_count_z(),
                               absolute_pos(), absolute_pos_x(), absolute_pos_y(), absolute_pos_z(),
                               plane_dim(),    plane_pos(),      unit_pos_plane()};
}

TEST(Topology, EveryBuiltInCountsWithXFastest) {
  const CubeCount count{2, 3, 2};
  const CubeDim dim{5, 4, 3};
  std::vector<Position> expected;
  for (std::size_t z = 0; z < 6; ++z) {
    for (std::size_t y = 0; y < 12; ++y) {
      for (std::size_t x = 0; x < 10; ++x) {
        const std::size_t unit = x % 5 + y % 4 * 5 + z % 3 * 20;
        const std::size_t cube = x / 5 + y / 4 * 2 + z / 3 * 6;
        expected.push_back({unit,      x % 5,    y % 4,           z % 3, 60,    5,  4,
                            3,         cube,     x / 5,           y / 4, z / 3, 12, 2,
                            3,         2,        expected.size(), x,     y,     z,  32,
                            unit / 32, unit % 32});
      }
    }
  }
  const auto positions = test::zeros<Position>(expected.size());
  launch<record_positions>(test::client(), count, dim, positions);
  EXPECT_EQ(test::read(positions), expected);
}

TEST(Topology, ABuiltInThrowsOnTheHost) {
  EXPECT_THAT(test::error_from([] { unit_pos(); }), testing::HasSubstr("only in a kernel"));
}

}  // namespace
