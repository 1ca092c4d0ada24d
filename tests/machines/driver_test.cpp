// What Cube makes of GPUs that differ in number, age and memory.
#include "support.hpp"

namespace {

using cube::Client;
using cube::Feature;
using stand_in::gib;
using test::launch_one;
using test::machine;
using test::on_machine;
using test::throws;
using testing::ElementsAre;
using testing::HasSubstr;

TEST(Gpus, EachHasItsOwnLimitsAndItsArchitecturesFeatures) {
  on_machine({{{.architecture = 87, .multiprocessors = 8, .shared_kib = 163}, {121}}}, [] {
    test::use_nvrtc(13);
    EXPECT_EQ(Client::gpu_count(), 2);
    const cube::DeviceProperties orin = Client::open().properties();
    EXPECT_EQ(orin.architecture, 87);
    EXPECT_EQ(orin.multiprocessors, 8);
    EXPECT_EQ(orin.max_shared_bytes, 163 * 1024);
    EXPECT_EQ(orin.max_resident_cubes, 24);
    EXPECT_FALSE(orin.has(Feature::Fp8Mma));
    const cube::DeviceProperties spark = Client::open("cuda:1").properties();
    EXPECT_TRUE(spark.has(Feature::TensorMaps));
    EXPECT_FALSE(spark.has(Feature::Wgmma));
    EXPECT_THAT([] { Client::open("cuda:2"); }, throws("the driver sees 2"));
  });
}

TEST(Gpus, OneThatIsTooOldOrMissingLeavesTheCpuAndSaysWhy) {
  const auto open = [] { EXPECT_EQ(Client::open().name(), "CPU"); };
  EXPECT_THAT(on_machine({{{75}}}, open), HasSubstr("is sm_75, and Cube needs sm_80 or later"));
  EXPECT_THAT(on_machine({.gpus = {}}, open), HasSubstr("using the CPU device: cuInit failed"));
}

void* current_context() {
  void* context = nullptr;
  test::driver_function<int(void**)>("cuCtxGetCurrent")(&context);
  return context;
}

/// Opens the second GPU, and makes each kind of call.
void work_on_second_gpu() {
  const Client client = Client::open("cuda:1");
  const Client other = client.new_stream();
  const auto items = client.create(std::vector{1, 2, 3, 4});
  const auto pinned = client.pinned<int>(4);
  launch_one(client);
  other.wait(client.record());
  other.copy(pinned, items);
  EXPECT_GT(other.time([&] { cube::launch<test::add_one>(other, 1, 4, items); }), 0);
  EXPECT_THAT(client.read(client.wrap(client.pointer_to(items), 2)), ElementsAre(1, 2));
  client.trim_memory();
  EXPECT_EQ(client.memory_usage().used_bytes, 4 * sizeof(int));
}

TEST(TwoGpus, AThreadKeepsTheContextThatItHadEvenIfNone) {
  on_machine({{{}, {}}}, [] {
    test::use_nvrtc(13);
    work_on_second_gpu();
    EXPECT_EQ(current_context(), nullptr);

    void* first = machine().gpus.data();
    test::driver_function<int(void*)>("cuCtxSetCurrent")(first);
    work_on_second_gpu();
    EXPECT_EQ(current_context(), first);
    EXPECT_THAT(machine().launches, ElementsAre(1, 1, 1, 1));
  });
}

TEST(TwoGpus, EachCompilesForItselfAndTheyCopyBetweenThem) {
  on_machine({{{86}, {120}}}, [] {
    test::use_nvrtc(13);
    const Client first = Client::open("cuda:0");
    const Client second = Client::open("cuda:1");
    launch_one(second);
    launch_one(first);
    EXPECT_THAT(machine().launches, ElementsAre(1, 0));
    EXPECT_THAT(machine().images, ElementsAre(HasSubstr("sm_120"), HasSubstr("sm_86")));

    const auto there = second.create(std::vector{5, 6});
    const auto here = first.empty<int>(2);
    first.copy(here, there);
    EXPECT_THAT(first.read(here), ElementsAre(5, 6));
    EXPECT_THAT([&] { (void)first.wrap(second.pointer_to(there), 2); }, throws("it is on cuda:1"));
  });
}

TEST(Memory, ThePageCacheGivesWayToALargeArray) {
  on_machine({{{.architecture = 121, .memory = 8 * gib, .page_cache = 7 * gib}}}, [] {
    const Client client = Client::open();
    const auto large = client.empty<char>(4 * gib);
    EXPECT_EQ(machine().gpus[0].allocated, 4 * gib);
  });
}

TEST(Memory, WhatOthersHoldIsRefusedWithoutExhaustingThePool) {
  on_machine({{{.memory = 8 * gib, .taken = 7 * gib}}}, [] {
    const Client client = Client::open();
    EXPECT_THAT([&] { (void)client.empty<char>(4 * gib); }, throws("out of memory on Stand-in 0"));
    EXPECT_EQ(machine().gpus[0].pool_failures, 0);
    EXPECT_THAT(client.read(client.create(std::vector{7})), ElementsAre(7));
  });
}

TEST(Memory, AGpuWithNoPoolsRunsAndGivesItsMemoryBack) {
  const std::string errors = on_machine({{{}, {.has_pools = false}}}, [] {
    test::use_nvrtc(13);
    work_on_second_gpu();
    EXPECT_EQ(machine().gpus[1].allocated, 0);

    const Client client = Client::open("cuda:1");
    for (int round = 0; round < 10; ++round) (void)client.empty<char>(5 * gib);
    EXPECT_EQ(client.memory_usage().peak_used_bytes, 5 * gib);
    EXPECT_THAT([&] { (void)client.empty<char>(9 * gib); }, throws("out of memory"));
  });
  EXPECT_EQ(errors, "");
  on_machine({{{.has_pools = false}}}, [] { EXPECT_EQ(Client::open().gpu_index(), 0); });
}

}  // namespace
