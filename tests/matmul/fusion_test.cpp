// Epilogues and views that only this file knows, in the library's kernels.
#include <cube/matmul.hpp>
#include <cube/std/erased.hpp>
#include <cube/std/quantized.hpp>

#include "support/device.hpp"

namespace {

namespace matmul = cube::matmul;
using cube::bf16;
using cube::Coords2d;
using cube::Line;
using cube::Tensor;
using matmul::Family;
using matmul::Plan;
using matmul::Position;
using test::client;
using testing::HasSubstr;

constexpr std::size_t m = 20, n = 72, k = 96;

float a_at(std::size_t row, std::size_t i) { return static_cast<float>((row * 5 + i * i) % 7) - 3; }
float b_at(std::size_t i, std::size_t column) {
  return static_cast<float>((i + column * 3) % 5) - 2;
}

float product_at(std::size_t row, std::size_t column) {
  float sum = 0;
  for (std::size_t i = 0; i < k; ++i) sum += a_at(row, i) * b_at(i, column);
  return sum;
}

template <class T = float>
std::vector<T> table(std::size_t rows, std::size_t columns,
                     const std::function<float(std::size_t, std::size_t)>& at) {
  std::vector<T> numbers(rows * columns);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = T(at(i / columns, i % columns));
  return numbers;
}

class Fusion : public testing::Test {
 protected:
  const Tensor<bf16> a{test::array_of(table<bf16>(m, k, a_at)), {m, k}};
  const Tensor<bf16> b{test::array_of(table<bf16>(k, n, b_at)), {k, n}};
  const Plan small = test::on_host() ? Plan{{Family::Host, {4, 32, 32}, {4, 1, 1}, 1, 1, 1}}
                                     : Plan{{Family::Ampere, {16, 16, 16}, {1, 2, 2}, 2, 1}};
};

TEST_F(Fusion, WritableViewsAndTensorsOfLinesAreMatricesToo) {
  const auto out = client().empty_tensor<float>({m, n});
  matmul::launch(client(), cube::ViewMut<bf16, Coords2d>(a), b.as_lines(4), out.as_lines(2),
                 {.plan = small});
  EXPECT_EQ(test::read(out), table(m, n, product_at));
}

TEST_F(Fusion, AnEpilogueSeesEachElementOnceOnEveryPath) {
  std::vector<Plan> plans{small, {small.blueprint, 3}};
  if (client().properties().has(cube::Feature::Wgmma)) {
    plans.push_back({{Family::Hopper, {64, 64, 64}}});
    plans.push_back({{Family::Hopper, {64, 8, 64}}, 1, true});
  }
  const auto bias = test::array_of(table(1, n, [](auto, auto column) { return 10.0F * column; }));
  const auto with_bias = [](std::size_t row, std::size_t column) {
    const float batch = row < m ? 0 : 1000;
    return std::max(2 * product_at(row % m, column), 0.0F) + 10.0F * column + batch;
  };
  for (const Plan& plan : plans) {
    const auto out = client().empty_tensor<float>({2, m, n});
    const auto visits = test::zeros<int>(2 * m * n).as_slice_mut_unsafe();
    const auto epilogue = [=](float sum, Position at) {
      ++visits[(at.batch * m + at.row) * n + at.column];
      return std::max(sum, 0.0F) + bias[at.column] + 1000.0F * at.batch;
    };
    matmul::launch(client(), a, b, out, epilogue, {.alpha = 2, .plan = plan});
    EXPECT_EQ(test::read(out), table(2 * m, n, with_bias)) << plan.to_string();
    EXPECT_THAT(test::read(visits), testing::Each(1)) << plan.to_string();
  }
}

TEST_F(Fusion, PositionsAreTheResultsOwnInAColumnMajorResult) {
  const Tensor<float> out(test::zeros<float>(m * n), {m, n}, {1, m});
  const auto epilogue = [](float sum, Position at) { return sum + 1000.0F * at.row; };
  matmul::launch(client(), a, b, out, epilogue, {.plan = small});
  EXPECT_EQ(test::read(out), table(n, m, [](auto column, auto row) {
              return product_at(row, column) + 1000.0F * row;
            }));
}

TEST_F(Fusion, AnEpiloguesStrayIndexIsReportedAtItsLine) {
  const auto bias = test::zeros<float>(n - 1);
  const auto out = client().empty_tensor<float>({m, n});
  const unsigned line = __LINE__ + 1;
  const auto epilogue = [=](float sum, Position at) { return sum + bias[at.column]; };
  EXPECT_THAT(
      test::error_from([&] { matmul::launch(client(), a, b, out, epilogue, {.plan = small}); }),
      test::is_error_at(line, "index 71 is out of range"));
}

/// Adds each line to what memory holds.
struct Accumulating {
  cube::SliceMut<Line<float>> total;

  [[nodiscard]] std::uint32_t vector_size() const { return total.line_width(); }
  [[nodiscard]] std::size_t lines() const { return total.len(); }
  void write_line(std::size_t index, const Line<float>& line) const { total[index] += line; }
};

TEST_F(Fusion, WritesThroughAnErasedTensorOfAnyWidth) {
  for (const std::size_t width : {2, 8}) {
    const auto total = test::array_of(std::vector(m * n, 0.5F));
    const cube::ErasedTensor<float, cube::WriteOnly> erased(
        Accumulating{total.as_slice_mut_unsafe().as_lines(width)});
    const auto out = erased.view_mut(cube::FixedDimLayout<Coords2d>({m, n}, {n, 1}, width));
    matmul::launch(client(), a, b, out, {.plan = small});
    EXPECT_EQ(test::read(total),
              table(m, n, [](auto row, auto column) { return product_at(row, column) + 0.5F; }));
    EXPECT_THAT(test::error_from([&] { matmul::launch(client(), a, b, out, {.beta = 1}); }),
                HasSubstr("beta needs a tensor"));
  }
}

TEST_F(Fusion, ReadsComputedAndQuantizedOperands) {
  const auto computed = cube::computed_view(
      Coords2d{m, k}, [](const Coords2d& pos) { return bf16(a_at(pos[0], pos[1])); });
  const auto scale_at = [](std::size_t column, std::size_t block) {
    return (column + block) % 2 == 0 ? 0.5F : 0.25F;
  };
  const auto value_at = [&](std::size_t column, std::size_t i) {
    return b_at(i, column) / scale_at(column, i / 32);
  };
  const Tensor<std::int8_t> values(test::array_of(table<std::int8_t>(n, k, value_at)), {n, k});
  const Tensor<float> scales(test::array_of(table(n, k / 32, scale_at)), {n, k / 32});
  const auto weights = cube::quantized_view<bf16>(values.as_lines(16), scales, Coords2d{1, 32});
  std::vector<Plan> plans{small};
  if (client().properties().has(cube::Feature::Wgmma))
    plans.push_back({{Family::Hopper, {64, 64, 64}}});
  for (const Plan& plan : plans) {
    const auto out = client().empty_tensor<float>({m, n});
    matmul::launch(client(), computed, matmul::transposed(weights), out, {.plan = plan});
    EXPECT_EQ(test::read(out), table(m, n, product_at)) << plan.to_string();
  }
}

}  // namespace
