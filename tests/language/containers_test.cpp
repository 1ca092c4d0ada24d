// Lines, slices, tensors, and what a launch can be passed.
#include <numeric>
#include <optional>
#include <variant>

#include "support/device.hpp"

namespace {

using cube::Array;
using cube::Line;
using cube::Tensor;
using test::array_of;
using test::error_from;
using test::launch_cube;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;

/// One formula, for numbers on the host and for lines in a kernel.
template <class T, class Choose>
T formula(T a, T b, T three, Choose choose) {
  T result = a * b;
  result += three;
  result -= a / three;
  return choose(a < b, result, T(-a));
}

template <class T>
[[cube::kernel]] void lanewise(const Array<Line<T>>& a, Array<Line<T>>& b) {
  const auto choose = [](Line<bool> holds, Line<T> x, Line<T> y) { return select(holds, x, y); };
  b[cube::unit_pos()] = formula<Line<T>>(a[cube::unit_pos()], b[cube::unit_pos()], T(3), choose);
}

template <class T>
void expect_lanewise(std::size_t width) {
  const std::vector<T> a = test::iota<T>(32, 1);
  std::vector<T> b(a.rbegin(), a.rend());
  const auto result = array_of(b);
  launch_cube<lanewise<T>>(32 / width, array_of(a).as_lines(width), result.as_lines(width));
  for (std::size_t i = 0; i < a.size(); ++i) {
    b[i] = formula(a[i], b[i], T(3), [](bool holds, T x, T y) { return holds ? x : y; });
  }
  EXPECT_EQ(read(result), b) << "width " << width;
}

TEST(Line, OperatesLaneByLaneAtEveryWidth) {
  for (const std::size_t width : {1, 4, 8}) expect_lanewise<float>(width);
  expect_lanewise<std::int8_t>(16);
  expect_lanewise<std::uint16_t>(2);
  expect_lanewise<double>(2);
  expect_lanewise<cube::f16>(8);
  expect_lanewise<cube::bf16>(4);
}

[[cube::kernel]] void lanes(Array<Line<int>>& lines, Array<Line<float>>& reals, unsigned lane) {
  Line<int> line = lines[0];
  line[lane] = 40;
  lines[1][lane] += line[0];
  lines[2] = (Line<int>::filled(line.width(), 6) | 1) << (line % 4);
  lines[3] = 9;
  lines[4] = Line<int>(!(line >= 2));
  reals[0] = cube::max(sqrt(Line<float>(line * line)), 1.5F);
}

TEST(Line, BroadcastsIndexesAndCasts) {
  const auto lines = test::counting(20, 1);
  const auto reals = zeros<float>(4);
  launch_cube<lanes>(1, lines.as_lines(4), reals.as_lines(4), 2);
  EXPECT_THAT(read(lines),
              ElementsAre(1, 2, 3, 4, 5, 6, 8, 8, 14, 28, 7, 7, 9, 9, 9, 9, 1, 0, 0, 0));
  EXPECT_THAT(read(reals), ElementsAre(1.5F, 2, 40, 4));
}

template <class T>
[[cube::kernel]] void copy_lines(const Array<Line<T>>& from, Array<Line<T>>& to) {
  to[cube::unit_pos()] = from[cube::unit_pos()];
}

template <class T>
void expect_one_wide_access() {
  const auto lines = zeros<T>(16).as_lines(16 / sizeof(T));
  const std::string ptx = cube::inspect_unchecked<copy_lines<T>>("sm_80", 1, 1, lines, lines).ptx();
  EXPECT_THAT(ptx, testing::ContainsRegex(R"(ld\.global\.(v4\..32|v2\..64))"));
  EXPECT_THAT(ptx, testing::ContainsRegex(R"(st\.global\.(v4\..32|v2\..64))"));
  EXPECT_EQ(ptx.find("ld.global"), ptx.rfind("ld.global"));
}

TEST(Line, IsLoadedAndStoredSixteenBytesAtOnce) {
  SKIP_WITHOUT_NVRTC();
  expect_one_wide_access<float>();
  expect_one_wide_access<cube::f16>();
  expect_one_wide_access<std::uint8_t>();
}

[[cube::kernel]] void nested_slices(cube::SliceMut<int> items, std::size_t first) {
  const cube::SliceMut<int> inner = items.slice_mut(first, items.len()).slice_mut(1, 3);
  const cube::Slice<int> all = items;
  inner[1] = static_cast<int>(100 * inner.len()) + all.slice(0, 1)[0];
}

TEST(Slice, OffsetsAddOnTheHostAndInAKernel) {
  auto items = test::counting(8);
  launch_cube<nested_slices>(1, items.slice_mut(1, 7), 2);
  EXPECT_THAT(read(items), ElementsAre(0, 1, 2, 3, 4, 201, 6, 7));
  EXPECT_THAT(read(items.slice(2, 8).slice(3, 4)), ElementsAre(201));
  EXPECT_THAT(error_from([&] { read(items.slice(2, 9)); }),
              HasSubstr("2 to 9 is out of range for length 8"));
  EXPECT_THAT(error_from([&] { launch_cube<nested_slices>(1, items.slice_mut(1, 7), 4); }),
              HasSubstr("ends at 3 is out of range for length 2"));
}

[[cube::kernel]] void compact(const Tensor<Line<int>>& input, Array<Line<int>>& output) {
  std::size_t rest = cube::unit_pos() * input.line_width();
  if (rest >= input.element_count()) return;
  std::size_t offset = 0;
  for (std::size_t axis = input.rank(); axis-- > 0; rest /= input.shape(axis)) {
    offset += rest % input.shape(axis) * input.stride(axis);
  }
  output[cube::unit_pos()] = input[offset / input.line_width()];
}

std::vector<int> compacted(const Tensor<int>& tensor) {
  const auto output = zeros<int>(tensor.element_count());
  const std::size_t width = cube::widest_line(tensor, output);
  launch_cube<compact>(32, tensor.as_lines(width), output.as_lines(width));
  return read(output);
}

TEST(Tensor, ShapeAndStridesReachTheKernel) {
  const auto items = test::counting(13);
  EXPECT_THAT(compacted({items, {2, 3}}), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(compacted({items, {3, 2}, {1, 3}}), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(compacted({items, {2, 4}, {8, 1}}), ElementsAre(0, 1, 2, 3, 8, 9, 10, 11));
  EXPECT_THAT(compacted({items, {2, 1, 2}, {0, 0, 1}}), ElementsAre(0, 1, 0, 1));
  EXPECT_THAT(compacted({items, {}}), ElementsAre(0));
  EXPECT_THAT(compacted({items, {3, 0, 2}}), ElementsAre());
}

TEST(Tensor, IsReadInRowMajorOrderWhateverItsStrides) {
  const auto items = array_of<int>({1, 2, 3, 4, 5, 6});
  const auto elements = [&](const cube::Dims& shape, const cube::Dims& strides) {
    return test::client().read(Tensor<int>(items, shape, strides));
  };
  EXPECT_THAT(elements({3, 2}, {1, 3}), ElementsAre(1, 4, 2, 5, 3, 6));
  EXPECT_THAT(elements({2, 2}, {3, 1}), ElementsAre(1, 2, 4, 5));
  EXPECT_THAT(elements({2, 2}, {0, 2}), ElementsAre(1, 3, 1, 3));
  EXPECT_THAT(elements({1, 2}, {9, 1}), ElementsAre(1, 2));
  EXPECT_THAT(elements({}, {}), ElementsAre(1));
  EXPECT_THAT(elements({2, 0}, {7, 3}), ElementsAre());
  const Tensor<bool> flags(array_of<bool>({true, true, false, false}), {2, 2}, {1, 2});
  EXPECT_THAT(test::client().read(flags), ElementsAre(true, false, true, false));
}

TEST(Tensor, IsSlicedAndSelectedAlongAnAxis) {
  const cube::Tensor<int> all(test::counting(12), {3, 4});
  const auto elements = [](const auto& part) { return test::client().read(part); };
  EXPECT_THAT(elements(all.slice(0, 2, 3)), ElementsAre(8, 9, 10, 11));
  EXPECT_THAT(elements(all.slice(-1, 1, 3).slice(0, 1, 3)), ElementsAre(5, 6, 9, 10));
  EXPECT_THAT(elements(all.slice(1, 0, 4, 3)), ElementsAre(0, 3, 4, 7, 8, 11));
  EXPECT_THAT(elements(all.as_lines(2).slice(1, 2, 4)), ElementsAre(2, 3, 6, 7, 10, 11));
  EXPECT_THAT(elements(all.slice(1, 3)), ElementsAre(1, 2));
  EXPECT_THAT(elements(all.select(1, 2)), ElementsAre(2, 6, 10));
  EXPECT_EQ(all.select(0, 1).select(0, 3).rank(), 0);
  EXPECT_EQ(all.slice(0, 3, 3).element_count(), 0);
  EXPECT_THAT(test::error_from([&] { (void)all.slice(1, 3, 5); }),
              HasSubstr("[3, 4] has no slice from 3 up to 5 in steps of 1 along axis 1"));
  EXPECT_THAT(test::error_from([&] { (void)all.select(0, 3); }),
              HasSubstr("has no index 3 along axis 0"));
  EXPECT_THAT(test::error_from([&] { (void)all.slice(1, 0, 3, -1); }), HasSubstr("in steps of -1"));
  EXPECT_THAT(test::error_from([&] { (void)all.select(2, 0); }), HasSubstr("has no axis 2"));
}

TEST(Tensor, IsReshapedWhereStridesAllowIt) {
  const cube::Tensor<int> all(test::counting(48), {2, 3, 8});
  const auto left = all.slice(2, 0, 4), even = all.slice(2, 0, 8, 2);
  EXPECT_EQ(all.reshape({6, 1, 8}).strides(), (cube::Dims{8, 8, 1}));
  EXPECT_EQ(left.reshape({3, 2, 2, 2}).strides(), (cube::Dims{16, 8, 2, 1}));
  EXPECT_EQ(even.reshape({24}).strides(), (cube::Dims{2}));
  EXPECT_EQ(test::client().read(left.reshape({1, 6, 4})), test::client().read(left));
  EXPECT_THAT(test::error_from([&] { (void)left.reshape({2, 12}); }), HasSubstr("without a copy"));
  EXPECT_THAT(test::error_from([&] { (void)all.reshape({7}); }),
              HasSubstr("different numbers of elements"));
}

TEST(Tensor, IsRefusedByTransfersThatWouldIgnoreItsStrides) {
  const auto items = array_of<int>({1, 2, 3, 4});
  const Tensor<int> transposed(items, {2, 2}, {1, 2});
  const auto refusal = HasSubstr("use cube::copy_into");
  EXPECT_THAT(error_from([&] { test::client().write(transposed, std::vector(4, 0)); }), refusal);
  EXPECT_THAT(error_from([&] { test::client().copy(test::zeros<int>(4), transposed); }), refusal);
  EXPECT_THAT(error_from([&] { test::client().clear(Tensor<int>(items, {3})); }), refusal);
  EXPECT_THAT(read(items), ElementsAre(1, 2, 3, 4));
}

TEST(Tensor, TakesSizesOfAnyIntegerType) {
  int rows = 2;
  const std::size_t columns = 3;
  EXPECT_EQ(test::client().empty_tensor<int>({rows, columns}).len(), 6U);
  EXPECT_EQ((cube::CubeCount{rows, columns}.x), 2U);
  rows = -1;
  EXPECT_THAT(error_from([&] { return cube::Dims{rows, columns}; }), HasSubstr("one is -1"));
}

TEST(Tensor, RefusesWhatDoesNotFit) {
  const auto items = zeros<int>(6);
  const auto error_for = [&](cube::Dims shape, cube::Dims strides) {
    return error_from([&] { return Tensor<int>(items, shape, strides); });
  };
  EXPECT_THAT(error_for({2, 3}, {4, 1}),
              HasSubstr("shape [2, 3] and strides [4, 1] does not fit in 6"));
  EXPECT_THAT(error_for({2, 3}, {1}), HasSubstr("differ in rank"));
  EXPECT_THAT(error_for({1UL << 32, 1UL << 32}, {0, 0}), HasSubstr("too many elements"));
  EXPECT_THAT(error_from([] { return cube::Dims(std::vector<std::size_t>(9)); }),
              HasSubstr("at most 8 axes"));
}

TEST(WidestLine, FitsTheLengthTheOffsetAndTheStrides) {
  const auto items = zeros<float>(32);
  const Tensor<float> odd(items, {2, 2, 4}, {9, 4, 1});
  EXPECT_EQ(cube::widest_line(items), 4U);
  EXPECT_EQ(cube::widest_line(zeros<cube::f16>(32)), 8U);
  EXPECT_EQ(cube::widest_line(zeros<cube::f16>(32), items), 4U);
  EXPECT_EQ(cube::widest_line(items.slice(2, 10)), 2U);
  EXPECT_EQ(cube::widest_line(items.slice(1, 9)), 1U);
  EXPECT_EQ(cube::widest_line(items.slice(0, 7)), 1U);
  EXPECT_EQ(cube::widest_line(odd), 1U);
  EXPECT_EQ(cube::widest_line(Tensor<float>(items, {2, 4}, {6, 1})), 2U);
  EXPECT_THAT(error_from([&] { return items.slice(1, 9).as_lines(4); }), HasSubstr("at offset 1"));
  EXPECT_THAT(error_from([&] { return items.slice(0, 7).as_lines(4); }), HasSubstr("7 items"));
  EXPECT_THAT(error_from([&] { return odd.as_lines(4); }), HasSubstr("strides [9, 4, 1]"));
}

struct Source {
  virtual ~Source() = default;
  [[nodiscard]] virtual int at(std::size_t i) const = 0;
};

struct Stored final : Source {
  explicit Stored(Array<int> stored) : items(std::move(stored)) {}
  [[nodiscard]] int at(std::size_t i) const override { return items[i]; }
  Array<int> items;
};

struct Scaled final : Source {
  Scaled(cube::Box<Source> source, int by) : inner(std::move(source)), factor(by) {}
  [[nodiscard]] int at(std::size_t i) const override { return factor * inner->at(i); }
  cube::Box<Source> inner;
  int factor;
};

struct Inputs {
  cube::Box<Source> source;
  std::optional<Array<int>> bias;
  std::variant<int, Array<int>> offset;
  std::array<short, 2> pair;
};

template <class Finish>
[[cube::kernel]] void combine(Array<int>& out, const Inputs& in, const Finish& finish) {
  const std::size_t i = cube::unit_pos();
  const int offset = in.offset.index() == 0 ? std::get<0>(in.offset) : std::get<1>(in.offset)[i];
  out[i] = finish(in.source->at(i) + (in.bias ? (*in.bias)[i] : 0) + offset + in.pair[i]);
}

TEST(Arguments, MayBeStructsBoxesOptionalsVariantsAndLambdas) {
  const auto out = zeros<int>(2);
  const auto items = array_of<int>({1, 2});
  const auto hundreds = array_of<int>({100, 200});
  int sign = 1;
  const auto finish = [&sign, hundreds](int value) { return sign * value + 1000 * hundreds[0]; };
  launch_cube<combine<decltype(finish)>>(2, out, Inputs{Stored(items), {}, 10, {0, 5}}, finish);
  EXPECT_THAT(read(out), ElementsAre(100'011, 100'017));
  sign = -1;
  launch_cube<combine<decltype(finish)>>(
      2, out, Inputs{Scaled(Stored(items), 3), hundreds, items, {}}, finish);
  EXPECT_THAT(read(out), ElementsAre(100'000 - 104, 100'000 - 208));
}

}  // namespace
