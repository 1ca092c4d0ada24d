// Cube in a process that uses CUDA's runtime API too.
#include <cuda_runtime_api.h>

#include <thread>

#include "support.hpp"

namespace {

using cube::Client;
using test::launch_add;
using test::throws;
using testing::Each;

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
  {
    const auto items = client.on_stream(stream).zeros<int>(1000);
    test::stall(client.on_stream(stream));
    launch_add(client.on_stream(stream), items, 1);
    CUDA(cudaStreamDestroy(std::exchange(stream, nullptr)));
  }
  client.trim_memory();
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
