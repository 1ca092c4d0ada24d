// Functions of rows against a model in double, and random numbers against Philox's own.
#include <Random123/philox.h>

#include <cmath>
#include <cube/random.hpp>
#include <cube/rows.hpp>

#include "algorithms/support.hpp"

namespace {

using test::client;
using test::read;
using testing::ElementsAre;
using testing::HasSubstr;
using Row = std::vector<double>;

/// Multiples of 1/8 from -4 up to 4, which every type here holds.
Row eighths(std::size_t len, std::uint64_t seed) {
  Row numbers = test::drawn<double>(len, 64, seed);
  for (double& number : numbers) number = number / 8 - 4;
  return numbers;
}

template <class T>
cube::Tensor<T> stored(const Row& numbers, const cube::Dims& shape) {
  std::vector<T> items;
  for (const double number : numbers) items.push_back(T(static_cast<float>(number)));
  return test::shaped(items, shape);
}

template <class T>
void expect_close(const cube::Tensor<T>& tensor, const Row& expected, double tolerance) {
  const std::vector<T> actual = read(tensor);
  ASSERT_EQ(actual.size(), expected.size());
  for (std::size_t i = 0; i < actual.size(); ++i)
    ASSERT_NEAR(actual[i], expected[i], tolerance * (1 + std::abs(expected[i])))
        << i << " of " << tensor.shape().to_string();
}

double mean_of(const Row& row, double (*function)(double)) {
  return std::transform_reduce(row.begin(), row.end(), 0.0, std::plus(), function) /
         static_cast<double>(row.size());
}

TEST(Rows, HaveLayerNormsOfEveryLength) {
  // For part of a plane, a cube, a cluster, and several passes.
  for (const auto& [rows, len] :
       {std::pair<std::size_t, std::size_t>{0, 4}, {37, 5}, {3, 1000}, {2, 20'004}, {1, 270'001}}) {
    const Row x = eighths(rows * len, 1), residual = eighths(rows * len, 2),
              weight = eighths(len, 3), bias = eighths(len, 4);
    Row sum(x.size());
    std::ranges::transform(x, residual, sum.begin(), std::plus());
    const Row expected = test::along_axis(sum, len, 1, [&](Row& row) {
      const double mean = mean_of(row, [](double v) { return v; });
      for (double& v : row) v -= mean;
      const double deviation = std::sqrt(mean_of(row, [](double v) { return v * v; }) + 1e-5);
      for (std::size_t i = 0; i < row.size(); ++i)
        row[i] = row[i] / deviation * weight[i] + bias[i];
    });
    const auto stream = stored<float>(residual, {rows, len}), out = stored<float>(x, {rows, len});
    cube::map_rows_into(client(), std::tuple(out, stream), cube::WithResidual{cube::LayerNorm()},
                        out, stream, stored<float>(weight, {len}), stored<float>(bias, {len}));
    expect_close(out, expected, 1e-4);
    expect_close(stream, sum, 0);
  }
}

TEST(Rows, ComputeNarrowFloatsAsFloats) {
  constexpr std::size_t len = 4096;
  const Row x = eighths(2 * len, 1), weight = eighths(len, 2);
  const auto tensor = stored<cube::bf16>(x, {2, len});
  expect_close(cube::rms_norm(client(), tensor, stored<cube::bf16>(weight, {len})),
               test::along_axis(x, len, 1,
                                [&](Row& row) {
                                  const double root = std::sqrt(
                                      mean_of(row, [](double v) { return v * v; }) + 1e-6);
                                  for (std::size_t i = 0; i < len; ++i) row[i] *= weight[i] / root;
                                }),
               0x1p-8);
  expect_close(cube::log_softmax(client(), tensor),
               test::along_axis(x, len, 1,
                                [](Row& row) {
                                  const double total =
                                      len * mean_of(row, [](double v) { return std::exp(v); });
                                  for (double& v : row) v -= std::log(total);
                                }),
               0x1p-8);
}

TEST(Rows, KnowTheirPlaceAndMayGiveANumber) {
  const auto x = test::shaped<int>({3, 9, 4, 8, 1, 2}, {2, 3});
  const auto marked = client().empty_tensor<int>({2, 3}), best = client().empty_tensor<int>({2, 1});
  const auto function = [](auto row) {
    return std::pair(100 * row.index() + 10 * row.columns() + (row - row.min()),
                     row.reduce(cube::ArgMax<int>()));
  };
  cube::map_rows_into(client(), std::tuple(marked, best), function, x);
  EXPECT_THAT(read(marked), ElementsAre(0, 16, 21, 107, 110, 121));
  EXPECT_THAT(read(best), ElementsAre(1, 0));
  cube::map_rows_into(client(), best, [](auto row) { return row.sum() + 5; }, x.slice(1, 0, 0));
  EXPECT_THAT(read(best), ElementsAre(5, 5));
  EXPECT_THAT(
      test::error_from([&] { cube::map_rows_into(client(), std::tuple(best, best), function, x); }),
      HasSubstr("takes a number, and not a row"));
}

TEST(Random, GivesPhiloxsPublishedVectors) {
  EXPECT_THAT(cube::philox({0, 0, 0, 0}, {0, 0}),
              ElementsAre(0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8));
  EXPECT_THAT(cube::philox({~0U, ~0U, ~0U, ~0U}, {~0U, ~0U}),
              ElementsAre(0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd));
  EXPECT_THAT(
      cube::philox({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, {0xa4093822, 0x299f31d0}),
      ElementsAre(0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1));
}

TEST(Random, HasStreamsThatRandom123Gives) {
  const auto words = test::zeros<std::uint32_t>(std::size_t{3} * 8);
  cube::for_each(client(), 3, [out = words.as_slice_mut_unsafe()](std::uint64_t stream) {
    cube::Random random(0x1'0000'0002, stream << 31);
    for (std::size_t i = 0; i < out.len() / 3; ++i) out[stream * 8 + i] = random();
  });
  std::vector<std::uint32_t> expected;
  for (std::uint32_t i = 0; i < 6; ++i) {
    const auto block = r123::Philox4x32()({{i % 2, 0, i / 2 << 31, i / 4}}, {{2, 1}});
    expected.insert(expected.end(), block.begin(), block.end());
  }
  EXPECT_EQ(read(words), expected);
}

/// Draws on the device, and expects the bits that native code gets.
template <class Distribution>
auto draws(const Distribution& distribution, std::size_t len = 20'001) {
  const auto drawn = read(cube::random_tensor(client(), {len}, distribution, 42));
  auto native = drawn;
  for (std::size_t first = 0; first < len; first += 4) {
    cube::Random random(42, first / 4);
    Distribution own = distribution;
    for (std::size_t i = first; i < std::min(first + 4, len); ++i) native[i] = own(random);
  }
  EXPECT_TRUE(drawn == native);
  return Row(drawn.begin(), drawn.end());
}

TEST(Random, FillsMoreTilesThanThereAreCubes) {
  if (!test::on_host()) GTEST_SKIP() << "other devices have too many cubes for a quick test";
  draws(cube::Uniform(), std::size_t{150'000} * client().properties().multiprocessors + 3);
}

/// Kolmogorov and Smirnov's test, which a true sample fails once in a thousand.
template <class Below>
void expect_distributed(Row sample, const Below& share_below) {
  std::ranges::sort(sample);
  const auto len = static_cast<double>(sample.size());
  for (std::size_t i = 0; i < sample.size(); ++i)
    ASSERT_NEAR(share_below(sample[i]), static_cast<double>(i) / len, 1.95 / std::sqrt(len));
}

TEST(Random, DrawsTheSameBitsAsNativeCodeFromEachDistribution) {
  const auto normal = [](double x) { return std::erfc((1 - x) / 2 / std::numbers::sqrt2) / 2; };
  expect_distributed(draws(cube::Uniform(-1.0F, 3.0F)), [](double x) { return (x + 1) / 4; });
  expect_distributed(draws(cube::Uniform(-500'000, 500'000)),
                     [](double x) { return x / 1e6 + 0.5; });
  expect_distributed(draws(cube::Normal(1.0F, 2.0F)), normal);
  expect_distributed(draws(cube::Normal(1.0, 2.0), 5000), normal);
  EXPECT_NEAR(mean_of(draws(cube::Bernoulli(0.3)), [](double v) { return v; }), 0.3, 0.01);
  EXPECT_LT(std::ranges::max(draws(cube::Uniform<cube::bf16>())), 1);
}

TEST(Random, TransformsAsBoxAndMullerDo) {
  for (std::uint64_t stream = 0; stream < 1000; ++stream) {
    cube::Random random(7, stream), same = random;
    cube::Normal<float> normal;
    const double radius = std::sqrt(-2 * std::log((same() + 0.5) * 0x1p-32));
    const double x = normal(random), y = normal(random);
    ASSERT_NEAR(std::hypot(x, y), radius, 1e-6 * (radius + 1 / radius));
  }
}

}  // namespace
