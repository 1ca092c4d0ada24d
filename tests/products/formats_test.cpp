// What the codes of each format stand for, and the ways to and from them.
#include <algorithm>
#include <cmath>

#include "model.hpp"

namespace {

namespace products = cube::products;
using cube::bf16, cube::Dims, cube::f16, cube::Tensor;
using products::Block, products::Format;
using test::client, test::download, test::expect_near, test::Numbers, test::upload;
using testing::HasSubstr;

template <class Function>
std::vector<double> table(std::size_t rows, std::size_t columns, const Function& at) {
  std::vector<double> all(rows * columns);
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = at(i / columns, i % columns);
  return all;
}

/// Both `dequantize` and a product with the identity must show these weights.
template <class T>
void expect_weights(const products::Packed<T>& packed, std::vector<double> expected) {
  for (double& weight : expected) weight = T(float(weight));
  expect_near(download(products::dequantize(client(), packed)), expected);
  const std::size_t n = packed.shape()[0], k = packed.shape()[1];
  const auto identity = upload<T>({{k, k}, table(k, k, std::equal_to())});
  const Tensor<float> out(client().empty<float>(n * k), {k, n}, {1, k});
  products::linear(client(), identity, packed, out, {.plan = {.splits = 1}});
  expect_near(download(Tensor<float>(out, {n, k})), expected);
}

double mxfp4_value(int code) {
  return std::array{0.0, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 6.0}[code % 8] * (code < 8 ? 1 : -1);
}

TEST(Formats, Mxfp4IsFloatsOfFourBitsTimesAPowerOfTwo) {
  const Numbers bytes = Numbers::random({8, 32}, 0, 255),
                powers = Numbers::random({8, 2}, 120, 130);
  const auto expected = table(8, 64, [&](std::size_t row, std::size_t column) {
    const int code = int(bytes.all[row * 32 + column / 2]) >> column % 2 * 4 & 15;
    return std::ldexp(mxfp4_value(code), int(powers.all[row * 2 + column / 32]) - 127);
  });
  const auto codes = upload<std::uint8_t>(bytes), exponents = upload<std::uint8_t>(powers);
  expect_weights(products::from_mxfp4<bf16>(client(), codes, exponents), expected);
  expect_weights(products::from_mxfp4<f16>(client(), codes, exponents), expected);
}

TEST(Formats, Fp8WeightsMeetActivationsOf16Bits) {
  const Numbers codes = Numbers::random({8, 32}, -16, 16, 0.125);
  const Numbers scales = Numbers::random({8, 1}, 1, 7, 0.25);
  expect_weights(products::pack(client(), Format<bf16>::fp8(), upload<cube::e4m3>(codes),
                                upload<float>(scales)),
                 table(8, 32, [&](std::size_t row, std::size_t column) {
                   return codes.all[row * 32 + column] * scales.all[row];
                 }));
}

TEST(Formats, APrologueOfYourOwnSeesItsSiteAndWhatItCaptures) {
  const Numbers codes = Numbers::random({10, 32}, 0, 3), scales = Numbers::random({10, 2}, 1, 4);
  const Format<f16> format({.bits = 2, .run = 16}, [shifts = test::counting<float>(32)](
                                                       std::uint32_t code, products::Site<f16> at) {
    return float(code * code) * at.scale + shifts[at.column] - float(at.row);
  });
  expect_weights(products::pack(client(), format, upload<std::uint8_t>(codes), upload<f16>(scales)),
                 table(10, 32, [&](std::size_t row, std::size_t column) {
                   const double code = codes.all[row * 32 + column];
                   return code * code * scales.all[row * 2 + column / 16] + double(column) -
                          double(row);
                 }));
}

/// A layer of 4 bits, with 16 rows, and 64 columns in two runs.
class Checkpoints : public testing::Test {
 protected:
  using Places = std::array<int, 8>;
  static constexpr Places in_order{0, 1, 2, 3, 4, 5, 6, 7}, as_awq{0, 2, 4, 6, 1, 3, 5, 7};

  /// `field(row, column, i)` is number `i` of the eight in a word, which lie at `places`.
  template <class Field>
  static Tensor<int> words(std::size_t rows, std::size_t columns, Places places, Field field) {
    std::vector<int> all(rows * columns);
    for (std::size_t word = 0; word < all.size(); ++word) {
      for (int i = 0; i < 8; ++i)
        all[word] |= int(field(word / columns, word % columns, places[i])) << 4 * i;
    }
    return {test::array_of(all), {rows, columns}};
  }

  [[nodiscard]] Tensor<int> zero_words(Places places, int less) const {
    return words(2, 2, places, [&](std::size_t run, std::size_t word, int i) {
      return zeros.all[run * 16 + word * 8 + i] - less;
    });
  }

  [[nodiscard]] std::vector<double> weights() const {
    return table(16, 64, [&](std::size_t row, std::size_t column) {
      const std::size_t own = run_of[column] * 16 + row;
      return (codes.all[column * 16 + row] - zeros.all[own]) * scales.all[own];
    });
  }

  Numbers codes = Numbers::random({64, 16}, 0, 15), zeros = Numbers::random({2, 16}, 1, 15);
  Numbers scales = Numbers::random({2, 16}, 1, 9, 0.125);
  std::vector<int> run_of = [] {
    std::vector<int> runs(64);
    std::fill(runs.begin() + 32, runs.end(), 1);
    return runs;
  }();
};

TEST_F(Checkpoints, GptqMayHaveItsColumnsInAnyOrder) {
  std::ranges::shuffle(run_of, std::mt19937(1));
  const auto qweight = words(8, 16, in_order, [&](std::size_t word, std::size_t row, int i) {
    return codes.all[(word * 8 + i) * 16 + row];
  });
  expect_weights(products::from_gptq<f16>(client(), {qweight, zero_words(in_order, 1),
                                                     upload<f16>(scales), test::array_of(run_of)}),
                 weights());
}

TEST_F(Checkpoints, APairMustAgreeInItsOrder) {
  const auto ones = words(8, 16, in_order, [](std::size_t, std::size_t, int) { return 1; });
  const auto shuffled = [&](unsigned seed) {
    std::vector<int> runs = run_of;
    std::ranges::shuffle(runs, std::mt19937(seed));
    return products::from_gptq<f16>(
        client(), {ones, zero_words(in_order, 1), upload<f16>(scales), test::array_of(runs)});
  };
  const auto x = upload<f16>(Numbers::random({1, 64}, -2, 2));
  const auto out = client().empty_tensor<float>({1, 16});
  const auto subtract = [&](unsigned seed) {
    products::linear(client(), x, {shuffled(1), shuffled(seed)}, out, std::minus<float>());
  };
  subtract(1);
  EXPECT_THAT(download(out), testing::Each(0));
  EXPECT_THAT(test::error_from([&] { subtract(2); }), HasSubstr("one order of columns"));
}

TEST_F(Checkpoints, AwqInterleavesItsRows) {
  const auto qweight = words(64, 2, as_awq, [&](std::size_t column, std::size_t word, int i) {
    return codes.all[column * 16 + word * 8 + i];
  });
  expect_weights(
      products::from_awq<f16>(client(), {qweight, zero_words(as_awq, 0), upload<f16>(scales)}),
      weights());
}

/// The greatest magnitude in the block that holds an element.
double reach_of(const Numbers& numbers, std::size_t index, std::size_t rows, std::size_t columns) {
  const std::size_t width = numbers.shape[1];
  double reach = 0;
  for (std::size_t i = 0; i < numbers.all.size(); ++i) {
    if (i / width / rows == index / width / rows && i % width / columns == index % width / columns)
      reach = std::max(reach, std::abs(numbers.all[i]));
  }
  return reach;
}

TEST(Quantize, LosesAtMostHalfTheWidestGapOfEachRun) {
  const Numbers weights = Numbers::random({3, 80}, -1000, 1000, 1.0 / 1024);
  const auto book = test::array_of<float>({1, -1, 0.25, -0.25});
  // Each gap is a share of the run's greatest magnitude. MXFP4's scale may be twice the least.
  const std::pair<Format<f16>, double> formats[]{{Format<f16>::integers({4, 32}), 1.0 / 7},
                                                 {Format<f16>::integers({8, 32, true}), 2.0 / 255},
                                                 {Format<f16>::nf4(32), 0.304},
                                                 {Format<f16>::mxfp4(), 0.5},
                                                 {Format<f16>::code_book(book, 32), 0.75}};
  for (const auto& [format, gap] : formats) {
    const auto found = download(
        products::dequantize(client(), products::quantize(client(), upload<f16>(weights), format)));
    for (std::size_t i = 0; i < found.size(); ++i)
      ASSERT_NEAR(found[i], weights.all[i], (gap / 2 + 0.002) * reach_of(weights, i, 1, 32)) << gap;
  }
}

TEST(Quantize, ScalesEachBlockToTheGreatestNumberOfTheType) {
  const Numbers numbers = Numbers::random({3, 130}, -999, 999, 1.0 / 64);
  for (const auto& [block, rows, columns] : {std::tuple(Block::Tensor, 3, 130),
                                             {Block::Row, 1, 130},
                                             {Block::Of1x128, 1, 128},
                                             {Block::Of128x128, 128, 128}}) {
    const auto scaled = products::quantize<std::int8_t>(client(), upload<float>(numbers), block);
    EXPECT_EQ(scaled.scales.shape(), (Dims{(2 + rows) / rows, (129 + columns) / columns}));
    const auto found = download(products::dequantize(client(), scaled));
    for (std::size_t i = 0; i < found.size(); ++i) {
      const double step = reach_of(numbers, i, rows, columns) / 127;
      ASSERT_NEAR(found[i], numbers.all[i], step * 0.501);
      ASSERT_NEAR(std::remainder(found[i], step), 0, step * 0.001);
    }
  }
}

Numbers same(std::size_t columns, int number) {
  return Numbers::random({1, columns}, number, number);
}

TEST(Quantize, KeepsFiniteWeightsFinite) {
  for (const auto& format : {Format<f16>::integers(), Format<f16>::mxfp4()}) {
    for (const int weight : {65504, -65504}) {
      const auto packed = products::quantize(client(), upload<f16>(same(32, weight)), format);
      EXPECT_THAT(download(products::dequantize(client(), packed)),
                  testing::Each(testing::DoubleNear(weight, 65504 / 4.0)));
    }
  }
}

TEST(Pack, TakesSignedZeroPointsWithSignedCodes) {
  const auto packed = products::pack(client(), Format<f16>::integers({.has_zeros = true}),
                                     upload<std::int8_t>(same(16, 3)), upload<float>(same(1, 2)),
                                     upload<float>(same(1, -1)));
  EXPECT_THAT(download(products::dequantize(client(), packed)), testing::Each(8));
}

TEST(Pack, RefusesCodesThatDoNotFit) {
  const auto error_of = [](const Format<f16>& format, const products::Codes& codes) {
    return test::error_from(
        [&] { products::pack(client(), format, codes, upload<float>(same(1, 1))); });
  };
  EXPECT_THAT(error_of(Format<f16>::integers(), upload<std::uint8_t>(same(16, 16))),
              HasSubstr("a code of 16 does not fit 4 bits"));
  EXPECT_THAT(error_of(Format<f16>::integers({8}), upload<cube::e4m3>(same(16, 3))),
              HasSubstr("e4m3 for fp8"));
  EXPECT_THAT(error_of(Format<f16>::fp8(), upload<std::int8_t>(same(16, 3))),
              HasSubstr("e4m3 for fp8"));
  EXPECT_THAT(test::error_from([] {
                products::from_mxfp4<f16>(client(), upload<std::uint8_t>(same(16, 0)),
                                          upload<std::uint8_t>(same(1, 143)));
              }),
              HasSubstr("143 is too great for f16"));
}

}  // namespace
