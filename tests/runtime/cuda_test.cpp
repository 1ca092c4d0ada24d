// Cube in a process that uses CUDA's runtime API too.
#include <cuda.h>
#include <cuda_runtime_api.h>

#include <thread>

#include "cuda/driver.hpp"
#include "support.hpp"

namespace {

using cube::Client;
using test::launch_add;
using test::throws;
using testing::Each;

// The runtime declares the driver's API for itself, so that it builds with no toolkit.
namespace driver = cube::detail::cuda;

constexpr bool same(auto ours, auto theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

static_assert(same(driver::DeviceAttribute::MaxThreadsPerMultiprocessor,
                   CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR));
static_assert(same(driver::DeviceAttribute::MaxBlocksPerMultiprocessor,
                   CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR));
static_assert(same(driver::DeviceAttribute::MemoryPoolsSupported,
                   CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED));
static_assert(same(driver::FunctionAttribute::LocalSizeBytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES));
static_assert(same(driver::FunctionAttribute::Registers, CU_FUNC_ATTRIBUTE_NUM_REGS));
static_assert(same(driver::PoolAttribute::ReleaseThreshold, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD));
static_assert(same(driver::PoolAttribute::Reserved, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT));
static_assert(same(driver::PoolAttribute::Used, CU_MEMPOOL_ATTR_USED_MEM_CURRENT));
static_assert(same(driver::PoolAttribute::PeakUsed, CU_MEMPOOL_ATTR_USED_MEM_HIGH));
static_assert(same(driver::PointerAttribute::MemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE));
static_assert(same(driver::PointerAttribute::IsManaged, CU_POINTER_ATTRIBUTE_IS_MANAGED));
static_assert(same(driver::PointerAttribute::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL));
static_assert(same(driver::MemoryType::Device, CU_MEMORYTYPE_DEVICE));
static_assert(same(driver::CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED));
static_assert(same(driver::CaptureStatus::Active, CU_STREAM_CAPTURE_STATUS_ACTIVE));
static_assert(same(driver::host_memory_portable_and_mapped,
                   CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
static_assert(same(driver::event_without_timing, CU_EVENT_DISABLE_TIMING));
static_assert(same(driver::graph_user_object_move, CU_GRAPH_USER_OBJECT_MOVE));
static_assert(same(driver::out_of_memory, CUDA_ERROR_OUT_OF_MEMORY));
static_assert(same(driver::not_ready, CUDA_ERROR_NOT_READY));
static_assert(same(driver::EarlyStart{}.id, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION));
static_assert(sizeof(driver::EarlyStart) == sizeof(CUlaunchAttribute));
static_assert(offsetof(driver::EarlyStart, is_allowed) == offsetof(CUlaunchAttribute, value));
static_assert(sizeof(driver::LaunchConfig) == sizeof(CUlaunchConfig));
static_assert(offsetof(driver::LaunchConfig, attributes) == offsetof(CUlaunchConfig, attrs));
static_assert(sizeof(driver::PoolProperties) == sizeof(CUmemPoolProps));
static_assert(offsetof(driver::PoolProperties, device) == offsetof(CUmemPoolProps, location.id));

#define CUDA(call) ASSERT_EQ(call, cudaSuccess)

class WithCuda : public testing::Test {
 protected:
  void SetUp() override {
    SKIP_WITHOUT_GPU();
    CUDA(cudaSetDevice(client.gpu_index()));
    CUDA(cudaStreamCreate(&stream));
  }
  void TearDown() override {
    if (stream != nullptr) CUDA(cudaStreamDestroy(stream));
  }

  Client client = test::fresh_client();
  cudaStream_t stream = nullptr;
};

TEST_F(WithCuda, WorkOnTheCallersStreamRunsInItsOrder) {
  for (cudaStream_t chosen : {stream, cudaStream_t{}}) {
    void* memory = nullptr;
    std::array<int, 4> result{};
    CUDA(cudaMalloc(&memory, sizeof result));
    const Client borrowed = client.on_stream(chosen);
    test::stall(borrowed);
    CUDA(cudaMemsetAsync(memory, 1, sizeof result, chosen));
    launch_add(borrowed, borrowed.wrap(static_cast<int*>(memory), result.size()), 1);
    CUDA(cudaMemcpyAsync(result.data(), memory, sizeof result, cudaMemcpyDeviceToHost, chosen));
    CUDA(cudaStreamSynchronize(chosen));
    EXPECT_THAT(result, Each(0x01010102));
    CUDA(cudaFree(memory));
  }
}

TEST_F(WithCuda, TheStreamMayBeDestroyedBeforeItsArrays) {
  std::optional<cube::Event> last_use;
  {
    const auto items = client.on_stream(stream).zeros<int>(1000);
    launch_add(client.on_stream(stream), items, 1);
    test::stall(client.on_stream(stream));
    launch_add(client.on_stream(stream), items, 1);
    last_use = client.on_stream(stream).record();
    CUDA(cudaStreamDestroy(std::exchange(stream, nullptr)));
  }
  client.trim_memory();
  EXPECT_TRUE(last_use->is_done());
  EXPECT_EQ(client.memory_usage().reserved_bytes, 0);
}

TEST_F(WithCuda, MemoryOnTheCallersStreamIsReused) {
  for (int i = 0; i < 1000; ++i) (void)client.on_stream(stream).zeros<int>(1000);
  EXPECT_EQ(client.memory_usage().peak_used_bytes, 1000 * sizeof(int));
}

TEST_F(WithCuda, AFailureWaitsForTheNextClientOfThatStream) {
  cube::launch<test::store_at>(client.on_stream(stream), 1, 1, client.zeros<int>(2), 5);
  EXPECT_THAT([&] { client.on_stream(stream).sync(); }, throws("index 5"));
}

TEST_F(WithCuda, TheCallersGraphMayCompileAllocateAndFail) {
  const auto result = client.pinned<int>(1000);
  auto input = client.create(std::vector(1000, 3));
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  {
    const Client captured = client.on_stream(stream);
    const auto temporary = captured.empty<int>(1000);
    captured.copy(temporary, std::exchange(input, {}));
    launch_add(captured, temporary, 1);
    cube::launch<test::store_at>(captured, 1, 1, temporary, 1000);
    captured.copy(result, temporary);
  }
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  CUDA(cudaStreamEndCapture(stream, &graph));
  CUDA(cudaGraphInstantiate(&executable, graph, 0));
  CUDA(cudaGraphDestroy(graph));
  client.trim_memory();
  client.clear(client.empty<int>(1000));
  client.sync();

  CUDA(cudaGraphLaunch(executable, stream));
  EXPECT_THAT([&] { client.on_stream(stream).sync(); }, throws("index 1000"));
  EXPECT_THAT(std::span(result), Each(4));

  // The driver says that the graph is gone in its own time.
  CUDA(cudaGraphExecDestroy(executable));
  for (int i = 0; i < 1000 && client.memory_usage().used_bytes != 0; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    client.trim_memory();
  }
  EXPECT_EQ(client.memory_usage().used_bytes, 0);
}

TEST_F(WithCuda, AnotherThreadsCaptureIsNotSpoilt) {
  CUDA(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  std::jthread([&] {
    const auto items = client.create(std::vector(10, 1));
    launch_add(client, items, 1);
    EXPECT_THAT(client.read(items), Each(2));
  }).join();
  cudaGraph_t graph = nullptr;
  CUDA(cudaStreamEndCapture(stream, &graph));
  CUDA(cudaGraphDestroy(graph));
}

TEST_F(WithCuda, ACaptureTakesInOtherLibrariesWork) {
  const auto items = client.empty<int>(4);
  const cube::Graph graph = client.capture([&] {
    auto* own_stream = static_cast<cudaStream_t>(client.native_stream());
    CUDA(cudaMemsetAsync(client.pointer_to(items), 1, 4 * sizeof(int), own_stream));
    launch_add(client, items, 1);
  });
  client.replay(graph);
  client.replay(graph);
  EXPECT_THAT(client.read(items), Each(0x01010102));
}

TEST_F(WithCuda, TheDefaultPoolIsLeftAlone) {
  const auto items = client.zeros<int>(1000);
  cudaMemPool_t pool = nullptr;
  CUDA(cudaDeviceGetDefaultMemPool(&pool, client.gpu_index()));
  for (const auto attribute : {cudaMemPoolAttrReleaseThreshold, cudaMemPoolAttrUsedMemCurrent}) {
    std::uint64_t bytes = 1;
    CUDA(cudaMemPoolGetAttribute(pool, attribute, &bytes));
    EXPECT_EQ(bytes, 0);
  }
}

}  // namespace
