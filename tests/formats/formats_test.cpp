// What users stored with one release opens in every later one. So the files in stored/ are never
// written again: a new version of a format gets new files beside them.
#include <gmock/gmock.h>

#include <cstdlib>
#include <cube/inspect.hpp>
#include <cube/tune.hpp>
#include <fstream>

namespace {

using testing::AllOf;
using testing::HasSubstr;

TEST(Version1, IrOpensWhole) {
  std::string stored;
  std::getline(std::ifstream(STORED "/hopper_matmul.v1.json"), stored);
  const auto kernel = cube::Expansion::from_json(stored, "sm_90a");
  EXPECT_EQ(kernel.json(), stored);
  // These come from numbers that the IR packs into its immediates.
  EXPECT_THAT(kernel.cuda(),
              AllOf(HasSubstr("m64n256k16.f32.bf16.bf16"), HasSubstr("cp.async.bulk.tensor.2d")));
}

TEST(Version1, ACacheEntryGivesItsTuningResult) {
  setenv("CUBE_CACHE_DIR", STORED "/cache", 1);
  setenv("CUBE_CACHE_MAX_MB", "0", 1);
  std::string runs;
  const auto candidate = [&](const std::string& name) {
    return cube::Candidate{name, [&runs, name] { runs += name; }};
  };
  EXPECT_EQ(cube::tune(cube::Client::open("cpu"), "stored", {candidate("slow"), candidate("fast")}),
            1);
  EXPECT_EQ(runs, "fast");
}

TEST(Version2, IrOpensWhole) {
  std::string stored;
  std::getline(std::ifstream(STORED "/tree_sum.v2.json"), stored);
  const auto kernel = cube::Expansion::from_json(stored, "sm_90a");
  EXPECT_EQ(kernel.json(), stored);
  EXPECT_THAT(kernel.cuda(), AllOf(HasSubstr("__noinline__"), HasSubstr("__global__")));
}

}  // namespace
