// Views of memory, of computations and of tensor maps.
#include "std/support.hpp"

namespace {

using cube::Coords2d;
using cube::Line;
using cube::View;
using cube::ViewMut;
using test::counting;
using test::error_from;
using test::for_each_unit;
using test::is_error_at;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

[[cube::kernel]] void copy_checked(const View<int>& source, const ViewMut<int>& target) {
  target.write_checked(cube::absolute_pos(), source.read_checked(cube::absolute_pos()));
}

/// The first `count` positions, with zero for those out of bounds.
std::vector<int> items_of(const View<int>& view, std::size_t count) {
  const auto items = counting(count, -100);
  test::launch_cube<copy_checked>(count + 1, view, items);
  return read(items);
}

constexpr unsigned line_of_move = __LINE__ + 2;
[[cube::kernel]] void move_item(const ViewMut<int, Coords2d>& view, Coords2d from, Coords2d to) {
  view.write(to, view.read(from));
}

TEST(Views, ReadAndWriteThroughEveryLevel) {
  const auto memory = counting(6);
  const ViewMut matrix(memory, test::RowMajor{2, 3});
  test::launch_cube<move_item>(1, matrix.view_mut(test::Transposed{{2, 3}}), Coords2d{2, 1},
                               Coords2d{1, 0});
  EXPECT_THAT(read(memory), ElementsAre(0, 5, 2, 3, 4, 5));
}

TEST(Views, ReportAPositionOutsideASliceAndLeaveItsNeighbours) {
  const auto memory = counting(9, 1);
  const auto corner = ViewMut(memory, test::RowMajor{3, 3}).slice_mut({0, 0}, {2, 2});
  EXPECT_THAT(
      error_from([&] { test::launch_cube<move_item>(1, corner, Coords2d{}, Coords2d{0, 2}); }),
      is_error_at(line_of_move, "index 2 is out of range for length 2"));
  EXPECT_THAT(
      error_from([&] { test::launch_cube<move_item>(1, corner, Coords2d{2, 0}, Coords2d{}); }),
      is_error_at(line_of_move, "index 2 is out of range for length 2"));
  EXPECT_THAT(read(memory), ElementsAre(0, 2, 3, 4, 5, 6, 7, 8, 9));
}

TEST(Views, ReportWhatALayoutOrTheMemoryRejects) {
  const auto lower =
      ViewMut(counting(3), test::RowMajor{2, 2}).view_mut(test::LowerTriangle{{2, 2}});
  EXPECT_THAT(
      error_from([&] { test::launch_cube<move_item>(1, lower, Coords2d{0, 1}, Coords2d{}); }),
      is_error_at(line_of_move, "a layout of this view rejects the position"));
  EXPECT_THAT(
      error_from([&] { test::launch_cube<move_item>(1, lower, Coords2d{}, Coords2d{1, 1}); }),
      is_error_at(line_of_move, "index 3 is out of range for length 3"));
}

TEST(Views, ClampSlices) {
  const View ten(counting(10));
  EXPECT_EQ(ten.slice(8, 5).shape(), 2);
  EXPECT_EQ(ten.slice(12, 3).shape(), 0);
  EXPECT_EQ(ten.slice_unchecked(8, 5).shape(), 2);
  EXPECT_THAT(items_of(ten.slice(8, 5), 4), ElementsAre(8, 9, 0, 0));
  EXPECT_THAT(items_of(ten.slice(12, 3), 4), ElementsAre(0, 0, 0, 0));
  EXPECT_THAT(items_of(ten.slice(2, 5).slice(1, 2), 4), ElementsAre(3, 4, 0, 0));
}

TEST(Views, NeverCheckAnUncheckedSlice) {
  const auto memory = counting(6);
  EXPECT_THAT(items_of(View(memory).slice_unchecked(1, 2), 4), ElementsAre(1, 2, 3, 4));
  test::launch_cube<copy_checked>(3, counting(3, 7), ViewMut(memory).slice_mut_unchecked(2, 1));
  EXPECT_THAT(read(memory), ElementsAre(0, 1, 7, 8, 9, 5));
}

TEST(Views, TouchNoMemoryWhenEmpty) {
  const View empty(test::client().empty<int>(0), test::RowMajor{3, 0});
  EXPECT_THAT(items_of(empty.view(test::Flattened{{3, 0}}), 4), ElementsAre(0, 0, 0, 0));
}

TEST(Views, ReadATensorByItsStrides) {
  const cube::Tensor<int> transposed(counting(6), {3, 2}, {1, 3});
  EXPECT_THAT(items_of(transposed, 7), ElementsAre(0, 3, 1, 4, 2, 5, 0));
  const auto out = zeros<int>(18);
  for_each_unit(6, [transposed, seen = ViewMut(out)](std::size_t i) {
    seen.write(i, View<int>(transposed).read(i));
    seen.write(6 + i, View<int, Coords2d>(transposed).read({i / 2, i % 2}));
    seen.write(12 + i, View<int, cube::CoordsDyn>(transposed).read({i / 2, i % 2}));
  });
  EXPECT_THAT(read(out), ElementsAre(0, 3, 1, 4, 2, 5, 0, 3, 1, 4, 2, 5, 0, 3, 1, 4, 2, 5));
}

TEST(Views, MaskAHaloOfSignedCoordinates) {
  const View<int, cube::Coords2i> image(cube::Tensor<int>(counting(4, 1), {2, 2}));
  const auto out = zeros<int>(9);
  for_each_unit(9, [image, seen = ViewMut(out)](std::size_t i) {
    seen.write(i, image.slice({-1, -1}, {3, 3}).read_masked({i / 3, i % 3}, 9));
  });
  EXPECT_THAT(read(out), ElementsAre(9, 9, 9, 9, 1, 2, 9, 3, 4));
}

TEST(Views, GiveASliceOfNegativeSizeNoItems) {
  const View<int, cube::Coords2i> image(cube::Tensor<int>(counting(9), {3, 3}));
  EXPECT_EQ(Coords2d(image.slice({0, 0}, {9, -2}).shape()), Coords2d(3, 0));
}

TEST(Views, RefuseToSplitALine) {
  const auto lines = cube::Tensor<int>(counting(16), {2, 8}).as_lines(4);
  const auto right = View<Line<int>, Coords2d>(lines).slice({0, 4}, {2, 4});
  EXPECT_THAT(read(cube::cast<int>(test::client(), right)),
              ElementsAre(4, 5, 6, 7, 12, 13, 14, 15));
  EXPECT_THAT(test::error_from([&] { (void)right.slice({0, 2}, {1, 2}); }),
              HasSubstr("lines of width 4 cannot start at column 2"));
  EXPECT_THAT(test::error_from([&] { (void)View(counting(16), cube::PlainLayout(16, 4)); }),
              HasSubstr("lines of width 4 does not fit items of width 1"));
  EXPECT_EQ(View(lines).shape(), 4);
}

TEST(Views, AreBuiltInAKernelOverSharedMemory) {
  const auto out = zeros<int>(7);
  for_each_unit(6, [seen = ViewMut(out)](std::size_t i) {
    const cube::SharedMemory<int> shared(8);
    const ViewMut tile(shared, test::RowMajor{2, 4});
    const auto copy = tile.slice_mut({0, 1}, {2, 9});
    copy.write_checked({i / 3, i % 3}, static_cast<int>(i));
    cube::sync_cube();
    const View<int, Coords2d> turned = copy.as_read().view(test::Transposed{copy.shape()});
    seen.write(i, turned.read_unchecked({i / 2, i % 2}));
    if (i == 0) seen.write(6, copy.is_in_bounds({1, 2}) + 2 * copy.is_in_bounds({1, 3}));
  });
  EXPECT_THAT(read(out), ElementsAre(0, 3, 1, 4, 2, 5, 1));
}

TEST(Views, AreChosenByADeviceValue) {
  const auto out = zeros<int>(4);
  for_each_unit(4, [a = View(counting(4)), b = View(counting(9, 10)).slice(5, 4),
                    seen = ViewMut(out)](std::size_t i) {
    const View<int> chosen = i % 2 == 0 ? a : b;
    seen.write(i, chosen.read(i));
  });
  EXPECT_THAT(read(out), ElementsAre(0, 16, 2, 18));
}

TEST(Views, GiveWholeLinesOutOfBounds) {
  const auto out = counting(12, -50);
  const View lines(counting(2, 1).as_lines(2));
  EXPECT_EQ(lines.vector_size(), 2);
  for_each_unit(2, [lines, seen = ViewMut(out.as_lines(2))](std::size_t i) {
    seen.write(i, lines.read_checked(i));
    seen.write(2 + i, lines.read_masked(i, 7));
    seen.write(4 + i, static_cast<int>(lines.slice(0, 0).read_checked(i).width()));
  });
  EXPECT_THAT(read(out), ElementsAre(1, 2, 0, 0, 1, 2, 7, 7, 2, 2, 2, 2));
}

TEST(Views, GiveTheirMemoryWithItsGaps) {
  const auto memory = counting(12);
  const ViewMut matrix(memory, test::RowMajor{3, 4});
  EXPECT_THAT(read(matrix.slice({1, 1}, {2, 2}).as_linear_slice()), ElementsAre(5, 6, 7, 8, 9, 10));
  for_each_unit(1, [matrix](std::size_t) {
    const auto span = matrix.slice_mut({1, 1}, {2, 2}).as_linear_slice_mut();
    span[0] = static_cast<int>(100 + span.len());
    span[1] = static_cast<int>(100 + matrix.slice({1, 4}, {2, 2}).as_linear_slice().len());
  });
  EXPECT_THAT(read(memory.slice(4, 8)), ElementsAre(4, 106, 100, 7));
}

TEST(Views, ComputeWhatTheyReadAndWrite) {
  const auto table = cube::computed_view(
      Coords2d{2, 3}, [](Coords2d pos) { return static_cast<float>(10 * pos[0] + pos[1]); });
  const auto doubled = table.map([](float x) { return static_cast<int>(2 * x) + 1; });
  const View flat = doubled.view(test::Flattened{{2, 3}});
  EXPECT_THAT(items_of(flat, 7), ElementsAre(1, 3, 5, 21, 23, 25, 0));

  const auto out = zeros<int>(4);
  const auto reversing = cube::computed_sink<int>(
      cube::Coords1d{3}, [target = ViewMut(out)](std::size_t i, int x) { target.write(3 - i, x); });
  test::launch_cube<copy_checked>(8, flat, reversing.map_writes([](int x) { return -x; }));
  EXPECT_THAT(read(out), ElementsAre(0, -5, -3, -1));
  EXPECT_THAT(error_from([&] { items_of(reversing, 1); }), HasSubstr("can only be written"));
}

[[cube::kernel]] void copy_trusting(const View<int>& source, const ViewMut<int>& target) {
  target.write_unchecked(cube::unit_pos(), source.read_unchecked(cube::unit_pos()));
}

TEST(Views, MakeNoCheckOnAGpuWhenAskedNotTo) {
  const auto out = zeros<int>(3);
  const View source = View(counting(4), test::RowMajor{2, 2}).view(test::Flattened{{2, 2}});
  EXPECT_THAT(cube::inspect<copy_trusting>("sm_90a", 1, 4, source, out).cuda(),
              Not(HasSubstr("failures")));
  EXPECT_THAT(cube::inspect<move_item>("sm_90a", 1, 1, {out, test::RowMajor{}}, {}, {}).cuda(),
              HasSubstr("failures"));
  test::launch_cube<copy_trusting>(3, source, out);
  EXPECT_THAT(read(out), ElementsAre(0, 1, 2));
  if (!test::on_checker()) return;
  EXPECT_THAT(error_from([&] { test::launch_cube<copy_trusting>(4, source, out); }),
              HasSubstr("index 3 is out of range for length 3"));
}

/// Loads a box of 2×4 from one view and stores it to another.
[[cube::kernel]] void move_box(const View<int, Coords2d>& source,
                               const ViewMut<int, Coords2d>& target, Coords2d from, Coords2d to) {
  cube::SharedMemory<Line<int>> box(2, 4, cube::AlignedTo{128});
  cube::SharedMemory<cube::Barrier> full(1);
  full[0].init(1);
  cube::sync_cube();
  full[0].expect_and_arrive(8 * sizeof(int));
  source.tensor_map_load(full[0], box.as_slice_mut(), from);
  full[0].wait(0);
  target.tensor_map_store(box, to);
  cube::commit_stores();
  cube::wait_stores();
}

/// One matrix of a batch.
struct Matrix {
  std::size_t batch;

  [[nodiscard]] static Coords2d shape() { return {3, 4}; }
  [[nodiscard]] cube::Coords3d to_source_pos(Coords2d pos) const { return {batch, pos[0], pos[1]}; }
};

TEST(TensorMapViews, CopyTheBoxThatTheLayoutsLeadTo) {
  SKIP_WITHOUT(TensorMaps);
  const auto out = counting(24, 100);
  const cube::TensorMap<int> batch(cube::Tensor<int>(counting(24), {2, 3, 4}), {1, 2, 4});
  const ViewMut<int, Coords2d> target =
      cube::TensorMap<int>(cube::Tensor<int>(out, {3, 8}), {2, 4});
  EXPECT_EQ(target.shape(), (Coords2d{3, 8}));
  test::launch_cube<move_box>(1, View(batch, Matrix{1}), target.slice_mut({1, 4}, {2, 4}),
                              Coords2d{2, 0}, Coords2d{});
  EXPECT_THAT(read(out.slice(11, 24)),
              ElementsAre(111, 20, 21, 22, 23, 116, 117, 118, 119, 0, 0, 0, 0));

  const ViewMut memory(out, test::RowMajor{3, 8});
  EXPECT_THAT(
      error_from([&] { test::launch_cube<move_box>(1, memory, target, Coords2d{}, Coords2d{}); }),
      HasSubstr("only a view of a tensor map can load and store boxes"));
  EXPECT_THAT(error_from([&] { test::launch_cube<move_item>(1, target, Coords2d{}, Coords2d{}); }),
              is_error_at(line_of_move, "a view of a tensor map is read with tensor_map_load"));
  EXPECT_THAT(error_from([&] {
                test::launch_cube<copy_checked>(1, out, target.view_mut(test::Flattened{{3, 8}}));
              }),
              HasSubstr("a view of a tensor map is written with tensor_map_store"));
}

}  // namespace
