#include "workspace.hpp"

namespace {

using test::succeeds_quietly;
using testing::HasSubstr;
using Matmul = test::Workspace;

TEST_F(Matmul, OnTensorsNeedsNoPlugin) {
  SKIP_WITHOUT_PROGRAM("g++");
  write("main.cpp", R"(
    #include <cube/matmul.hpp>
    int main() {
      const auto client = cube::Client::open();
      const cube::Tensor<float> a(client.create(std::vector{1.0F, 2.0F}), {1, 2});
      const auto out = client.empty_tensor<float>({1, 1});
      cube::matmul::launch(client, a, cube::matmul::transposed(a), out, {.alpha = 2});
      return client.read(out)[0] == 10 ? 0 : 1;
    })");
  EXPECT_THAT(run("g++ -std=c++20 -Wall -Werror \"$HEADERS\" main.cpp '-L" CUBE_PREFIX "/lib' "
                  "-lcube_matmul -lcube_std -lcube_runtime && ./a.out"),
              succeeds_quietly());
}

TEST_F(Matmul, ComponentsGetGeneratedTwins) {
  write("k.cpp", R"(
    #include <cube/cube.hpp>
    #include <cube/matmul/strided_stage.hpp>
    using namespace cube::matmul;
    [[cube::kernel]] void k([[cube::comptime]] const StageMemoryConfig& config) {
      const PartitionScheduler scheduler(1, 2, {2, 2, 2}, PartitionSchedulerScheme::Offset);
      const StridedStage<float, StridedTiling> stage(StageIdent::Lhs, config);
      stage.with_buffer_index(1).get_tile_mut({scheduler.map_m(0), 0}).get_line(0, 0) = 1.0F;
    }
    void run(const cube::Client& client) { cube::launch<k>(client, 1, 1, {}); })");
  const test::Outcome twins = run("\"$CUBECC\" --emit-twins k.cpp");
  for (const char* name :
       {"PartitionSchedulerExpand", "__expand_map_m_method", "StridedStageExpand",
        "__expand_with_buffer_index_method", "__expand_get_tile_mut_method"}) {
    EXPECT_THAT(twins, test::succeeds_with(HasSubstr(name)));
  }
}

}  // namespace
