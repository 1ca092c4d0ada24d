// Tensor maps, against a model of where each item of a box lies.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::ElementsAre;
using testing::HasSubstr;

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
  const std::vector<T> items = test::iota<T>(2048, 1);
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
  const std::vector<T> box = test::iota<T>(sources.size(), 1);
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

[[cube::kernel]] void add_box(const TensorMap<float>& map) {
  SharedMemory<float> box(map.box_len(), AlignedTo{128});
  box[unit_pos()] = 0.25F * static_cast<float>(unit_pos());
  fence_async_shared();
  sync_cube();
  if (unit_pos() != 0) return;
  map.add(box, {1, 0});
  commit_stores();
  wait_stores_read();
}

TEST(TensorMap, AddsFloatsFromManyCubes) {
  SKIP_WITHOUT(TensorMaps);
  const Tensor<float> sums(test::counting<float>(8), {2, 4});
  launch<add_box>(test::client(), 3, 8, TensorMap<float>(sums, {2, 4}));
  EXPECT_THAT(test::read(sums), testing::ElementsAre(0, 1, 2, 3, 4, 5.75, 7.5, 9.25));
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

}  // namespace
