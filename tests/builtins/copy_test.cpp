// Asynchronous copies, the barriers that they complete, and clusters.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::ElementsAre;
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
    test::launch_cube<copy_rows>(
        32, test::array_of(test::counting<f16>(32 * width)).as_lines(width), out.as_lines(width));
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
  test::launch_cube<pipe_rows>(64, test::array_of(test::counting<int>(160)), out);
  EXPECT_EQ(test::read(out), expected);
}

using Origin = std::array<int, max_tensor_map_rank>;

template <class T>
BoxPosition position_in(const TensorMap<T>& map, const Origin& origin) {
  BoxPosition position;
  for (const unsigned axis : unroll(map.rank())) position.push_back(origin[axis]);
  return position;
}

/// Gives the box as it lies in shared memory.
template <class T>
[[cube::kernel]] void load_box(const TensorMap<T>& map, Origin origin, Array<T>& out) {
  SharedMemory<Barrier> barrier(1);
  SharedMemory<T> box(map.box_len(), AlignedTo{swizzle_period(map.swizzle())});
  if (unit_pos() == 0) {
    map.prefetch();
    barrier[0].init(1);
    barrier[0].expect(map.box_bytes());
    map.load(barrier[0], box.as_slice_mut(), position_in(map, origin));
    barrier[0].arrive();
  }
  sync_cube();
  barrier[0].wait(0);
  for (unsigned i = unit_pos(); i < box.len(); i += cube_dim()) out[i] = box[i];
}

template <class T>
[[cube::kernel]] void store_box(const TensorMap<T>& map, Origin origin, const Array<T>& in) {
  SharedMemory<T> box(map.box_len(), AlignedTo{swizzle_period(map.swizzle())});
  for (unsigned i = unit_pos(); i < box.len(); i += cube_dim()) box[i] = in[i];
  fence_async();
  sync_cube();
  if (unit_pos() != 0) return;
  map.store(box, position_in(map, origin));
  commit_stores();
  wait_stores();
}

struct BoxCase {
  Dims shape, strides, box;
  Origin origin;
  SwizzleMode swizzle = SwizzleMode::None;

  /// For each item of the box in shared memory, the tensor's item, or -1. Rows are `padded_to`
  /// items.
  [[nodiscard]] std::vector<std::ptrdiff_t> sources(unsigned size,
                                                    std::size_t padded_to = 1) const {
    std::size_t len = 1;
    for (const std::size_t side : box) len *= side;
    std::vector<std::ptrdiff_t> items(len);
    const std::size_t chunks = std::size_t{1} << static_cast<int>(swizzle);
    for (std::size_t i = 0; i < len; ++i) {
      std::ptrdiff_t item = 0;
      for (std::size_t axis = box.size(), rest = i; axis-- > 0 && item >= 0; rest /= box[axis]) {
        const std::size_t at = origin[axis] + rest % box[axis];
        const std::size_t unit = axis + 1 == box.size() ? padded_to : 1;
        item = at / unit * unit < shape[axis]
                   ? item + static_cast<std::ptrdiff_t>(at * strides[axis])
                   : -1;
      }
      // Chunk c of the r-th 128 bytes is stored at chunk c ^ r, in as many bits as the swizzle has.
      const std::size_t chunk = i * size / 16;
      items[((chunk ^ chunk / 8 % chunks) * 16 + i * size % 16) / size] = item;
    }
    return items;
  }
};

template <class T>
void expect_load(const BoxCase& c) {
  const std::vector<T> items = test::counting<T>(2048);
  std::vector<T> expected;
  for (const std::ptrdiff_t item : c.sources(sizeof(T)))
    expected.push_back(item < 0 ? T{0} : items[item]);
  const auto out = test::zeros<T>(expected.size());
  const TensorMap<T> map(Tensor<T>(test::array_of(items), c.shape, c.strides), c.box, c.swizzle);
  test::launch_cube<load_box<T>>(32, map, c.origin, out);
  EXPECT_EQ(test::read(out), expected) << "loading a box of " << c.box.to_string();
}

template <class T>
void expect_store(const BoxCase& c) {
  const auto sources = c.sources(sizeof(T), 16 / sizeof(T));
  const std::vector<T> box = test::counting<T>(sources.size());
  std::vector<T> expected(2048);
  for (std::size_t i = 0; i < box.size(); ++i) {
    if (sources[i] >= 0) expected[sources[i]] = box[i];
  }
  const Tensor<T> tensor(test::zeros<T>(2048), c.shape, c.strides);
  test::launch_cube<store_box<T>>(32, TensorMap<T>(tensor, c.box, c.swizzle), c.origin,
                                  test::array_of(box));
  EXPECT_EQ(test::read(tensor), expected) << "storing a box of " << c.box.to_string();
}

TEST(TensorMap, CopiesBoxesOfEveryRankAndSwizzleAcrossTheEdge) {
  SKIP_WITHOUT(TensorMaps);
  const std::vector<BoxCase> cases{
      {{104}, {1}, {48}, {64}},
      {{20, 75}, {96, 1}, {16, 64}, {7, 16}, SwizzleMode::B128},
      {{3, 10, 40}, {600, 48, 1}, {2, 8, 32}, {2, 3, 16}, SwizzleMode::B64},
      {{2, 3, 5, 24}, {24, 400, 48, 1}, {2, 2, 4, 16}, {0, 1, 2, 16}, SwizzleMode::B32},
      {{2, 1, 3, 4, 16}, {512, 7, 128, 24, 1}, {2, 1, 3, 2, 24}, {1, 0, 0, 3, 0}}};
  for (const BoxCase& c : cases) {
    expect_load<std::uint16_t>(c);
    expect_store<std::uint16_t>(c);
  }
}

TEST(TensorMap, LoadsAtNegativeCoordinatesAndBroadcasts) {
  SKIP_WITHOUT(TensorMaps);
  expect_load<std::uint8_t>({{5, 21}, {32, 1}, {4, 48}, {-2, -16}});
  expect_load<double>({{5, 7}, {0, 1}, {4, 6}, {2, 2}});
}

TEST(TensorMap, RoundsFloatsToTf32AsItLoads) {
  SKIP_WITHOUT(TensorMaps);
  const std::vector in{1 + 0x1p-12F, 1 + 0x3p-12F, 1 + 0x1p-11F, -1 - 0x3p-11F};
  const auto out = test::zeros<tf32>(4);
  test::launch_cube<load_box<tf32>>(
      32, TensorMap<tf32>(Tensor<float>(test::array_of(in), {4}), {4}), Origin{}, out);
  EXPECT_THAT(test::as_floats(test::read(out)), ElementsAre(1, 1 + 0x1p-10F, 1, -1 - 0x1p-9F));
}

TEST(TensorMap, RefusesWhatTheHardwareCannotDescribe) {
  auto items = test::zeros<float>(1024);
  const auto error = [&](const Dims& shape, const Dims& strides, const Dims& box,
                         SwizzleMode swizzle = SwizzleMode::None, std::size_t first = 0) {
    const Tensor<float> tensor(Array(items.slice_mut(first, 1024)), shape, strides);
    return test::error_from([&] { TensorMap<float>(tensor, box, swizzle); });
  };
  EXPECT_THAT(error({1, 1, 1, 1, 1, 4}, {4, 4, 4, 4, 4, 1}, {1, 1, 1, 1, 1, 4}),
              HasSubstr("from 1 to 5 axes"));
  EXPECT_THAT(error({4, 4}, {4, 1}, {4}), HasSubstr("as many axes"));
  EXPECT_THAT(error({0, 4}, {4, 1}, {1, 4}), HasSubstr("each extent"));
  EXPECT_THAT(error({4, 4}, {4, 1}, {257, 4}), HasSubstr("from 1 to 256"));
  EXPECT_THAT(error({4, 4}, {16, 2}, {4, 4}), HasSubstr("contiguous"));
  EXPECT_THAT(error({4, 4}, {5, 1}, {4, 4}), HasSubstr("stride of 20 bytes"));
  EXPECT_THAT(error({4, 4}, {4, 1}, {4, 3}), HasSubstr("rows have 12 bytes"));
  EXPECT_THAT(error({4, 4}, {4, 1}, {4, 4}, SwizzleMode::B64), HasSubstr("the swizzle needs 64"));
  EXPECT_THAT(error({4, 4}, {4, 1}, {4, 4}, SwizzleMode::None, 1),
              HasSubstr("start at a multiple of 16"));
}

TEST(TensorMap, ACoordinateThatWouldFaultIsAFailedCheck) {
  SKIP_WITHOUT(TensorMaps);
  const auto items = test::zeros<std::uint16_t>(64);
  const TensorMap<std::uint16_t> map(Tensor(items, {64}), {48});
  const auto error = [&](int x) {
    return test::error_from(
        [&] { test::launch_cube<store_box<std::uint16_t>>(32, map, Origin{x}, items); });
  };
  EXPECT_THAT(error(3), HasSubstr("last coordinate, 3, is no multiple of 16 bytes"));
  EXPECT_THAT(error(-8), HasSubstr("negative coordinate -8"));
}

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
  auto items = test::array_of(test::counting<int>(128));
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

[[cube::kernel]] void trade_registers(Array<unsigned>& out) {
  launch_bounds(2);
  if (unit_pos() < wgmma::group_units) {
    shrink_registers(24);
    out[unit_pos()] = 24;
  } else {
    grow_registers(232);
    out[unit_pos()] = 232;
  }
}

TEST(Registers, PassFromOneGroupToAnother) {
  SKIP_WITHOUT(RegisterHandover);
  const auto out = test::zeros<unsigned>(256);
  test::launch_cube<trade_registers>(256, out);
  std::vector<unsigned> expected(128, 24);
  expected.resize(256, 232);
  EXPECT_EQ(test::read(out), expected);
  EXPECT_THAT(inspect<trade_registers>("sm_90a", 1, 256, out).cuda(),
              HasSubstr("__launch_bounds__(256, 2)"));
}

}  // namespace
