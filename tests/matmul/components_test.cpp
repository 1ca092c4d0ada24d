// The parts that kernels are built from, and kernels in which one has been replaced.
#include <cube/matmul/levels.hpp>
#include <numeric>

#include "support/device.hpp"

namespace {

using namespace cube::matmul;
using cube::Array;
using cube::Line;
using test::error_from;
using test::launch_cube;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;
using Numbers = std::vector<unsigned>;

[[cube::kernel]] void schedule(Array<unsigned>& out, unsigned a, unsigned b,
                               [[cube::comptime]] PartitionSchedulerScheme scheme) {
  const PartitionScheduler scheduler(a, b, {2, 3, 2}, scheme);
  for (const unsigned i : cube::unroll(2U)) out[i] = scheduler.map_m(i);
  for (const unsigned i : cube::unroll(3U)) out[2 + i] = scheduler.map_n(i);
  for (const unsigned i : cube::unroll(2U)) out[5 + i] = scheduler.map_k(i);
}

/// Two tiles along m, three along n, and two along k.
Numbers visited(unsigned a, unsigned b, PartitionSchedulerScheme scheme) {
  const auto out = zeros<unsigned>(7);
  launch_cube<schedule>(1, out, a, b, scheme);
  return read(out);
}

TEST(PartitionScheduler, NaiveGoesFromFirstToLast) {
  constexpr auto naive = PartitionSchedulerScheme::Naive;
  EXPECT_THAT(visited(0, 1, naive), ElementsAre(0, 1, 3, 4, 5, 0, 1));
  EXPECT_THAT(visited(1, 2, naive), ElementsAre(2, 3, 6, 7, 8, 0, 1));
  EXPECT_THAT(visited(2, 1, naive), ElementsAre(4, 5, 3, 4, 5, 0, 1));
  EXPECT_THAT(visited(5, 3, naive), ElementsAre(10, 11, 9, 10, 11, 0, 1));
}

TEST(PartitionScheduler, OffsetRotatesTheSameTiles) {
  constexpr auto offset = PartitionSchedulerScheme::Offset;
  EXPECT_THAT(visited(0, 1, offset), ElementsAre(0, 1, 3, 4, 5, 1, 0));
  EXPECT_THAT(visited(1, 2, offset), ElementsAre(3, 2, 6, 7, 8, 1, 0));
  EXPECT_THAT(visited(2, 1, offset), ElementsAre(4, 5, 4, 5, 3, 1, 0));
  EXPECT_THAT(visited(5, 3, offset), ElementsAre(11, 10, 11, 9, 10, 0, 1));
}

using ByRows = ContiguousTiling<MatrixOrder::RowMajor>;
using ByColumns = ContiguousTiling<MatrixOrder::ColumnMajor>;
using Stage = StridedStage<float, StridedTiling>;

/// Two buffers of 2×2 tiles of 8×16, with 128 lines each.
StageMemoryConfig config_with(MatrixOrder order = MatrixOrder::RowMajor,
                              cube::Swizzle swizzle = {}) {
  return {8, 16, 2, 2, 2, 4, order, swizzle};
}

/// Each line holds its own index. `out` gets line (`i`, `j`) of each tile, and then the stride.
template <class Tiling>
[[cube::kernel]] void find_lines(Array<float>& out, unsigned buffer, unsigned i, unsigned j,
                                 [[cube::comptime]] const StageMemoryConfig& config) {
  const StridedStage<float, Tiling> stage(StageIdent::Lhs, config);
  const auto all = stage.smem().as_slice_mut_unsafe();
  for (unsigned line = 0; line < all.len(); ++line) all[line] = static_cast<float>(line);
  for (unsigned tile = 0; tile < 4; ++tile) {
    out[tile] = stage.with_buffer_index(buffer).get_tile({tile / 2, tile % 2}).get_line(i, j)[3];
  }
  out[4] = stage.get_tile({0, 0}).stride();
}

template <class Tiling>
std::vector<float> lines_at(const StageMemoryConfig& config, unsigned buffer = 0, unsigned i = 0,
                            unsigned j = 0) {
  const auto out = zeros<float>(5);
  launch_cube<find_lines<Tiling>>(1, out, buffer, i, j, config);
  return read(out);
}

TEST(StridedStage, PlacesTilesAsItsTilingSays) {
  const StageMemoryConfig by_columns = config_with(MatrixOrder::ColumnMajor);
  EXPECT_THAT(lines_at<ByRows>(config_with()), ElementsAre(0, 32, 64, 96, 4));
  EXPECT_THAT(lines_at<ByColumns>(by_columns), ElementsAre(0, 64, 32, 96, 2));
  EXPECT_THAT(lines_at<StridedTiling>(config_with()), ElementsAre(0, 4, 64, 68, 8));
  EXPECT_THAT(lines_at<StridedTiling>(by_columns), ElementsAre(0, 64, 2, 66, 4));
}

TEST(StridedStage, FindsALineOfAnyBuffer) {
  EXPECT_THAT(lines_at<ByRows>(config_with(), 1, 2, 3), ElementsAre(139, 171, 203, 235, 4));
  EXPECT_THAT(lines_at<StridedTiling>(config_with(), 1, 2, 3), ElementsAre(147, 151, 211, 215, 8));
}

TEST(StridedTile, SwizzlesTheWholeOffset) {
  const StageMemoryConfig config = config_with(MatrixOrder::RowMajor, cube::Swizzle::bytes128());
  // Lines 18, 22, 82 and 86; then 10, 42, 74 and 106.
  EXPECT_THAT(lines_at<StridedTiling>(config, 0, 2, 2), ElementsAre(16, 20, 80, 84, 8));
  EXPECT_THAT(lines_at<ByRows>(config, 0, 2, 2), ElementsAre(11, 47, 75, 111, 4));
}

TEST(StridedStage, RefusesLinesThatDoNotDivideATile) {
  StageMemoryConfig config = config_with(MatrixOrder::ColumnMajor);
  config.line_width = 16;
  EXPECT_THAT(error_from([&] { lines_at<ByRows>(config); }),
              HasSubstr("lines of width 16 do not divide a tile's contiguous extent of 8"));
}

[[cube::kernel]] void clear(Array<float>& out, bool all,
                            [[cube::comptime]] const StageMemoryConfig& config) {
  const auto stage = Stage::new_aligned(StageIdent::Acc, 256, config);
  const unsigned unit = cube::unit_pos();
  for (const unsigned buffer : cube::unroll(3U)) {
    if (unit < 2) stage.with_buffer_index(buffer).get_tile_mut({0, unit}).get_line(0, 0) = 7.0F;
  }
  cube::sync_cube();
  if (all) {
    stage.clear_all();
  } else {
    stage.clear_stage(StageBuffer::B);
  }
  cube::sync_cube();
  if (unit < 6) out[unit] = stage.with_buffer_index(unit / 2).as_slice(2)[unit % 2 * 2][1];
  if (unit == 6)
    out[6] = stage.with_buffer_index(1).as_slice(4).begin() - stage.as_slice(4).begin();
}

TEST(StridedStage, AlignsEachBufferAndClearsOneOrAll) {
  const StageMemoryConfig config{1, 4, 1, 2, 3, 4};
  const auto out = zeros<float>(7);
  launch_cube<clear>(64, out, false, config);
  EXPECT_THAT(read(out), ElementsAre(7, 7, 0, 0, 7, 7, 16));
  launch_cube<clear>(64, out, true, config);
  EXPECT_THAT(read(out), ElementsAre(0, 0, 0, 0, 0, 0, 16));
}

[[cube::kernel]] void adopt(Array<float>& out, [[cube::comptime]] unsigned lines,
                            [[cube::comptime]] unsigned alignment, [[cube::comptime]] bool frees,
                            [[cube::comptime]] const StageMemoryConfig& config) {
  const cube::SharedMemory<Line<float>> memory(lines, 4, cube::AlignedTo{alignment});
  const auto stage = Stage::new_with_smem(memory, StageIdent::Out, config);
  stage.with_buffer_index(1).as_slice_mut(1)[5] = 3.0F;
  if (frees) stage.free();
  out[0] = memory[129][1];
}

TEST(StridedStage, AdoptsMemoryThatFitsUntilItIsFreed) {
  const StageMemoryConfig config = config_with(MatrixOrder::RowMajor, cube::Swizzle::bytes128());
  const auto out = zeros<float>(1);
  const auto adopting = [&](unsigned lines, unsigned alignment, bool frees) {
    return error_from([&] { launch_cube<adopt>(1, out, lines, alignment, frees, config); });
  };
  EXPECT_EQ(adopting(256, 1024, false), "no error");
  EXPECT_THAT(read(out), ElementsAre(3));
  EXPECT_THAT(adopting(255, 1024, false),
              HasSubstr("needs 256 lines, and the shared memory has 255"));
  EXPECT_THAT(adopting(256, 512, false), HasSubstr("aligned to 1024 bytes"));
  EXPECT_THAT(adopting(256, 1024, true), HasSubstr("freed"));
}

[[cube::kernel]] void reach(unsigned buffer, unsigned column,
                            [[cube::comptime]] const StageMemoryConfig& config) {
  const Stage stage(StageIdent::Out, config);
  stage.with_buffer_index(buffer).get_tile_mut({0, column}).get_line(0, 0) = 1.0F;
}

TEST(StridedStage, ChecksTheIndicesOfBuffersAndTiles) {
  const auto reaching = [](unsigned buffer, unsigned column) {
    return error_from(
        [&] { launch_cube<reach>(1, buffer, column, config_with(MatrixOrder::RowMajor, {})); });
  };
  EXPECT_EQ(reaching(1, 1), "no error");
  EXPECT_THAT(reaching(1U << 25, 0), HasSubstr("index 33554432 is out of range"));
  EXPECT_THAT(reaching(0, 2), HasSubstr("index 2 is out of range for length 2"));
}

/// One unit loads boxes of 32 numbers, and another notes the first of each.
[[cube::kernel]] void pass_round(const cube::TensorMap<unsigned>& from, Array<unsigned>& firsts,
                                 [[cube::comptime]] const Blueprint& blueprint) {
  cube::SharedMemory<unsigned> boxes(std::size_t{32} * blueprint.stages, cube::AlignedTo{128});
  BufferRing ring(blueprint);
  for (unsigned i = 0; i < firsts.len(); ++i, ring.advance()) {
    const std::size_t start = std::size_t{32} * ring.buffer();
    if (cube::unit_pos() == 32) {
      from.load(ring.acquire(128), boxes.slice_mut(start, start + 32), {32 * i});
    } else if (cube::unit_pos() == 0) {
      ring.wait_until_full();
      firsts[i] = boxes[start];
      ring.release(ring.buffer(), 0);
    }
  }
}

TEST(BufferRing, PassesItsBuffersRoundInOrder) {
  const cube::Client hopper = cube::Client::open("cpu:sm_90");
  Numbers numbers(256);
  std::iota(numbers.begin(), numbers.end(), 0);
  const cube::TensorMap<unsigned> from(cube::Tensor(hopper.create(numbers), {256}), {32});
  const auto firsts = hopper.zeros<unsigned>(8);
  cube::launch<pass_round>(hopper, 1, 64, from, firsts, Blueprint{.stages = 3});
  EXPECT_THAT(hopper.read(firsts), ElementsAre(0, 32, 64, 96, 128, 160, 192, 224));
}

/// Adds up |a - b| and not a × b.
struct DistanceTile : RegisterTile {
  using RegisterTile::RegisterTile;

  static void execute(const Fragment& lhs, const Fragment& rhs, Accumulator& sums) {
    for (const std::size_t k : cube::unroll(lhs.len())) {
      for (const std::size_t i : cube::unroll(sums.len())) {
        sums[i] += fabs(rhs[k] - lhs[k][i]);
      }
    }
  }
};

TEST(Levels, TakeAUsersOwnTile) {
  using Distances = StridingBatch<PipelinedGlobal<PartitionedStage<DistanceTile>>>;
  const cube::Tensor<float> a(test::array_of<float>({1, 2, 3, 4, 5, 6}), {2, 3});
  const cube::Tensor<float> b(test::array_of<float>({1, 2, 3, 0, 9, 0}), {2, 3});
  const auto out = test::client().empty_tensor<float>({2, 2});
  launch_with<Distances>(test::client(), a, transposed(b), out, {.family = Family::Registers});
  EXPECT_THAT(read(out), ElementsAre(0, 11, 9, 14));
  EXPECT_THAT(
      error_from([&] { launch_with<Distances>(test::client(), a, transposed(b), out, {}); }),
      HasSubstr("name a family or a plan"));
}

}  // namespace
