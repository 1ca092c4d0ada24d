// The plain call on tensors.
#include <random>

#include "matmul/model.hpp"
#include "support/device.hpp"

namespace {

namespace matmul = cube::matmul;
using cube::Tensor;
using matmul::Family;
using matmul::Plan;
using test::Case;
using test::client;
using test::error_from;
using test::expect_right;
using test::Placement;
using test::Types;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Placement flipped{.is_transposed = true};
constexpr auto offset_scheme = matmul::PartitionSchedulerScheme::Offset;

Plan hopper(std::uint32_t n, std::uint32_t k, std::uint32_t teams) {
  return {{.family = Family::Hopper, .tile = {64, n, k}, .teams_m = teams, .stages = 2}};
}
Plan ampere(std::uint32_t k) { return {{Family::Ampere, {16, 16, k}, {2, 2, 2}, 2, 2, 3}}; }
Plan registers() { return {{Family::Registers, {16, 32, 4}, {2, 1, 2}, 2, 2, 3}}; }
Plan host(std::uint32_t tile_rows, matmul::PartitionSize partition) {
  return {
      {.family = Family::Host, .tile = {tile_rows, 32, 32}, .partition = partition, .stages = 1}};
}

Case with(Case trial, const Plan& plan) {
  trial.options.plan = plan;
  return trial;
}

Tensor<float> matrix(const std::vector<float>& numbers, const cube::Dims& shape) {
  return {test::array_of(numbers), shape};
}

TEST(Hopper, TakesEitherOrderOfEachOperandAndRaggedEdges) {
  SKIP_WITHOUT(Wgmma);
  expect_right({with({Types::Bf16, 136, 264, 200}, hopper(256, 64, 2)),
                with({Types::F16, 72, 200, 136, flipped, flipped}, hopper(192, 64, 1)),
                with({Types::Bf16ToF32, 72, 68, 70, flipped, {.padding = 4}}, hopper(64, 64, 1))});
}

TEST(Hopper, GivesACubeOneBlockAfterAnother) {
  SKIP_WITHOUT(Wgmma);
  const std::size_t batches = client().properties().multiprocessors + 3;
  expect_right(
      {with({Types::Bf16, 8, 64, 8, {}, {}, {}, {batches}, {}, {batches}}, hopper(64, 64, 1))});
}

TEST(Hopper, SharesLoadsInACluster) {
  SKIP_WITHOUT(Wgmma);
  Plan plan = hopper(128, 64, 1);
  plan.blueprint.cluster_m = plan.blueprint.cluster_n = 2;
  Plan along_m = plan;
  along_m.blueprint.cluster_n = 1;
  expect_right({with({Types::Bf16, 130, 136, 200}, plan),
                with({Types::Bf16, 16, 112, 72, {}, {}, {}, {2}, {}, {2}}, along_m)});
}

TEST(Hopper, MultipliesTf32AndFp8) {
  SKIP_WITHOUT(Wgmma);
  Case tf32{Types::F32, 70, 40, 72};
  tf32.options.allow_tf32 = true;
  Plan promoting = hopper(64, 128, 2);
  promoting.blueprint.promotes = true;
  promoting.blueprint.partition = {2, 1, 2};
  promoting.blueprint.scheme = offset_scheme;
  expect_right({with(tf32, hopper(32, 32, 1)),
                with({Types::E4m3ToBf16, 140, 72, 400, {}, flipped}, promoting),
                with({Types::E5m2ToE5m2, 20, 144, 32, {}, flipped}, hopper(128, 128, 1))});
}

TEST(Hopper, TransposesASkinnyProductAndSplitsK) {
  SKIP_WITHOUT(Wgmma);
  Plan plan = hopper(8, 64, 1);
  plan.transposes = true;
  Plan split = plan;
  split.splits = 4;
  expect_right({with({Types::Bf16, 1, 136, 136}, plan), with({Types::Bf16, 3, 72, 320}, split)});
}

TEST(Hopper, StoresTransposedTilesInBoxesOfEachHeight) {
  SKIP_WITHOUT(Wgmma);
  const auto transposing = [](std::uint32_t n, std::uint32_t teams, std::uint32_t tiles) {
    Plan plan = hopper(n, 64, teams);
    plan.blueprint.partition.m = tiles;
    plan.transposes = true;
    return plan;
  };
  Case scaled{Types::Bf16, 136, 72, 16, {}, {}, flipped};
  scaled.options = {.alpha = 0.25F, .beta = -1};
  expect_right({with({Types::Bf16, 170, 264, 24}, transposing(160, 2, 2)),
                with({Types::F16, 150, 200, 24, {}, flipped}, transposing(144, 3, 1)),
                with({Types::Bf16, 90, 72, 24}, transposing(80, 1, 1)),
                with(scaled, transposing(64, 1, 1))});
}

TEST(Hopper, StoresTilesThatEndWithinABox) {
  SKIP_WITHOUT(Wgmma);
  Plan two_tiles = hopper(80, 64, 1);
  two_tiles.blueprint.partition.m = 2;
  expect_right({with({Types::Bf16, 136, 168, 24, {}, flipped}, two_tiles),
                with({Types::Bf16ToF32, 70, 88, 24, {}, flipped}, hopper(40, 64, 1))});
}

TEST(Hopper, LoadsABlockAtTheEdgeInPieces) {
  SKIP_WITHOUT(Wgmma);
  Plan in_clusters = hopper(128, 64, 1);
  in_clusters.blueprint.cluster_m = 2;
  expect_right({with({Types::Bf16, 149, 120, 72, {}, flipped}, hopper(96, 64, 2)),
                with({Types::Bf16, 17, 24, 72, {}, flipped}, in_clusters)});
}

TEST(Hopper, RelaysTheLastTurn) {
  SKIP_WITHOUT(Wgmma);
  Plan plan = hopper(8, 64, 1);
  plan.blueprint.relays = true;
  Plan in_clusters = hopper(64, 64, 1);
  in_clusters.blueprint.relays = in_clusters.transposes = true;
  in_clusters.blueprint.cluster_m = 2;
  const std::size_t cubes = client().properties().multiprocessors;
  Case scaled{Types::Bf16, 72, 136, 1400, {}, flipped};
  scaled.options = {.alpha = 0.25F, .beta = -1};
  // Several helpers for each block, and then several blocks for each helper.
  expect_right({with({Types::Bf16, 70, 16, 3000, {}, flipped}, plan), with(scaled, in_clusters),
                with({Types::Bf16, 3, 8 * (cubes * 5 / 8), 1100, {}, flipped}, plan),
                with({Types::Bf16, 3, 8, 40, {}, flipped}, plan)});
}

TEST(Hopper, CopiesWhatIsUnaligned) {
  SKIP_WITHOUT(Wgmma);
  // Only a large result is worth copying back.
  const std::size_t side = test::on_gpu() ? 1501 : 67;
  expect_right({with({Types::Bf16, side, side + 2, 35, {.offset = 1}}, hopper(64, 64, 1))});
}

TEST(Ampere, TakesEitherOrderOfEachOperandAndRaggedEdges) {
  SKIP_WITHOUT(TensorCores);
  Plan rotating = ampere(16);
  rotating.blueprint.scheme = offset_scheme;
  expect_right({with({Types::Bf16, 72, 80, 136}, ampere(16)),
                with({Types::F16, 72, 80, 136, flipped, flipped}, rotating),
                with({Types::Bf16ToF32, 65, 34, 67, {.offset = 1}}, ampere(16))});
}

TEST(Ampere, SpreadsCopiesOverALongStep) {
  SKIP_WITHOUT(TensorCores);
  const Plan long_steps{{Family::Ampere, {16, 16, 16}, {4, 1, 2}, 1, 2, 3}};
  Plan split = long_steps;
  split.splits = 2;
  expect_right({with({Types::Bf16, 72, 40, 136}, long_steps),
                with({Types::F16, 72, 40, 200, flipped, flipped}, split)});
}

TEST(Ampere, MultipliesTf32AndFp8) {
  SKIP_WITHOUT(TensorCores);
  Case tf32{Types::F32, 70, 40, 72};
  tf32.options.allow_tf32 = true;
  expect_right({with(tf32, ampere(8)),
                {.types = Types::E4m3ToBf16,
                 .m = 20,
                 .n = 24,
                 .k = 80,
                 .b = flipped,
                 .options = {.family = Family::Ampere}}});
}

TEST(Ampere, MultipliesFp8AsF16WhereTensorCoresLackIt) {
  EXPECT_EQ(test::fault_in(cube::Client::open("cpu:sm_80"), {Types::E4m3ToBf16, 20, 24, 48}), "");
}

TEST(Registers, TakeEitherOrderOfEachOperandAndRaggedEdges) {
  Plan split = registers();
  split.splits = 3;
  split.blueprint.scheme = offset_scheme;
  const Plan wide{{Family::Registers, {32, 64, 4}, {1, 1, 2}, 2, 1}};
  expect_right({with({Types::F32, 72, 68, 44}, wide),
                with({Types::F32, 36, 68, 12, flipped, flipped}, wide),
                with({Types::F32, 67, 66, 45, flipped, flipped, flipped}, split)});
}

TEST(Registers, MultiplyTheTransposesOfLargeOperands) {
  SKIP_WITHOUT_GPU();
  expect_right({{Types::F32, 1501, 1499, 1100, {}, flipped}});
}

TEST(HostFamily, CopiesBlocksOfEitherOrderWithRaggedEdges) {
  Plan split = host(3, {2, 1, 1});
  split.splits = 2;
  split.transposes = true;
  expect_right({with({Types::F32, 29, 70, 45}, host(4, {3, 2, 1})),
                with({Types::E4m3ToBf16, 13, 33, 70, flipped, flipped, flipped}, split)});
}

TEST(HostFamily, ReadsBInPlaceForAFewRows) {
  expect_right({with({Types::Bf16, 1, 37, 150, {}, flipped}, host(1, {1, 1, 2})),
                with({Types::F16, 3, 70, 41, flipped, {.padding = 3}}, host(2, {1, 2, 1}))});
}

TEST(HostFamily, ListsPlansThatAreAllRight) {
  if (test::on_gpu()) GTEST_SKIP() << "this is for the host device";
  const cube::Client native = cube::Client::open("host");
  for (std::size_t rank = 1; rank <= 8; ++rank) {
    EXPECT_EQ(
        test::fault_in(native, {.types = Types::F32, .m = 250, .n = 270, .k = 140, .rank = rank}),
        "");
  }
}

TEST(Matmul, IsExactOnAwkwardSizesWithNanInThePadding) {
  const std::array<std::size_t, 6> sizes{1, 7, 16, 17, 48, 129};
  const std::array<Placement, 5> placements{
      {{}, flipped, {.padding = 3}, {.is_transposed = true, .padding = 8}, {.step = 0}}};
  std::vector<Case> cases;
  for (std::size_t i = 0; i < 216; i += test::on_gpu() ? 1 : 23) {
    cases.push_back({i % 2 == 0 ? Types::F32 : Types::Bf16, sizes[i % 6], sizes[i / 6 % 6],
                     sizes[i / 36], placements[i % 5], placements[i / 5 % 5],
                     placements[i / 7 % 4]});
  }
  expect_right(cases);
}

TEST(Matmul, BroadcastsBatchesOnAnyAxis) {
  Case trial{Types::Bf16, 8, 64, 16, {}, {}, {}, {2, 1, 2}, {3, 1}, {2, 3, 2}};
  std::vector<Case> cases{test::on_host() ? trial : with(trial, ampere(16))};
  if (client().properties().has(cube::Feature::Wgmma))
    cases.push_back(with(trial, hopper(64, 64, 1)));
  expect_right(cases);
}

TEST(Matmul, ScalesByAlphaAndAddsBetaTimesTheOldResult) {
  Case trial{Types::Bf16, 20, 72, 200, {}, {}, flipped};
  trial.options = {.alpha = -0.5F, .beta = 2};
  expect_right({trial});
}

TEST(Matmul, GivesZerosForAnEmptySum) {
  const auto out = matrix(std::vector(6, NAN), {2, 3});
  matmul::launch(client(), matrix({}, {2, 0}), matrix({}, {0, 3}), out);
  EXPECT_THAT(test::read(out), ElementsAre(0, 0, 0, 0, 0, 0));
}

TEST(Matmul, DoesNothingForAnEmptyResult) {
  const auto memory = test::array_of<float>({5});
  matmul::launch(client(), matrix({}, {0, 1}), matrix({1}, {1, 1}), Tensor<float>(memory, {0, 1}));
  EXPECT_THAT(test::read(memory), ElementsAre(5));
}

TEST(Matmul, TakesMoreBatchesThanAGridHasRows) {
  const Plan smallest{{Family::Ampere, {16, 16, 16}}};
  const Case trial{Types::F16, 1, 1, 2, {}, {}, {}, {70'000}, {70'000}, {70'000}};
  expect_right({test::on_checker() ? with(trial, smallest) : trial});
}

TEST(Matmul, KeepsEveryBitOfAFloatUnlessTf32IsAskedFor) {
  const auto a = matrix(std::vector(4, 1 + 0x1p-12F), {2, 2});
  const auto identity = matrix({1, 0, 0, 1}, {2, 2});
  const auto out = client().empty_tensor<float>({2, 2});
  matmul::launch(client(), a, identity, out);
  EXPECT_THAT(test::read(out), Each(1 + 0x1p-12F));
  matmul::launch(client(), a, identity, out, {.allow_tf32 = true});
  EXPECT_THAT(test::read(out), Each(test::on_host() ? 1 + 0x1p-12F : 1));
}

TEST(Matmul, GivesTheSameBitsEachTimeThatItSplitsK) {
  std::vector<float> numbers(8 * 512);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::sin(static_cast<float>(i));
  const auto a = matrix(numbers, {8, 512});
  const auto b = matrix(numbers, {512, 8});
  Plan plan = registers();
  plan.splits = 16;
  const auto multiply = [&] {
    const auto out = client().empty_tensor<float>({8, 8});
    matmul::launch(client(), a, b, out, {.plan = plan});
    return test::read(out);
  };
  const std::vector<float> first = multiply();
  for (int i = 0; i < (test::on_checker() ? 1 : 50); ++i) EXPECT_EQ(multiply(), first);
}

Case random_case(unsigned seed, std::size_t largest) {
  std::mt19937 random(seed);
  const auto below = [&](std::size_t limit) { return random() % limit; };
  const bool is_aligned = below(3) != 0;
  const std::size_t unit = is_aligned ? 16 : 1;
  const auto size = [&] { return (below(below(4) == 0 ? 32 / unit : largest / unit) + 1) * unit; };
  const auto placement = [&] {
    return Placement{below(2) == 0, below(3) * unit, below(2) * unit, below(12) == 0 ? 2U : 1U};
  };
  Case trial{
      static_cast<Types>(below(6)), size(), size(), size(), placement(), placement(), placement()};
  if (below(4) == 0) {
    trial.batches_of_out = {below(2) + 1, below(2) + 1};
    trial.batches_of_a = {trial.batches_of_out[0], 1};
    if (below(2) == 0) trial.batches_of_b = trial.batches_of_out;
  }
  if (below(4) == 0) trial.options = {.alpha = 0.25F, .beta = -1};
  trial.options.allow_tf32 = below(2) == 0;
  trial.rank = below(2) * below(1000);
  trial.has_integers = below(2) == 0;
  trial.seed = seed;
  return trial;
}

TEST(Matmul, AgreesWithDoublesOnRandomProblems) {
  std::vector<Case> cases;
  const unsigned count = test::on_host() ? 24 : 6;
  const std::size_t largest = test::on_host() ? 288 : 80;
  for (unsigned seed = 1; seed <= (test::on_gpu() ? 500 : count); ++seed) {
    cases.push_back(random_case(seed, test::on_gpu() ? 640 : largest));
  }
  expect_right(cases);
}

TEST(Tuning, AddsToTheResultOnceAndSuitsLaterShapesAndPitches) {
  const matmul::Options tuning{
      .beta = 1, .tune = true, .family = test::on_host() ? Family::Host : Family::Ampere};
  expect_right(
      {{.types = Types::F16, .m = 16, .n = 16, .k = 64, .a = {.padding = 64}, .options = tuning},
       {.types = Types::F16, .m = 16, .n = 16, .k = 48, .a = {.padding = 82}, .options = tuning}});
}

TEST(Selection, ListsOnlyPlansThatFitEachArchitecture) {
  using cube::Scalar;
  for (const char* name : {"cpu:sm_80", "cpu:sm_86", "cpu:sm_89", "cpu:sm_90"}) {
    const cube::DeviceProperties device = cube::Client::open(name).properties();
    const Family best = device.architecture == 90 ? Family::Hopper : Family::Ampere;
    for (const auto& [element, bytes] :
         {std::pair{Scalar::F32, 4U}, {Scalar::TF32, 4U}, {Scalar::BF16, 2U}, {Scalar::E4M3, 1U}}) {
      SCOPED_TRACE(testing::Message() << name << " with numbers of " << bytes << " bytes");
      const matmul::Storage aligned{.alignment = 128, .line_width = 16 / bytes};
      const auto plans = matmul::plans_for(
          {element, bytes, bytes, 1, 3072, 3072, 3072, aligned, aligned, aligned}, device);
      ASSERT_FALSE(plans.empty());
      EXPECT_EQ(plans[0].blueprint.family, element == Scalar::F32 ? Family::Registers : best);
      for (const auto& [blueprint, splits, transposes] : plans) {
        const std::size_t stage =
            bytes * (blueprint.block_m() + blueprint.block_n()) * blueprint.block_k();
        EXPECT_LE(stage * blueprint.stages * blueprint.resident_cubes, device.max_shared_bytes);
      }
    }
  }
}

TEST(Selection, ChoosesPlansThatRunWhereSharedMemoryIsSmall) {
  const cube::Client ada = cube::Client::open("cpu:sm_89");
  for (const Types types : {Types::F32, Types::Bf16, Types::E4m3ToBf16}) {
    EXPECT_EQ(test::fault_in(ada, {types, 48, 32, 32}), "");
  }
}

TEST(Selection, SplitsALongSumOverAFewBlocks) {
  const matmul::Storage aligned{.alignment = 128, .line_width = 4};
  const matmul::Problem problem{cube::Scalar::F32, 4,       4,       1,      64, 64,
                                100'000,           aligned, aligned, aligned};
  cube::DeviceProperties device = client().properties();
  if (test::on_host()) device.multiprocessors = 128;
  EXPECT_GT(matmul::plans_for(problem, device)[0].splits, 16U);
}

TEST(Selection, GivesAVectorTheNarrowestTile) {
  const matmul::Storage aligned{.alignment = 128, .line_width = 8};
  matmul::Problem problem{cube::Scalar::BF16, 2, 2, 1, 1, 0, 2048, aligned, aligned, aligned};
  problem.rhs.order = matmul::MatrixOrder::ColumnMajor;
  cube::DeviceProperties device = cube::Client::open("cpu:sm_90").properties();
  device.multiprocessors = 132;
  for (const std::size_t n : {2048, 6144, 11'008, 16'384}) {
    problem.n = n;
    EXPECT_EQ(matmul::plans_for(problem, device)[0].blueprint.tile.n, 8U) << n;
  }
}

std::string refusal(const cube::Dims& a, const cube::Dims& b, const cube::Dims& out,
                    const matmul::Options& options = {}) {
  const auto tensor = [](const cube::Dims& shape) { return client().empty_tensor<float>(shape); };
  return error_from([&] { matmul::launch(client(), tensor(a), tensor(b), tensor(out), options); });
}

TEST(Refusals, ShowTheShapes) {
  EXPECT_THAT(refusal({2, 3}, {4, 5}, {2, 5}),
              AllOf(HasSubstr("[2, 3] by [4, 5] into [2, 5]"), HasSubstr("as many columns")));
  EXPECT_THAT(refusal({2, 3}, {3, 5}, {5, 2}), HasSubstr("the rows of the first"));
  EXPECT_THAT(refusal({4, 2, 3}, {3, 5}, {2, 5}), HasSubstr("must broadcast"));
  EXPECT_THAT(refusal({3}, {3, 5}, {1, 5}), HasSubstr("at least 2 axes"));
  EXPECT_THAT(refusal({0, 1UL << 31}, {1UL << 31, 0}, {0, 0}), HasSubstr("may each be up to"));
}

TEST(Refusals, CoverAResultThatWouldRace) {
  const auto a = matrix({1, 2, 3, 4}, {2, 2});
  const auto b = matrix({1, 2, 3, 4}, {2, 2});
  const Tensor<float> broadcast(test::zeros<float>(2), {2, 2}, {0, 1});
  EXPECT_THAT(error_from([&] { matmul::launch(client(), a, b, broadcast); }),
              HasSubstr("cannot be broadcast"));
  const Tensor<float> folded(test::zeros<float>(3), {2, 2}, {1, 1});
  EXPECT_THAT(error_from([&] { matmul::launch(client(), a, b, folded); }),
              HasSubstr("overlap itself"));
  EXPECT_THAT(error_from([&] { matmul::launch(client(), a, b, b); }), HasSubstr("over an operand"));
}

TEST(Refusals, SayWhatIsWrongWithAPlan) {
  const auto following = [](const Plan& plan) {
    return refusal({2, 2}, {2, 2}, {2, 2}, {.plan = plan});
  };
  EXPECT_THAT(following({}), HasSubstr("each size must be from 1 to 256"));
  EXPECT_THAT(following(ampere(8)), HasSubstr("allow_tf32"));
  Plan odd = registers();
  odd.blueprint.teams_m = 3;
  EXPECT_THAT(following(odd), HasSubstr("powers of two"));
  odd.blueprint.relays = true;
  EXPECT_THAT(following(odd), HasSubstr("only the hopper family relays"));
  EXPECT_THAT(refusal({2, 2}, {2, 2}, {2, 2}, {.family = Family::Ampere}),
              HasSubstr("no ampere kernel"));
}

}  // namespace
