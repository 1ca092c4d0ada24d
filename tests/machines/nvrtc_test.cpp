// Which NVRTC is taken, and what Cube does when it is older or newer than the rest.
#include <cube/matmul.hpp>

#include "support.hpp"

namespace {

using cube::Client;
using cube::Feature;
using test::launch_one;
using test::machine;
using test::on_machine;
using test::throws;
using test::use_nvrtc;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Nvrtc, FindsItsBuiltinsBesideItAsPipInstallsThem) {
  on_machine({}, [] {
    use_nvrtc(13);
    launch_one(Client::open());
    EXPECT_THAT(machine().images, ElementsAre("code for sm_90a by NVRTC 13.99"));
  });
}

TEST(Nvrtc, OfTwoTheOneThatSuitsTheDriverIsTaken) {
  for (const auto& [driver, chosen] :
       {std::pair{12'080, "12.3"}, {13'000, "13.99"}, {14'000, "13.99"}}) {
    on_machine({.driver_version = driver}, [&] {
      unsetenv("CUBE_NVRTC");
      test::install("libnvrtc.so.12");
      test::install("libnvrtc.so.13");
      launch_one(Client::open());
      EXPECT_THAT(machine().images, ElementsAre(testing::EndsWith(chosen)));
    });
  }
}

TEST(Nvrtc, OneTooNewForTheDriverOrTooOldForCubeGetsAdvice) {
  on_machine({.driver_version = 12'040}, [] {
    use_nvrtc(13);
    EXPECT_THAT(
        [] { launch_one(Client::open()); },
        throws("NVRTC 13.99 compiled it, and the driver is of CUDA 12.4: install NVRTC 12"));
    EXPECT_THAT(machine().images, IsEmpty());
  });
  on_machine({}, [] {
    use_nvrtc(11);
    EXPECT_THAT([] { launch_one(Client::open()); }, throws("NVRTC 11.99 is too old"));
  });
}

TEST(Nvrtc, OneOlderThanTheGpuGivesPtxForTheNewestThatItKnows) {
  on_machine({{{120}, {88}}}, [] {
    use_nvrtc(12);
    launch_one(Client::open("cuda:0"));
    launch_one(Client::open("cuda:1"));
    EXPECT_THAT(machine().images, ElementsAre("PTX for compute_90 by NVRTC 12.3",
                                              "PTX for compute_87 by NVRTC 12.3"));
    const auto expansion = cube::inspect<test::add_one>("sm_120", 1, 4, cube::Array<int>());
    EXPECT_THAT([&] { (void)expansion.cubin(); }, throws("needs a newer NVRTC"));
  });
}

TEST(Nvrtc, OneOlderThanTheGpuLeavesANewerOnesCodeInTheCache) {
  const test::TemporaryFolder cache;
  for (const int major : {13, 12}) {
    on_machine({{{120}}}, [&] {
      use_nvrtc(major);
      setenv("CUBE_CACHE_DIR", cache.path().c_str(), 1);
      launch_one(Client::open());
      EXPECT_THAT(machine().images, ElementsAre("code for sm_120 by NVRTC 13.99"));
    });
  }
}

TEST(Nvrtc, AnArchitectureThatOnlyItKnowsIsLikeTheOneBefore) {
  on_machine({}, [] {
    use_nvrtc(13);
    EXPECT_TRUE(Client::open("cpu:sm_130").properties().has(Feature::Clusters));
    EXPECT_THAT([] { Client::open("cpu:sm_140"); }, throws("unknown architecture 'sm_140'"));
    EXPECT_THAT([] { Client::open("cpu:sm_75"); }, throws("unknown architecture 'sm_75'"));
  });
}

[[cube::kernel]] void multiply_fp8(cube::Array<float>& out) {
  const cube::Line<cube::e4m3> ones(cube::e4m3(1));
  out[cube::unit_pos()] = cube::mma::execute(ones, ones, cube::Line<float>(0))[0];
}

void launch_fp8(const Client& client) {
  cube::launch<multiply_fp8>(client, 1, 32, client.zeros<float>(32));
}

TEST(Nvrtc, BeforeMmaOnFp8TheFeatureIsMissingAndMatmulDoesWithout) {
  on_machine({{{89}, {.architecture = 90, .shared_kib = 227}}}, [] {
    use_nvrtc(12);
    for (const Client& client : {Client::open("cuda:0"), Client::open("cuda:1")}) {
      EXPECT_FALSE(client.properties().has(Feature::Fp8Mma));
      EXPECT_THAT([&] { launch_fp8(client); }, throws("NVRTC 12.4 or later"));
      const auto square = client.empty_tensor<cube::e4m3>({64, 64});
      cube::matmul::launch(client, square, cube::matmul::transposed(square),
                           client.empty_tensor<float>({64, 64}));
    }
    EXPECT_THAT(machine().launches, AllOf(testing::Contains(0), testing::Contains(1)));
  });
}

TEST(Nvrtc, BeforeMmaOnFp8PrecompilingItSaysWhyNot) {
  const std::string errors = on_machine({}, [] {
    use_nvrtc(12);
    setenv("CUBE_PRECOMPILE", "sm_89", 1);
    launch_fp8(Client::open("cpu"));
  });
  EXPECT_THAT(errors, AllOf(HasSubstr("not compiled for sm_89"),
                            HasSubstr("needs NVRTC 12.4 or later, and this is 12.3")));
}

}  // namespace
