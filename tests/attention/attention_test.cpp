// The library against its model, by each engine that the device has.
#include <cube/cube.hpp>
#include <random>

#include "model.hpp"
#include "support/device.hpp"

namespace {

namespace attention = cube::attention;
using cube::tiles::Engine;
using test::AttentionTrial;
using test::Keeping;
using test::Position;
using test::Strides;
using test::Types;

bool is_causal(const Position& at) { return at.key - at.past <= at.query; }

class Attention : public testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam() == Engine::Wgmma) SKIP_WITHOUT(Wgmma);
    if (GetParam() == Engine::Mma) SKIP_WITHOUT(TensorCores);
  }

  static void expect_right(AttentionTrial trial) {
    trial.options.plan.engine = GetParam();
    // A small problem would be split, and is not unless the test says so.
    trial.options.plan.splits = std::max(trial.options.plan.splits, 1U);
    test::expect_right(trial);
  }

  /// The plain engine gives few queries a plane each, unless the plan speaks of tiles.
  static void expect_right_with_few_queries(AttentionTrial trial) {
    expect_right(trial);
    trial.options.plan.groups = 1;
    if (GetParam() == Engine::Plain) expect_right(trial);
  }
};

std::string name_of(const testing::TestParamInfo<Engine>& engine) {
  return std::array{"Wgmma", "Mma", "Plain"}[static_cast<int>(engine.param)];
}

INSTANTIATE_TEST_SUITE_P(By, Attention, testing::Values(Engine::Wgmma, Engine::Mma, Engine::Plain),
                         name_of);

TEST_P(Attention, TakesLengthsThatEndWithinABlock) {
  expect_right(
      {.queries = {130}, .keys = {261}, .key_size = 24, .value_size = 8, .has_backward = true});
}

TEST_P(Attention, SharesKeysAmongCausalHeads) {
  expect_right({.queries = {140},
                .keys = {150},
                .heads = 2,
                .key_size = 16,
                .strides = Strides::HeadsInside,
                .types = Types::F16,
                .has_backward = true,
                .options = {.mask = attention::causal(), .repeatable = true},
                .keeps = is_causal});
}

TEST_P(Attention, KeepsRaggedSequencesApart) {
  expect_right_with_few_queries({.queries = {3, 0, 70, 9},
                                 .keys = {40, 7, 66, 0},
                                 .key_size = 8,
                                 .query_keeping = Keeping::Ragged,
                                 .key_keeping = Keeping::Ragged,
                                 .has_backward = true,
                                 .options = {.mask = attention::causal()},
                                 .keeps = is_causal,
                                 .sinks = {0.5F}});
}

TEST_P(Attention, DecodesFromPagesInSplits) {
  expect_right_with_few_queries({.queries = {1, 1},
                                 .keys = {300, 17},
                                 .heads = 4,
                                 .key_heads = 2,
                                 .key_size = 16,
                                 .key_keeping = Keeping::Paged,
                                 .options = {.plan = {.splits = 2}},
                                 .sinks = {0, 1, 2, -INFINITY}});
}

TEST_P(Attention, ConvertsACacheOfFp8) {
  expect_right_with_few_queries({.queries = {2},
                                 .keys = {140},
                                 .heads = 3,
                                 .key_size = 24,
                                 .key_keeping = Keeping::Paged,
                                 .page_size = 2,
                                 .types = Types::Bf16OnE4m3,
                                 .options = {.key_scale = 0.5F, .value_scale = 3}});
}

TEST_P(Attention, ScoresAFewQueriesThroughAWindow) {
  const auto keeps = [](Position at) { return is_causal(at) && at.key + 40 * at.head > 150; };
  const auto bias = [](Position at) { return static_cast<float>(at.head * at.query - at.key % 3); };
  expect_right(
      {.queries = {2},
       .keys = {150},
       .heads = 6,
       .key_size = 72,
       .value_size = 40,
       .options = {.mask = keeps, .score = [=](float x, Position at) { return x + bias(at); }},
       .keeps = keeps,
       .score = [=](double x, Position at) { return x + bias(at); }});
}

/// These differ only above the tile layer, so they run on the device's own engine.
void expect_right_whole(AttentionTrial trial) {
  trial.options.plan.splits = std::max(trial.options.plan.splits, 1U);
  test::expect_right(trial);
}

TEST(Variants, TakeAUsersOwnMaskAndScoreWithTheirTensors) {
  const std::vector<int> limits{5, 0, 129};
  const std::vector<float> gains = test::iota<float>(131, -60);
  const attention::Mask mask = [limit = test::array_of(limits)](Position at) {
    return at.key >= limit[at.head] && at.query % 7 != 0;
  };
  const auto gain = [all = test::array_of(gains)](float /*x*/, Position at) {
    return all[at.key] / 50;
  };
  expect_right_whole(
      {.queries = {33},
       .keys = {131},
       .heads = 3,
       .key_size = 8,
       .has_backward = true,
       .options = {.mask = mask,
                   .score = {[=](float x, Position at) { return x * gain(x, at); }, gain}},
       .keeps = [&](Position at) { return at.key >= limits[at.head] && at.query % 7 != 0; },
       .score = [&](double x, Position at) { return x * gains[at.key] / 50; }});
}

TEST(Variants, OfTheStockCompose) {
  std::vector<int> ids(200);
  for (int i = 0; i < 200; ++i) ids[i] = i / 75 % 2;
  const attention::Options options{
      .mask = attention::window(100, 3) & attention::documents({test::array_of(ids), {200}}),
      .score = attention::soft_cap(2).then(attention::alibi(test::array_of<float>({0.05F})))};
  expect_right_whole({.queries = {190},
                      .keys = {200},
                      .key_size = 8,
                      .has_backward = true,
                      .options = options,
                      .keeps =
                          [&](Position at) {
                            const int own = at.query + 10;
                            return at.key >= own - 100 && at.key <= own + 3 &&
                                   ids[own] == ids[at.key];
                          },
                      .score =
                          [](double x, Position at) {
                            return 2 * std::tanh(x / 2) - 0.05 * std::abs(at.query + 10 - at.key);
                          }});
}

TEST(Variants, SeeTheRightDistancesInFullBlocks) {
  const auto distance = [](Position at) { return at.query + 128 - at.key; };
  expect_right_whole(
      {.queries = {128},
       .keys = {256},
       .key_size = 8,
       .options = {.mask = attention::window(250, 5),
                   .score = attention::alibi(test::array_of<float>({0.3F}))},
       .keeps = [&](Position at) { return distance(at) <= 250 && distance(at) >= -5; },
       .score = [&](double x, Position at) { return x - 0.3 * std::abs(distance(at)); }});
}

TEST(Variants, AreSurveyedInLargerCellsOverManyKeys) {
  const auto keeps = [](Position at) { return at.key % 66'000 == 127; };
  expect_right_whole({.queries = {1},
                      .keys = {132'200},
                      .key_size = 8,
                      .options = {.mask = keeps},
                      .keeps = keeps});
}

TEST(Variants, MayHaveNoSlopeWhereTheyAreMasked) {
  const auto decay = [](Position at) { return 1 / std::sqrt(float(at.query - at.key + 1)); };
  expect_right_whole({.queries = {9},
                      .keys = {9},
                      .key_size = 8,
                      .has_backward = true,
                      .options = {.mask = attention::causal(),
                                  .score = {[=](float x, Position at) { return x * decay(at); },
                                            [=](float /*x*/, Position at) { return decay(at); }}},
                      .keeps = is_causal,
                      .score = [=](double x, Position at) { return x * decay(at); }});
}

TEST(Variants, MayRiseSteeplyOrHideKeysBehindAHugeNumber) {
  const auto offset = [](Position at) {
    return at.key >= 200 ? -1e30F
                         : static_cast<float>(at.query % 3 - 1) * static_cast<float>(at.key);
  };
  expect_right_whole({.queries = {3},
                      .keys = {400},
                      .key_size = 8,
                      .options = {.score = [=](float x, Position at) { return x + offset(at); }},
                      .score = [=](double x, Position at) { return x + offset(at); }});
}

TEST(Variants, SkipTheBlocksThatAMaskDrops) {
  // A step that was taken would multiply its NaNs by zero.
  std::vector<cube::bf16> numbers(1024 * 8, cube::bf16(NAN));
  std::fill_n(numbers.begin() + 256 * 8, 256 * 8, cube::bf16(2));
  const cube::Tensor<cube::bf16> keys(test::array_of(numbers), {1, 1, 1024, 8});
  const cube::Tensor<cube::bf16> q(test::zeros<cube::bf16>(8), {1, 1, 1, 8});
  attention::Options options{.mask = [](int /*query*/, int key) { return key / 256 == 1; }};
  options.mask = attention::surveyed(test::client(), q.shape(), keys.shape(), options);
  attention::forward(test::client(), q, keys, keys, q, options);
  EXPECT_THAT(test::read(q), testing::Each(cube::bf16(2)));
}

TEST(Decoding, ReadsItsLengthsAtEachReplayOfAGraph) {
  const cube::Tensor<cube::f16> q(test::zeros<cube::f16>(8), {1, 1, 1, 8});
  const cube::Tensor<cube::f16> cache(test::counting<cube::f16>(300), {1, 1, 300, 8}, {0, 0, 1, 0});
  const auto out = test::client().empty_tensor<cube::f16>(q.shape());
  const auto length = test::zeros<int>(1);
  const cube::Graph step = test::client().capture([&] {
    test::for_each_unit(
        1, [grown = length.as_slice_mut_unsafe()](std::size_t /*i*/) { grown[0] += 129; });
    attention::forward(test::client(), q, cache, cache, out, {.key_lengths = length});
  });
  for (const float mean : {64.0F, 128.5F}) {
    test::client().replay(step);
    EXPECT_THAT(test::read(out), testing::Each(cube::f16(mean)));
  }
}

TEST(Shapes, MayHaveAnyStridesAndANegativeScale) {
  expect_right_whole({.queries = {5, 5},
                      .keys = {20, 9},
                      .heads = 2,
                      .key_heads = 2,
                      .key_size = 8,
                      .key_keeping = Keeping::Lengths,
                      .strides = Strides::Awkward,
                      .has_backward = true,
                      .options = {.scale = -0.3F}});
}

TEST(Shapes, MayHaveWideHeads) {
  expect_right_whole(
      {.queries = {20}, .keys = {70}, .key_size = 256, .value_size = 136, .has_backward = true});
  expect_right_whole({.queries = {70}, .keys = {40}, .key_size = 72, .has_backward = true});
}

TEST(Shapes, MayFillThreeGroups) {
  expect_right_whole({.queries = {180},
                      .keys = {140},
                      .key_size = 8,
                      .options = {.mask = attention::causal()},
                      .keeps = is_causal});
}

TEST(Shapes, MayBeEmpty) {
  expect_right_whole({.queries = {3}, .keys = {0}, .key_size = 8, .has_backward = true});
  expect_right_whole({.queries = {0}, .keys = {3}, .key_size = 8, .has_backward = true});
}

TEST(Shapes, MayHaveSinglePagesAndMoreBlocksThanCubes) {
  const auto batch = test::client().properties().multiprocessors + 3;
  AttentionTrial trial{.queries = std::vector(batch, 1),
                       .key_size = 8,
                       .key_keeping = Keeping::Paged,
                       .page_size = 1,
                       .options = {.plan = {.step = 32}}};
  for (unsigned i = 0; i < batch; ++i) trial.keys.push_back(i % 32 == 1 ? 40 : 0);
  expect_right_whole(trial);
}

/// A GPU has the time for more, and larger.
class Random : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(Seeds, Random, testing::Range(0, 12));

TEST_P(Random, ShapesOfEveryKindAgreeWithTheModel) {
  if (GetParam() >= 2) SKIP_WITHOUT_GPU();
  std::mt19937 random(GetParam() + 100 * testing::UnitTest::GetInstance()->random_seed() *
                                       GTEST_FLAG_GET(shuffle));
  const auto below = [&](int end) { return static_cast<int>(random() % end); };
  const int longest = test::on_checker() ? 80 : 400;
  AttentionTrial trial{.key_heads = 1 + below(2),
                       .key_size = 8 * (1 + below(test::on_checker() ? 8 : 32)),
                       .query_keeping = below(2) == 0 ? Keeping::Dense : Keeping::Ragged,
                       .key_keeping = Keeping(below(4)),
                       .page_size = 1 << below(9),
                       .strides = Strides(below(3)),
                       .types = Types(below(below(3) == 0 ? 4 : 2))};
  trial.heads = trial.key_heads * (1 + below(3));
  trial.has_backward = trial.key_keeping != Keeping::Paged;
  const int most_queries = below(3) == 0 ? 4 : longest;
  for (int batch = 1 + below(2); batch-- > 0;) {
    const auto next = [&](std::vector<int>& lengths, Keeping keeping, int most) {
      lengths.push_back(keeping == Keeping::Dense && !lengths.empty() ? lengths[0]
                                                                      : 1 + below(most));
    };
    next(trial.queries, trial.query_keeping, most_queries);
    next(trial.keys, trial.key_keeping, longest);
  }
  if (below(2) == 0) trial.options.mask = attention::causal(), trial.keeps = is_causal;
  trial.options.repeatable = below(2) == 0;
  trial.options.plan.splits = below(3);
  SCOPED_TRACE(testing::Message() << "the heads are of " << trial.key_size);
  test::expect_right(trial);
}

}  // namespace
