// Some tensor cores keep only 13 bits of a sum of fp8, and the CPU device does as they do.
#include <cube/matmul/levels.hpp>

#include "support/device.hpp"

namespace {

namespace matmul = cube::matmul;
using cube::Client;
using cube::e4m3;
using testing::Each;

constexpr std::size_t side = 16, k = 256;
/// The first product is 2^16, the last 128 are each 1, and the rest are 0.
constexpr float exact = 65'536 + 128, with_lost_bits = 65'536;

template <class Multiply>
std::vector<float> sums_on(const Client& client, Multiply multiply) {
  std::vector<e4m3> rows(side * k);
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = e4m3(i % k == 0 ? 256 : i % k / 128);
  const cube::Tensor<e4m3> a(client.create(rows), {side, k});
  const auto out = client.empty_tensor<float>({side, side});
  multiply(a, matmul::transposed(a), out);
  return client.read(out);
}

/// With one cube for all of k.
matmul::Options whole_sum(const Client& client, matmul::Family family, bool fast) {
  const matmul::Storage aligned{.alignment = 128, .line_width = 16};
  const auto plans = matmul::plans_for(
      {cube::Scalar::E4M3, 1, 4, 1, side, side, k, aligned, aligned, aligned, fast},
      client.properties());
  return {.fast_accumulation = fast, .plan = *std::ranges::find_if(plans, [&](const auto& plan) {
                                       return plan.blueprint.family == family && plan.splits == 1;
                                     })};
}

std::vector<float> sums_with(const Client& client, const matmul::Options& options) {
  return sums_on(client, [&](const auto& a, const auto& b, const auto& out) {
    matmul::launch(client, a, b, out, options);
  });
}

TEST(Fp8Sums, AreFloatsOnEveryDevice) {
  EXPECT_THAT(sums_with(test::client(), {}), Each(exact));
  for (const char* name : {"cpu:sm_80", "cpu:sm_89", "cpu:sm_120"})
    EXPECT_THAT(sums_with(Client::open(name), {}), Each(exact)) << name;
}

TEST(Fp8Sums, LoseBitsOnSm89OnlyWithFastAccumulation) {
  const Client ada = Client::open("cpu:sm_89");
  matmul::Options options = whole_sum(ada, matmul::Family::Ampere, true);
  EXPECT_THAT(sums_with(ada, options), Each(with_lost_bits));
  EXPECT_THAT(sums_with(Client::open("cpu:sm_120"), options), Each(exact));
  options.fast_accumulation = false;
  EXPECT_THAT(sums_with(ada, options), Each(exact));
}

TEST(Fp8Sums, LoseBitsInWgmmaOnlyWithFastAccumulation) {
  SKIP_WITHOUT(Wgmma);
  const Client& client = test::client();
  EXPECT_THAT(sums_with(client, whole_sum(client, matmul::Family::Hopper, true)),
              Each(with_lost_bits));
  EXPECT_THAT(sums_with(client, whole_sum(client, matmul::Family::Hopper, false)), Each(exact));
}

TEST(Fp8Sums, AreFloatsInLevelsOfOnesOwn) {
  using Levels = matmul::StridingBatch<
      matmul::PipelinedGlobal<matmul::PartitionedStage<matmul::PlaneTile<e4m3>>>>;
  const Client ada = Client::open("cpu:sm_89");
  const auto multiply = [&](const auto& a, const auto& b, const auto& out) {
    matmul::launch_with<Levels>(ada, a, b, out, whole_sum(ada, matmul::Family::Ampere, false));
  };
  EXPECT_THAT(sums_on(ada, multiply), Each(exact));
}

}  // namespace
