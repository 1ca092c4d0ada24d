// Reductions and softmax.
#include <cmath>

#include "std/host_tensor.hpp"

namespace {

using cube::Coords2d;
using cube::Dims;
using cube::Tensor;
using test::client;
using test::elements_of;
using test::error_from;
using test::read;
using test::tensor_of;
using testing::ElementsAre;
using testing::FloatEq;
using testing::HasSubstr;
using testing::IsNan;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

/// The elements behind each result, in order.
std::vector<std::vector<float>> fibres_of(const Tensor<float>& tensor, std::optional<int> axis) {
  const std::vector<float> elements = elements_of(tensor);
  if (!axis) return {elements};
  const std::size_t len = tensor.shape(*axis);
  const std::size_t inner =
      test::count_of({tensor.shape().begin() + *axis + 1, tensor.shape().end()});
  std::vector<std::vector<float>> fibres(elements.size() / len);
  for (std::size_t i = 0; i < elements.size(); ++i) {
    fibres[i / (len * inner) * inner + i % inner].push_back(elements[i]);
  }
  return fibres;
}

/// The elements are small whole numbers, so sums are exact, and ties are common.
void expect_sums_and_indices(const Tensor<float>& tensor, std::optional<int> axis) {
  SCOPED_TRACE(test::describe(tensor) + ", axis " + testing::PrintToString(axis));
  std::vector<float> sums;
  std::vector<std::size_t> indices;
  for (const std::vector<float>& fibre : fibres_of(tensor, axis)) {
    sums.push_back(std::accumulate(fibre.begin(), fibre.end(), 0.0F));
    indices.push_back(std::ranges::max_element(fibre) - fibre.begin());
  }
  EXPECT_EQ(read(cube::sum(client(), tensor, axis)), sums);
  EXPECT_EQ(read(cube::argmax(client(), tensor, axis)), indices);
}

TEST(Reduce, AgreesWithTheHostOnRandomLayouts) {
  test::RandomTensors random(3);
  for (std::uint64_t round = 0; round < test::rounds(5); ++round) {
    const auto tensor = random.scattered<float>(random.shape(3000), true);
    const std::size_t axis = random.below(tensor.rank() + 1);
    expect_sums_and_indices(tensor, axis < tensor.rank() ? std::optional<int>(axis) : std::nullopt);
  }
}

TEST(Reduce, CutsLongAxesIntoSpans) {
  test::RandomTensors random(4);
  const std::size_t more = test::on_checker() ? 1 : 15;
  expect_sums_and_indices(random.compact<float>({2, 36'004 * more}), 1);
  expect_sums_and_indices(random.compact<float>({2, 301 * more, 132}), 1);
  expect_sums_and_indices(random.compact<float>({1 + 20 * more, 150 * more + 1}), 0);
}

TEST(Reduce, HasEveryEverydayOperator) {
  const auto matrix = tensor_of<float>({3, -1, 4, 2, 5, -9}, {2, 3});
  EXPECT_THAT(read(cube::mean(client(), matrix, 0)), ElementsAre(2.5, 2, -2.5));
  EXPECT_THAT(read(cube::product(client(), matrix, -1)), ElementsAre(-12, -90));
  EXPECT_THAT(read(cube::min(client(), matrix, -1)), ElementsAre(-1, -9));
  EXPECT_THAT(read(cube::max(client(), matrix, -1)), ElementsAre(4, 5));
  EXPECT_THAT(read(cube::argmin(client(), matrix, -1)), ElementsAre(1, 2));
  EXPECT_EQ(cube::sum(client(), matrix).shape(), Dims{});
  EXPECT_THAT(read(cube::argmax(client(), cube::transpose(matrix))), ElementsAre(3));
}

TEST(Reduce, LetsANanWin) {
  const auto rows = tensor_of<float>(
      {1, not_a_number, not_a_number, -infinity, -infinity, -infinity, 2, infinity, 2}, {3, 3});
  EXPECT_THAT(read(cube::max(client(), rows, 1)), ElementsAre(IsNan(), -infinity, infinity));
  EXPECT_THAT(read(cube::min(client(), rows, 1)), ElementsAre(IsNan(), -infinity, 2));
  EXPECT_THAT(read(cube::argmax(client(), rows, 1)), ElementsAre(1, 0, 1));
  EXPECT_THAT(read(cube::argmin(client(), rows, 1)), ElementsAre(1, 0, 0));
}

TEST(Reduce, AccumulatesInAWiderType) {
  const auto bytes = test::array_of(std::vector<std::int8_t>(1000, -100));
  EXPECT_THAT(read(cube::sum(client(), bytes)), ElementsAre(std::int64_t{-100'000}));
  const auto halves = test::array_of(std::vector(4096, cube::f16(100)));
  EXPECT_THAT(read(cube::mean(client(), halves)), ElementsAre(cube::f16(100)));
}

TEST(Reduce, ReachesPast32Bits) {
  if (test::on_checker()) GTEST_SKIP() << "4 GiB would take the CPU device too long";
  constexpr std::size_t far = std::size_t{1} << 32;
  auto bytes = client().empty<std::int8_t>(far + 16);
  cube::fill(client(), bytes, 1);
  cube::fill(client(), bytes.slice_mut(far + 5, far + 6), 100);
  EXPECT_THAT(read(cube::sum(client(), bytes)), ElementsAre(far + 16 + 99));
  const Tensor<std::int8_t> across(bytes, {2, far / 2 + 8}, {1, 2});
  EXPECT_THAT(read(cube::sum(client(), across, 1)), ElementsAre(far / 2 + 8, far / 2 + 8 + 99));
}

TEST(Reduce, TakesEmptyTensors) {
  const auto empty = client().empty_tensor<float>({2, 0});
  EXPECT_THAT(read(cube::sum(client(), empty, 1)), ElementsAre(0, 0));
  EXPECT_THAT(read(cube::max(client(), empty)), ElementsAre(-infinity));
  EXPECT_EQ(cube::argmax(client(), empty, 0).shape(), Dims{0});
  EXPECT_THAT(error_from([&] { cube::argmax(client(), empty, 1); }),
              HasSubstr("the shape [2, 0] has no element"));
  EXPECT_EQ(cube::softmax(client(), empty).shape(), (Dims{2, 0}));
}

struct Variance {
  struct Sums {
    double plain, squares;
  };

  static Sums identity() { return {}; }
  static Sums lift(float x) { return {x, double{x} * x}; }
  static Sums combine(Sums a, Sums b) { return {a.plain + b.plain, a.squares + b.squares}; }
  [[nodiscard]] float finish(Sums sums, std::size_t count) const {
    const auto n = static_cast<double>(count);
    return static_cast<float>((sums.squares - sums.plain * sums.plain / n) / (n - correction));
  }

  double correction;
};

TEST(Reduce, TakesTheUsersOwnOperators) {
  EXPECT_THAT(read(cube::reduce(client(), Variance{1}, test::counting<float>(1001))),
              ElementsAre(FloatEq(1001.0F * 1002 / 12)));
  const auto bits = tensor_of<unsigned>({1, 2, 8, 16, 16, 64}, {2, 3});
  EXPECT_THAT(read(cube::reduce(client(), cube::Fold{0U, std::bit_or()}, bits, 1)),
              ElementsAre(11, 80));
}

TEST(Reduce, FusesViewsOnBothSides) {
  const cube::View<cube::Line<float>, Coords2d> matrix =
      tensor_of<float>({3, 5, 4, 12}, {2, 2}).as_lines(2);
  const auto norms = test::zeros<float>(2);
  cube::reduce_into(client(), cube::ViewMut(norms).map_writes([](float x) { return std::sqrt(x); }),
                    cube::Sum<float>{}, matrix.map([](auto x) { return x * x; }), 0);
  EXPECT_THAT(read(norms), ElementsAre(5, 13));
}

TEST(Reduce, KeepsTheAxisIfTheOutputDoes) {
  const auto tensor = cube::permute(Tensor<float>(test::counting<float>(8), {2, 2, 2}), {2, 1, 0});
  const auto output = client().empty_tensor<float>({2, 1, 2});
  cube::reduce_into(client(), output, cube::Sum<float>{}, tensor, 1);
  EXPECT_THAT(read(output), ElementsAre(2, 10, 4, 12));
  EXPECT_THAT(
      error_from([&] { cube::reduce_into(client(), output, cube::Sum<float>{}, tensor, 0); }),
      HasSubstr("the output has shape [2, 1, 2], and the result has shape [2, 2]"));
  EXPECT_THAT(error_from([&] { cube::sum(client(), tensor, -4); }),
              HasSubstr("the shape [2, 2, 2] has no axis -4"));
}

TEST(Reduce, RoundsOnlyToItsOutputAndKeepsOffItsInput) {
  const auto ones = client().empty_tensor<cube::bf16>({257});
  const auto total = client().empty_tensor<float>({});
  cube::fill(client(), ones, 1);
  cube::reduce_into(client(), total, cube::Sum<cube::bf16>{}, ones);
  EXPECT_THAT(read(total), ElementsAre(257));
  EXPECT_THAT(error_from([&] {
                cube::reduce_into(client(), ones.slice_mut_unsafe(0, 1), cube::Sum<cube::bf16>{},
                                  ones);
              }),
              HasSubstr("over its input"));
}

template <class T>
void expect_softmax(const Tensor<T>& result, const std::vector<T>& elements, double tolerance) {
  const std::vector<T> computed = elements_of(result);
  const std::size_t columns = result.shape(result.rank() - 1);
  for (std::size_t start = 0; start < elements.size(); start += columns) {
    long double total = 0;
    for (std::size_t i = start; i < start + columns; ++i) total += std::exp(1.0 * elements[i]);
    for (std::size_t i = start; i < start + columns; ++i) {
      const auto expected = static_cast<double>(std::exp(1.0 * elements[i]) / total);
      ASSERT_NEAR(computed[i], expected, tolerance * expected + 1e-37) << test::describe(result);
    }
  }
}

TEST(Softmax, AgreesWithTheHostOnRowsOfEveryLength) {
  test::RandomTensors random(5);
  for (const Dims& shape : {Dims{131, 1}, Dims{9, 128}, Dims{2, 1027}, Dims{1, 33'004}}) {
    const auto tensor = random.compact<float>(shape);
    expect_softmax(cube::softmax(client(), tensor), read(tensor), 2e-6);
  }
}

TEST(Softmax, AgreesWithTheHostOnRandomLayouts) {
  test::RandomTensors random(6);
  for (std::uint64_t round = 0; round < test::rounds(3); ++round) {
    const test::Extents shape = random.shape(3000);
    const auto input = random.scattered<float>(shape, true);
    const auto output = random.scattered<float>(shape, false);
    cube::softmax_into(client(), output, input);
    expect_softmax(output, elements_of(input), 2e-6);
  }
}

TEST(Softmax, WorksInPlaceOnManyLongRows) {
  const auto tensor = test::RandomTensors(8).compact<float>({test::on_checker() ? 3 : 1031, 1500});
  const std::vector<float> elements = read(tensor);
  cube::softmax_into(client(), tensor, tensor);
  expect_softmax(tensor, elements, 2e-6);
}

TEST(Softmax, WorksInPlaceOnNarrowFloats) {
  const auto tensor = test::RandomTensors(7).compact<cube::bf16>({3, 200});
  const std::vector<cube::bf16> elements = read(tensor);
  cube::softmax_into(client(), tensor, tensor);
  expect_softmax(tensor, elements, 0x1p-8);
}

TEST(Softmax, TakesHugeAndMaskedElements) {
  const auto rows = tensor_of<float>(
      {3e38, 3e38, -infinity, -1e30, -infinity, -infinity, 1, not_a_number}, {4, 2});
  EXPECT_THAT(read(cube::softmax(client(), rows)),
              ElementsAre(0.5, 0.5, 0, 1, IsNan(), IsNan(), IsNan(), IsNan()));

  const auto causal = cube::computed_view(
      Coords2d{2, 40}, [](Coords2d pos) { return pos[1] <= pos[0] ? 9 : -infinity; });
  std::vector<float> expected(80);
  expected[0] = 1;
  expected[40] = expected[41] = 0.5;
  EXPECT_EQ(read(cube::softmax(client(), causal)), expected);
  EXPECT_THAT(error_from([&] { cube::softmax_into(client(), rows, cube::transpose(rows)); }),
              HasSubstr("the output has shape [4, 2], and the result has shape [2, 4]"));
}

}  // namespace
