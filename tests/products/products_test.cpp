// The library against its model.
#include "model.hpp"

namespace {

namespace products = cube::products;
using products::Block;
using test::ConvolutionTrial, test::Element, test::Engine, test::LinearTrial, test::Order,
    test::Output;

class Linear : public test::ByEngine {
 protected:
  static void expect_right(const LinearTrial& trial) { by_this_engine(trial); }
};
ON_EACH_ENGINE(Linear);

TEST_P(Linear, TakesExtentsThatEndWithinABlock) {
  expect_right({.m = 70,
                .n = 136,
                .k = 200,
                .output = Output::Bf16,
                .options = {.plan = {.groups = 2, .tiles = 1, .rows = 48}}});
}

TEST_P(Linear, TakesTransposedWeightsInSplits) {
  expect_right({.m = 5,
                .n = 72,
                .k = 300,
                .element = Element::F16,
                .of_x = Order::Gapped,
                .of_weights = Order::Reversed,
                .of_out = Order::Reversed,
                .options = {.plan = {.splits = 2}}});
}

TEST_P(Linear, DecodesInt4WithZeroPoints) {
  expect_right({.m = 9, .n = 70, .k = 330, .packing = {4, 32, true}});
}

TEST_P(Linear, DecodesInt8ForAPair) {
  expect_right({.m = 33, .n = 64, .k = 128, .packing = {8, 0}, .is_pair = true});
}

TEST_P(Linear, ScalesFp8ByBlocks) {
  expect_right({.m = 40,
                .n = 144,
                .k = 272,
                .element = Element::E4m3,
                .x_scales = Block::Of1x128,
                .weight_scales = Block::Of128x128,
                .options = {.plan = {.groups = 2, .tiles = 2}}});
}

TEST_P(Linear, AddsInt8Exactly) {
  expect_right({.m = 35, .n = 68, .k = 160, .element = Element::Int8, .output = Output::Int});
}

TEST_P(Linear, GroupsGatheredRowsAndLeavesTheRest) {
  expect_right({.m = 190,
                .n = 16,
                .k = 72,
                .output = Output::Bf16,
                .offsets = {2, 2, 167, 168, 168, 185},
                .gathered_from = 30,
                .options = {.plan = {.groups = 1, .rows = 128}}});
}

TEST(Linears, ShareLongGroupsInClusters) {
  SKIP_WITHOUT(Wgmma);
  test::expect_right(LinearTrial{.m = 500,
                                 .n = 136,
                                 .k = 72,
                                 .output = Output::Bf16,
                                 .offsets = {1, 30, 30, 500},
                                 .options = {.plan = {.groups = 1, .tiles = 1, .rows = 256}}});
}

TEST(Linears, DecodeWeightsThatEndWithinASquareByTheirOwnPlan) {
  test::expect_right(LinearTrial{.m = 1, .n = 70, .k = 202, .packing = {4, 16, true}});
  test::expect_right(LinearTrial{.m = 6, .n = 9, .k = 192, .packing = {8, 128}, .is_pair = true});
}

TEST(Linears, TakeARowOrTwoAsVectors) {
  test::expect_right(LinearTrial{.m = 1, .n = 19, .k = 264});
  test::expect_right(LinearTrial{.m = 2, .n = 5, .k = 4096, .is_pair = true});
  test::expect_right(LinearTrial{.m = 2, .n = 3, .k = 16'392, .element = Element::F16});
  test::expect_right(
      LinearTrial{.m = 1, .n = 3, .k = 16'392, .options = {.constant_weights = true}});
}

TEST(Linears, GroupPackedPairs) {
  test::expect_right(LinearTrial{.m = 150,
                                 .n = 24,
                                 .k = 64,
                                 .element = Element::F16,
                                 .packing = {2, 16, true},
                                 .offsets = {0, 100, 150},
                                 .is_pair = true});
}

TEST(Linears, ScaleGatheredRowsAndTheirWeights) {
  test::expect_right(LinearTrial{.m = 20,
                                 .n = 24,
                                 .k = 144,
                                 .element = Element::Int8,
                                 .x_scales = Block::Row,
                                 .weight_scales = Block::Row,
                                 .offsets = {0, 3, 20},
                                 .gathered_from = 9});
  test::expect_right(LinearTrial{.m = 20,
                                 .n = 24,
                                 .k = 270,
                                 .element = Element::E5m2,
                                 .x_scales = Block::Tensor,
                                 .weight_scales = Block::Of1x128,
                                 .options = {.plan = {.splits = 2}}});
}

TEST(Linears, ScaleManyRowsByBlocks) {
  for (const std::uint32_t rows : {64, 96}) {
    test::expect_right(LinearTrial{.m = 130,
                                   .n = 136,
                                   .k = 144,
                                   .element = Element::E4m3,
                                   .output = rows == 64 ? Output::Bf16 : Output::Float,
                                   .x_scales = Block::Of1x128,
                                   .weight_scales = Block::Of128x128,
                                   .options = {.plan = {.rows = rows, .splits = 1}}});
  }
}

TEST(Linears, TellAnEpilogueItsPositionWhateverTheirScales) {
  const auto zeros = [](std::size_t rows) {
    return test::upload<cube::e4m3>(test::Numbers::random({rows, 256}, 0, 0));
  };
  const products::Scaled x{zeros(130), test::upload<float>(test::Numbers::random({130, 2}, 1, 2))};
  for (const std::uint32_t splits : {1, 2}) {
    const auto out = test::client().empty_tensor<float>({130, 8});
    products::linear(test::client(), x, zeros(8), out,
                     [](float sum, products::Position at) {
                       return sum + float(at.group + at.row * 8 + at.column);
                     },
                     {.plan = {.splits = splits}});
    test::expect_near(test::download(out), test::iota<double>(out.len()));
  }
}

TEST(Linears, MayBeEmpty) {
  test::expect_right(LinearTrial{.m = 0, .n = 8, .k = 16});
  test::expect_right(LinearTrial{.m = 8, .n = 0, .k = 16});
  test::expect_right(LinearTrial{.m = 3, .n = 8, .k = 0, .offsets = {0, 1, 2}, .is_pair = true});
  test::expect_right(LinearTrial{.m = 3, .n = 8, .k = 16, .offsets = {0, 0, 0}});
}

TEST(Linears, MayHaveMoreBlocksThanCubes) {
  const int groups = static_cast<int>(test::client().properties().multiprocessors) + 3;
  test::expect_right(LinearTrial{.m = std::size_t(groups),
                                 .n = 8,
                                 .k = 8,
                                 .offsets = test::iota<int>(groups + 1),
                                 .options = {.plan = {.groups = 1, .resident = 1}}});
}

class Convolution : public test::ByEngine {
 protected:
  static void expect_right(const ConvolutionTrial& trial) { by_this_engine(trial); }
};
ON_EACH_ENGINE(Convolution);

TEST_P(Convolution, StridesPadsAndDilatesInGroups) {
  expect_right({.images = {2, 9, 8, 32},
                .filters = {48, 3, 2, 16},
                .convolution = {.stride = {2, 1}, .padding = {1}, .dilation = {1, 2}, .groups = 2},
                .has_epilogue = true});
}

TEST(Convolutions, TakePixelsAsFeaturesWhereTheFiltersAreFew) {
  test::expect_right(ConvolutionTrial{.images = {1, 70, 70, 8},
                                      .filters = {8, 2, 2, 8},
                                      .convolution = {.padding = {1}},
                                      .has_epilogue = true});
}

TEST(Convolutions, TakeThreeChannelsFirst) {
  test::expect_right(
      ConvolutionTrial{.images = {1, 9, 9, 3},
                       .filters = {16, 5, 5, 3},
                       .convolution = {.stride = {2}, .padding = {2}, .channels_first = true},
                       .output = Output::Bf16});
}

TEST(Convolutions, RunAlongOneAxisOrThree) {
  test::expect_right(
      ConvolutionTrial{.images = {2, 20, 16},
                       .filters = {8, 4, 16},
                       .convolution = {.padding = {3}, .padding_after = cube::Dims{0}},
                       .element = Element::Int8,
                       .output = Output::Int});
  test::expect_right(ConvolutionTrial{.images = {1, 3, 4, 5, 4},
                                      .filters = {8, 2, 3, 2, 4},
                                      .convolution = {.padding = {1, 0, 1}},
                                      .element = Element::Float});
}

TEST(Convolutions, MayBeDepthwise) {
  test::expect_right(ConvolutionTrial{.images = {2, 6, 5, 10},
                                      .filters = {20, 3, 3, 1},
                                      .convolution = {.padding = {1}, .groups = 10},
                                      .element = Element::F16,
                                      .has_epilogue = true});
}

/// A GPU has the time for more, and larger.
class Random : public testing::TestWithParam<int> {
 protected:
  std::size_t below(std::size_t end) { return random_() % end; }
  /// Mostly a multiple of 16, as tensor maps need.
  std::size_t extent(std::size_t most) {
    const std::size_t any = 1 + below(test::on_checker() ? most : 5 * most);
    return below(3) == 0 ? any : cube::library::round_up(any, 16);
  }
  Order order() { return Order(below(4) == 0 ? below(3) : 0); }

 private:
  std::mt19937 random_{GetParam() + 100U * testing::UnitTest::GetInstance()->random_seed() *
                                        GTEST_FLAG_GET(shuffle)};
};
INSTANTIATE_TEST_SUITE_P(Seeds, Random, testing::Range(0, 6));

TEST_P(Random, LinearsAgreeWithTheModel) {
  LinearTrial trial{extent(150),
                    extent(150),
                    (extent(300) + 1) / 2 * 2,
                    Element(below(2) * below(6)),
                    Output(below(2)),
                    order(),
                    order(),
                    order()};
  if (trial.element <= Element::F16 && below(3) != 0)
    trial.packing = {2U << below(3), below(4) == 0 ? 0 : 16U << below(5), below(2) == 0};
  if (trial.element >= Element::E4m3) {
    if (below(4) != 0) trial.x_scales = Block(below(4));
    if (below(4) != 0) trial.weight_scales = Block(below(4));
  }
  if (below(3) == 0) {
    for (std::size_t i = 2 + below(4); i-- > 0;) trial.offsets.push_back(int(below(trial.m + 1)));
    std::ranges::sort(trial.offsets);
  }
  if (below(3) == 0) trial.gathered_from = extent(50);
  trial.is_pair = below(3) == 0;
  trial.options.few_kernels = below(3) == 0;
  trial.options.plan.splits = below(3);
  test::expect_right(trial);
}

TEST_P(Random, ConvolutionsAgreeWithTheModel) {
  const std::size_t axes = 1 + below(3), groups = 1 + below(2) * below(4), channels = extent(20);
  std::vector<std::size_t> images{1 + below(2)}, filters{groups * extent(30)}, stride, padding,
      dilation;
  for (std::size_t axis = 0; axis < axes; ++axis) {
    filters.push_back(1 + below(3));
    stride.push_back(1 + below(3));
    padding.push_back(below(3));
    dilation.push_back(1 + below(2));
    images.push_back(filters.back() * dilation.back() + below(60 / axes / axes / axes));
  }
  images.push_back(groups * channels);
  filters.push_back(channels);
  test::expect_right(ConvolutionTrial{images,
                                      filters,
                                      {stride, padding, dilation, groups, {}, below(3) == 0},
                                      Element(below(2) * below(6)),
                                      Output(below(2)),
                                      below(2) == 0});
}

}  // namespace
