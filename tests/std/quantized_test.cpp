// Views that scale narrow numbers as they read them.
#include "std/support.hpp"

namespace {

using cube::Coords2d;
using cube::Line;
using cube::View;
using test::error_from;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;

[[cube::kernel]] void read_lines(const View<Line<float>>& source, cube::Array<Line<float>>& lines) {
  lines[cube::unit_pos()] = source.read_masked(cube::unit_pos(), 99);
}

/// All the lines, and one past the end.
std::vector<float> lines_of(const View<Line<float>>& view) {
  const std::size_t lines = view.shape() + 1;
  const auto items = zeros<float>(lines * view.vector_size()).as_lines(view.vector_size());
  test::launch_cube<read_lines>(lines, view, items);
  return read(items);
}

TEST(QuantizedViews, ScaleBytesByBlock) {
  const cube::Tensor<std::int8_t> values(
      test::array_of<std::int8_t>({1, -2, 3, 4, 5, 6, 127, -128}), {2, 4});
  const cube::Tensor<float> scales(test::array_of<float>({1, 10, 0.5, 2}), {2, 2});
  const auto matrix = cube::quantized_view<float>(values.as_lines(2), scales, Coords2d{1, 2});
  EXPECT_EQ(matrix.shape(), (Coords2d{2, 4}));
  const View by_lines =
      matrix.view(cube::ChainLayout(test::Flattened{{2, 4}}, cube::PermutedLayout({4}, {2})));
  EXPECT_THAT(lines_of(by_lines), ElementsAre(1, -2, 30, 40, 2.5, 3, 254, -256, 99, 99));

  EXPECT_THAT(
      error_from([&] { cube::quantized_view<float>(values.as_lines(2), scales, Coords2d{1, 0}); }),
      HasSubstr("an axis of 1 blocks has 2 scales"));
  EXPECT_THAT(
      error_from([&] { cube::quantized_view<float>(values.as_lines(4), scales, Coords2d{1, 2}); }),
      HasSubstr("lines of 4 values do not divide a block of 2"));
}

TEST(QuantizedViews, UnpackTheLowBitsFirst) {
  const auto values = test::array_of<cube::Int4x2>(
      {cube::Int4x2{0x21}, cube::Int4x2{0x8f}, cube::pack_int4(7, -3)});
  const auto scales = test::array_of<cube::f16>({cube::f16(2), cube::f16(0.5)});
  EXPECT_THAT(lines_of(cube::quantized_view<float>(values, scales, cube::Coords1d{4})),
              ElementsAre(2, 4, -2, -16, 3.5, -1.5, 99, 99));
}

TEST(QuantizedViews, ScaleFp8ByTensor) {
  const auto values = test::array_of<cube::e4m3>({cube::e4m3(1.5), cube::e4m3(-448)}).as_lines(2);
  EXPECT_THAT(lines_of(cube::quantized_view<float>(values, 0.5F)), ElementsAre(0.75, -224, 99, 99));
  EXPECT_THAT(lines_of(cube::quantized_view<float>(values, test::array_of<float>({2}))),
              ElementsAre(3, -896, 99, 99));
}

}  // namespace
