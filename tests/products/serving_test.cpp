// What a server relies on: the same bits, few kernels, little memory, and clear refusals.
#include <cmath>
#include <cube/matmul.hpp>

#include "model.hpp"

namespace {

namespace matmul = cube::matmul;
namespace products = cube::products;
using cube::bf16, cube::Tensor;
using test::client, test::download, test::Numbers, test::upload;
using testing::HasSubstr;

/// Their sums round, so the order of the additions shows.
Tensor<bf16> rough(std::size_t rows, std::size_t columns) {
  Numbers numbers = Numbers::random({rows, columns}, -999, 999, 0.01);
  for (double& number : numbers.all) number = std::sinh(number);
  return upload<bf16>(numbers);
}

template <class Multiply>
void expect_same_bits_for_any_rows(const Multiply& multiply) {
  const bool is_slow = test::on_checker();
  const std::size_t most = is_slow ? 70 : 700, n = is_slow ? 8 : 264, k = is_slow ? 520 : 4096;
  const Tensor<bf16> x = rough(most, k), weights = rough(n, k);
  const auto last_row = [&](std::size_t rows) {
    const auto out = client().empty_tensor<float>({rows, n});
    multiply(x.slice(0, most - rows, most), weights, out);
    return download(out.slice(0, rows - 1, rows));
  };
  const std::vector<double> alone = last_row(1);
  for (const std::size_t rows : {most / 10, most}) EXPECT_EQ(last_row(rows), alone) << rows;
}

TEST(BatchInvariance, HoldsForLinear) {
  expect_same_bits_for_any_rows([](const auto& x, const auto& weights, const auto& out) {
    products::linear(client(), x, weights, out, {.batch_invariant = true});
  });
}

TEST(BatchInvariance, HoldsForMatmul) {
  expect_same_bits_for_any_rows([](const auto& x, const auto& weights, const auto& out) {
    matmul::launch(client(), x, matmul::transposed(weights), out, {.batch_invariant = true});
  });
}

TEST(Graphs, ShareTheTemporariesOfTheirProducts) {
  const Tensor<bf16> x = rough(4, 256), weights = rough(8, 256);
  const auto out = client().empty_tensor<float>({4, 8});
  const auto held_by = [&](int count) {
    client().trim_memory();
    const std::size_t before = client().memory_usage().used_bytes;
    const cube::Graph graph = client().capture([&] {
      for (int i = 0; i < count; ++i)
        products::linear(client(), x, weights, out, {.plan = {.splits = 2}});
    });
    return client().memory_usage().used_bytes - before;
  };
  EXPECT_GT(held_by(1), 0);
  EXPECT_EQ(held_by(8), held_by(1));
}

TEST(Gates, AreSiluAndGeluOfTheFirstTimesTheSecond) {
  const Numbers gates = Numbers::random({16, 1}, -40, 40, 0.125),
                ups = Numbers::random({16, 1}, -4, 4);
  const auto one = upload<bf16>(Numbers::random({1, 1}, 1, 1));
  const auto out = client().empty_tensor<float>({1, 16});
  const auto expect_gate = [&](const products::Epilogue& epilogue, double (*activate)(double)) {
    products::linear(client(), one, {upload<bf16>(gates), upload<bf16>(ups)}, out, epilogue);
    std::vector<double> expected(16);
    for (std::size_t i = 0; i < 16; ++i) expected[i] = activate(gates.all[i]) * ups.all[i];
    test::expect_near(download(out), expected, 1e-4);
  };
  expect_gate(products::swiglu(), [](double x) { return x / (1 + std::exp(-x)); });
  expect_gate(products::geglu(), [](double x) {
    return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
  });
}

TEST(Refusals, SayWhatWouldFit) {
  const Tensor<bf16> x = rough(4, 32), weights = rough(8, 32);
  const auto out = client().empty_tensor<float>({4, 8});
  const auto error_of = [&](const auto&... arguments) {
    return test::error_from([&] { products::linear(client(), arguments...); });
  };
  EXPECT_THAT(error_of(x, weights.slice(1, 0, 16), out),
              HasSubstr("[4, 32] and weights of [8, 16]: their last extents must agree"));
  EXPECT_THAT(error_of(x, weights, out.slice(0, 0, 3)), HasSubstr("needs a result of [4, 8]"));
  EXPECT_THAT(error_of(x, weights, out, products::swiglu()), HasSubstr("a pair of weights"));
  EXPECT_THAT(error_of(x, weights, client().empty_tensor<int>({4, 8})), HasSubstr("std::int8_t"));
  EXPECT_THAT(
      error_of(x, weights, out, products::Options{.gather = test::array_of<int>({0, 1, 4, 2})}),
      HasSubstr("gathers row 4, and there are 4"));
  EXPECT_THAT(error_of(x, Tensor<bf16>(weights, {1, 8, 32}), out,
                       products::Options{.offsets = test::array_of<int>({0, 5})}),
              HasSubstr("offsets of 0 and then 5"));
}

}  // namespace
