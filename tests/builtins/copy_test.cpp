// Asynchronous copies, and the barriers that they complete.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::HasSubstr;

/// Reverses three rows of lines: one whole, one with its second half absent, and one cut short.
[[cube::kernel]] void copy_rows(const Array<Line<f16>>& in, Array<Line<f16>>& out) {
  SharedMemory<Line<f16>> shared(96, in.line_width());
  const unsigned i = unit_pos();
  copy_async(shared[i], in[i]);
  commit_copies();
  copy_async_or_zero(shared[32 + i], in[2 * i], i < 16);
  copy_async_partial(shared[64 + i], in[i], i % 10);
  commit_copies();
  wait_copies(1);
  sync_cube();
  out[i] = shared[31 - i];
  wait_copies();
  sync_cube();
  out[32 + i] = shared[63 - i];
  out[64 + i] = shared[95 - i];
}

TEST(CopyAsync, MovesAndZeroesLinesOfEverySize) {
  for (const unsigned width : {2, 4, 8}) {
    std::vector<float> expected;
    for (unsigned at = 0; at < 96 * width; ++at) {
      const unsigned row = at / width / 32, i = 31 - at / width % 32, lane = at % width;
      const bool present = std::array{true, i < 16, lane < i % 10}[row];
      expected.push_back(present ? static_cast<float>((row == 1 ? 2 * i : i) * width + lane + 1)
                                 : 0);
    }
    const auto out = test::zeros<f16>(expected.size());
    test::launch_cube<copy_rows>(32, test::counting<f16>(32 * width, 1).as_lines(width),
                                 out.as_lines(width));
    EXPECT_EQ(test::as_floats(test::read(out)), expected) << "width " << width;
  }
  const auto narrow = test::zeros<f16>(96).as_lines(1);
  EXPECT_THAT(test::error_from([&] { test::launch_cube<copy_rows>(32, narrow, narrow); }),
              HasSubstr("4, 8 or 16 bytes, not 2"));
}

/// The first plane copies rows into one buffer, and the second reverses them.
[[cube::kernel]] void pipe_rows(const Array<int>& in, Array<int>& out) {
  SharedMemory<int> row(32);
  SharedMemory<Barrier> barriers(2);
  Barrier& full = barriers[0];
  Barrier& empty = barriers[1];
  if (unit_pos() < 2) barriers[unit_pos()].init(32);
  sync_cube();
  const unsigned lane = unit_pos_plane();
  for (unsigned i = 0; i < in.len() / 32; ++i) {
    if (plane_pos() == 0) {
      empty.wait(i + 1);
      copy_async(row[lane], in[32 * i + lane]);
      full.arrive_after_copies();
    } else {
      while (!full.has_ended(i)) {
      }
      out[32 * i + lane] = row[31 - lane];
      empty.arrive();
    }
  }
}

TEST(Barrier, PassesCopiesOnPhaseByPhase) {
  std::vector<int> expected;
  for (int i = 0; i < 160; ++i) expected.push_back((i ^ 31) + 1);
  const auto out = test::zeros<int>(160);
  test::launch_cube<pipe_rows>(64, test::counting<int>(160, 1), out);
  EXPECT_EQ(test::read(out), expected);
}

}  // namespace
