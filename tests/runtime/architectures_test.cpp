// GPUs that are not at hand: their names, their properties, and what is compiled for them.
#include "cuda/cubin.hpp"
#include "cuda/nvrtc.hpp"
#include "support.hpp"

namespace {

namespace cuda = cube::detail::cuda;
using cube::Client;
using cube::Feature;
using testing::HasSubstr;

constexpr std::array numbers{80U,  86U,  87U,  88U,  89U,  90U, 100U,
                             101U, 103U, 107U, 110U, 120U, 121U};

TEST(Architectures, TheCpuStandsForEachWithItsFeatures) {
  for (const unsigned number : numbers) {
    const Client client = Client::open("cpu:sm_" + std::to_string(number));
    const cube::DeviceProperties& device = client.properties();
    EXPECT_EQ(device.architecture, number);
    EXPECT_EQ(device.has(Feature::Fp8Mma), number >= 89) << number;
    EXPECT_EQ(device.has(Feature::TensorMaps), number >= 90) << number;
    EXPECT_EQ(device.has(Feature::Wgmma), number == 90) << number;
    EXPECT_FALSE(device.has(Feature::InlinePtx));
    const auto items = client.zeros<int>(1);
    test::launch_add(client, items, 3);
    EXPECT_EQ(client.read(items)[0], 3);
  }
}

TEST(Architectures, NamesMayHaveTheirSuffixesAndNothingElse) {
  for (const char* name : {"cpu:sm_90a", "cpu:sm_100a", "cpu:sm_120f"})
    EXPECT_TRUE(Client::open(name).properties().has(Feature::Clusters));
  for (const char* name : {"cpu:sm_", "cpu:sm_0", "cpu:sm_80a", "cpu:sm_90x", "cpu:sm_-90"})
    EXPECT_THAT([&] { Client::open(name); }, test::throws("unknown architecture"));
}

TEST(Architectures, PropertiesThatAreMadeByHandFollowTheirNumber) {
  static_assert(cube::DeviceProperties{.architecture = 90}.has(Feature::Wgmma));
  cube::DeviceProperties device = Client::open("cpu").properties();
  device.architecture = 80;
  EXPECT_FALSE(device.has(Feature::Wgmma));
}

TEST(Architectures, TheTableAgreesWithThisGpu) {
  SKIP_WITHOUT_GPU();
  const cube::DeviceProperties real = test::client().properties();
  const cube::DeviceProperties listed =
      Client::open("cpu:sm_" + std::to_string(real.architecture)).properties();
  EXPECT_EQ(listed.max_shared_bytes, real.max_shared_bytes);
  EXPECT_EQ(listed.max_resident_units, real.max_resident_units);
  EXPECT_EQ(listed.max_resident_cubes, real.max_resident_cubes);
}

TEST(Architectures, EachThatNvrtcKnowsIsCompiledFor) {
  SKIP_WITHOUT_NVRTC();
  for (unsigned number = 80; number < 200; ++number) {
    if (!cuda::nvrtc_knows(number)) continue;
    const std::string name = "sm_" + std::to_string(number);
    EXPECT_THAT(cube::inspect<test::add>(name, 1, 32, cube::Array<int>(), 1).ptx(),
                HasSubstr(".target " + name));
  }
}

[[cube::kernel]] void load_box(const cube::TensorMap<int>& map, cube::Array<int>& out) {
  cube::SharedMemory<cube::Barrier> barrier(1);
  cube::SharedMemory<int> box(map.box_len(), cube::AlignedTo{128});
  barrier[0].init(1);
  barrier[0].expect_and_arrive(map.box_bytes());
  map.load(barrier[0], box.as_slice_mut(), {0});
  barrier[0].wait(0);
  out[0] = box[0];
}

TEST(Architectures, ATensorMapLoadsIntoTheCubesOwnMemoryWithNoCallIntoTheDriver) {
  SKIP_WITHOUT_NVRTC();
  if (!cuda::nvrtc_knows(120)) GTEST_SKIP() << "this NVRTC does not know sm_120";
  const cube::Tensor<int> tensor(test::zeros<int>(64), {64});
  const auto expansion = cube::inspect<load_box>("sm_120", 1, 1, {tensor, {32}}, tensor);
  EXPECT_THAT(expansion.ptx(), HasSubstr("cp.async.bulk.tensor.1d.shared::cta.global"));
  EXPECT_EQ(expansion.cubin().find("__cuda_syscall"), std::string::npos);
}

[[cube::kernel]] void keep_a_table(cube::Array<int>& items) {
  std::array<int, 100> table{};
  for (const int item : items) table[item] += 1;
  items[0] = table[items[1]];
}

TEST(Cubins, GiveTheRegistersAndLocalBytesThatPtxasReports) {
  SKIP_WITHOUT_NVRTC();
  const std::string text = cube::inspect<keep_a_table>("sm_80", 1, 1, cube::Array<int>()).cuda();
  for (const unsigned number : {80, 90, 120}) {
    if (!cuda::nvrtc_knows(number)) continue;
    const cuda::Binary binary =
        cuda::compile({.text = text, .entry = "table"}, cuda::architecture_name(number), true);
    const cube::detail::Resources resources = cuda::resources_in(binary.cubin);
    EXPECT_GE(resources.local_bytes, 400);
    EXPECT_THAT(binary.log,
                HasSubstr("Used " + std::to_string(resources.registers) + " registers"));
    EXPECT_THAT(binary.log,
                HasSubstr(" " + std::to_string(resources.local_bytes) + " bytes stack"));
    EXPECT_EQ(cuda::resources_in(binary.cubin.substr(0, 100)).registers, 0);
  }
}

TEST(Dump, HoldsEachFormOfAKernel) {
  const test::TemporaryFolder folder;
  const test::Setting dump("CUBE_DUMP_DIR", folder.path());
  const Client client = test::fresh_client();
  test::launch_add(client, client.zeros<int>(1), 1);
  EXPECT_THAT(folder.files(".ir").at(0).filename(), testing::StartsWith("add_kernel-"));
  EXPECT_THAT(test::contents_of(folder.files(".json").at(0)), HasSubstr("cube-ir"));
  if (test::on_host()) {
    EXPECT_THAT(test::contents_of(folder.files(".ll").at(0)), HasSubstr("define void @kernel_"));
    EXPECT_THAT(test::contents_of(folder.files(".s").at(0)), HasSubstr(".globl"));
    return;
  }
  EXPECT_THAT(test::contents_of(folder.files(".cu").at(0)), HasSubstr("__global__"));
  EXPECT_EQ(folder.files(".ptx").size(), cube::has_nvrtc() ? 1 : 0);
}

int shuffled(const int* outer, int depth) {
  int own[100];
  for (int i = 0; i < 100; ++i) own[i] = outer[(i + depth) % 100];
  return depth == 0 ? own[0] : shuffled(own, depth - 1) + own[depth % 100];
}

[[cube::kernel]] void recurse(cube::Array<int>& items) { items[0] = shuffled(&items[0], items[1]); }

TEST(Cubins, TellTheFrameOfARecursiveFunction) {
  if (!cube::has_nvrtc()) GTEST_SKIP() << "NVRTC is not installed";
  for (const char* architecture : {"sm_80", "sm_90a"}) {
    const auto kernel = cube::inspect<recurse>(architecture, 1, 1, cube::Array<int>());
    const std::vector<std::uint32_t> frames = cuda::frame_sizes_in(kernel.cubin());
    ASSERT_GE(frames.size(), 2);
    const std::uint32_t largest = std::ranges::max(std::span(frames).subspan(1));
    EXPECT_GT(largest, 100 * sizeof(int));
    EXPECT_NE(largest, frames.front()) << "it saves registers too, which the kernel does not";
  }
}

}  // namespace
