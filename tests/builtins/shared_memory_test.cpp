// Shared memory, and the named barriers that hand it over.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::ElementsAre;

/// The first plane hands rows to the second, and the third stays out of it.
[[cube::kernel]] void hand_over(Array<unsigned>& out) {
  SharedMemory<unsigned> row(32);
  const NamedBarrier filled{1, 64}, emptied{2, 64};
  const unsigned lane = unit_pos_plane();
  for (unsigned i = 0; i < 3 && plane_pos() < 2; ++i) {
    if (plane_pos() == 0) {
      row[lane] = 100 * i + lane;
      filled.arrive();
      emptied.sync();
    } else {
      filled.sync();
      const unsigned mirrored = row[31 - lane];
      sync_plane();
      row[lane] = mirrored;
      sync_plane();
      out[32 * i + lane] = row[lane ^ 1];
      emptied.arrive();
    }
  }
}

TEST(NamedBarrier, JoinsOnlyThePlanesThatUseIt) {
  std::vector<unsigned> expected;
  for (unsigned i = 0; i < 96; ++i) expected.push_back(i / 32 * 100 + 31 - (i % 32 ^ 1));
  const auto out = test::zeros<unsigned>(96);
  test::launch_cube<hand_over>(96, out);
  EXPECT_EQ(test::read(out), expected);
}

/// Passes the units' positions, reversed, through the end of all the shared memory that there is.
template <class T>
T reverse_through_whole_memory(T x) {
  SharedMemory<T> all(device_properties().max_shared_bytes / sizeof(T));
  all[all.len() - 1 - unit_pos()] = x;
  sync_cube();
  x = all[all.len() - cube_dim() + unit_pos()];
  sync_cube();
  all.free();
  return x;
}

[[cube::kernel]] void reuse_shared(Array<double>& out) {
  out[unit_pos()] =
      reverse_through_whole_memory(0.5 * reverse_through_whole_memory(unit_pos()) + unit_pos());
}

TEST(SharedMemory, ReachesTheDevicesLimitAgainAfterFree) {
  const auto out = test::zeros<double>(4);
  test::launch_cube<reuse_shared>(4, out);
  EXPECT_THAT(test::read(out), ElementsAre(3, 2.5, 2, 1.5));
}

[[cube::kernel]] void misuse_shared([[cube::comptime]] int how, Array<int>& out) {
  const std::size_t too_many = cube::device_properties().is_host() ? 400'000 : 100'000;
  SharedMemory<int> first(how == 0 ? too_many : 8, AlignedTo(how == 1 ? 48 : 16));
  if (how == 2 && unit_pos() == 0) first.free();
  first.free();
  out[0] = first[0];
}
constexpr unsigned last_misuse = __LINE__ - 2;

TEST(SharedMemory, MisuseIsRefusedAtTheUsersLine) {
  const auto error = [](int how) {
    return test::error_from([&] { test::launch_cube<misuse_shared>(2, how, test::zeros<int>(1)); });
  };
  const std::string limit = std::to_string(test::client().properties().max_shared_bytes);
  const std::string asked = test::on_host() ? "1600000" : "400000";
  EXPECT_THAT(error(0),
              test::is_error_at(last_misuse - 3,
                                asked + " bytes of shared memory, and the device allows " + limit));
  EXPECT_THAT(error(1), test::is_error_at(last_misuse - 3, "a power of two up to 1024, not 48"));
  EXPECT_THAT(error(2), test::is_error_at(last_misuse - 2, "under a device condition"));
  EXPECT_THAT(error(3), test::is_error_at(last_misuse, "has been freed"));
}

}  // namespace
