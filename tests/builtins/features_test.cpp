// What only some devices have: inline PTX, register handover, and asking for a feature.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::ElementsAre;
using testing::HasSubstr;

[[cube::kernel]] void use_ptx(Array<unsigned>& out) {
  SharedMemory<char> odd(3);
  SharedMemory<unsigned> shared(2, AlignedTo{1024});
  odd[0] = 1;
  ptx("st.shared.u32 [%0], %1; // \"quoted\\\"\n", &shared[1], 0x1234'5678U);
  out[0] = ptx<unsigned>("prmt.b32 %0, %1, 0, 0x0123;", shared[1]);
  const Line<unsigned> halves = ptx<unsigned, 2>("mov.b64 {%0, %1}, %2;", 0x7'0000'0009ULL);
  ptx("st.global.u32 [%0], %1;", &out[1], 10 * halves[1] + halves[0]);
  out[2] = ptx<unsigned>("mov.u32 %0, %1;", &shared[0]) % 1024;
}
constexpr unsigned first_ptx = __LINE__ - 6;

TEST(InlinePtx, RunsOnAGpu) {
  SKIP_WITHOUT(InlinePtx);
  const auto out = test::zeros<unsigned>(3);
  test::launch_cube<use_ptx>(1, out);
  EXPECT_THAT(test::read(out), ElementsAre(0x7856'3412, 79, 0));
}

TEST(InlinePtx, CompilesForAGpuAndIsRefusedOnTheCpu) {
  const Client cpu = Client::open("cpu");
  const auto out = cpu.empty<unsigned>(3);
  EXPECT_THAT(test::error_from([&] { launch<use_ptx>(cpu, 1, 1, out); }),
              test::is_error_at(first_ptx, "Feature::InlinePtx"));
  SKIP_WITHOUT_NVRTC();
  EXPECT_THAT(inspect<use_ptx>("sm_80", 1, 1, out).ptx(), HasSubstr("prmt.b32"));
}

[[cube::kernel]] void trade_registers(Array<unsigned>& out) {
  launch_bounds(2);
  if (unit_pos() < wgmma::group_units) {
    shrink_registers(24);
    out[unit_pos()] = 24;
  } else {
    grow_registers(232);
    out[unit_pos()] = 232;
  }
}

TEST(Registers, PassFromOneGroupToAnother) {
  SKIP_WITHOUT(RegisterHandover);
  const auto out = test::zeros<unsigned>(256);
  test::launch_cube<trade_registers>(256, out);
  std::vector<unsigned> expected(128, 24);
  expected.resize(256, 232);
  EXPECT_EQ(test::read(out), expected);
  EXPECT_THAT(inspect<trade_registers>("sm_90a", 1, 256, out).cuda(),
              HasSubstr("__launch_bounds__(256, 2)"));
}

[[cube::kernel]] void use_if_there([[cube::comptime]] bool asks, Array<unsigned>& out) {
  if (asks && !device_properties().has(Feature::Clusters)) return;
  sync_cluster();
  out[0] = device_properties().architecture;
}
constexpr unsigned cluster_line = __LINE__ - 3;

TEST(Features, AreComptimeAndALackOfOneIsNamed) {
  const Client ampere = Client::open("cpu:sm_80");
  const Client hopper = Client::open("cpu:sm_90");
  for (const auto& [client, expected] : {std::pair{ampere, 0U}, std::pair{hopper, 90U}}) {
    const auto out = client.create(std::vector{0U});
    launch<use_if_there>(client, 1, 1, true, out);
    EXPECT_THAT(client.read(out), ElementsAre(expected));
  }
  const auto out = ampere.empty<unsigned>(1);
  EXPECT_THROW(launch<use_if_there>(ampere, 1, 1, false, out), UnsupportedError);
  EXPECT_THAT(
      test::error_from([&] { inspect<use_if_there>("sm_86", 1, 1, false, out); }),
      test::is_error_at(cluster_line,
                        "needs Feature::Clusters (sm_90 or later), and the device is sm_86"));
  EXPECT_THAT(test::error_from([] { Client::open("cpu:sm_12"); }), HasSubstr("expected sm_80"));
}

}  // namespace
