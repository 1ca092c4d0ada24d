// Streams, events, graphs, and memory that other libraries own.
#include <cube/dlpack.hpp>

#include "support.hpp"

namespace {

using cube::Array;
using cube::Client;
using test::client;
using test::launch_add;
using test::stall;
using test::throws;
using testing::Each;
using testing::ElementsAre;

TEST(Streams, AnEventOrdersOneAfterAnother) {
  const Client other = client().new_stream();
  const auto items = test::zeros<int>(100);
  const auto copy = test::zeros<int>(100);
  other.copy(copy, items);
  other.sync();
  stall(client());
  launch_add(client(), items, 5);
  other.wait(client().record());
  other.copy(copy, items);
  EXPECT_THAT(other.read(copy), Each(5));
}

TEST(Streams, OneDoesNotWaitForAnother) {
  SKIP_WITHOUT_GPU();
  const Client other = client().new_stream();
  const auto items = test::zeros<int>(100);
  launch_add(client(), items, 1);
  client().sync();
  for (int i = 0; i < 4; ++i) stall(client());
  const cube::Event stall_over = client().record();
  launch_add(other, items, 1);
  EXPECT_THAT(other.read(items), Each(2));
  EXPECT_FALSE(stall_over.is_done());
  client().sync();
}

TEST(Streams, AnArrayThatIsDroppedLastsForEveryStreamThatUsesIt) {
  const Client home = test::fresh_client();
  const Client other = home.new_stream();
  const auto result = other.empty<int>(1000);
  {
    const auto dropped = home.create(std::vector(1000, 3));
    stall(other);
    other.copy(result, dropped);
  }
  const auto successor = home.zeros<int>(1000);
  EXPECT_THAT(other.read(result), Each(3));
  home.trim_memory();
  EXPECT_EQ(home.memory_usage().used_bytes, 2000 * sizeof(int));
}

TEST(Streams, ANewArrayIsNotUsedWhileItsMemoryIsStillAnOldOnes) {
  const Client home = test::fresh_client();
  const Client other = home.new_stream();
  const auto result = home.empty<int>(1000);
  {
    const auto old = home.create(std::vector(1000, 3));
    stall(home);
    home.copy(result, old);
  }
  other.clear(home.empty<int>(1000));
  EXPECT_THAT(home.read(result), Each(3));
}

TEST(Streams, AFailureGoesToTheStreamThatLaunchedIt) {
  const Client other = client().new_stream();
  const auto items = test::zeros<int>(2);
  cube::launch<test::store_at>(other, 1, 1, items, 9);
  other.record().sync();
  cube::launch<test::store_at>(client(), 1, 1, items, 0);
  EXPECT_NO_THROW(client().sync());
  EXPECT_THAT([&] { other.sync(); }, throws("index 9"));
  EXPECT_NO_THROW(other.sync());
}

TEST(Streams, AFailureThatNoSyncFollowsIsPrinted) {
  testing::internal::CaptureStderr();
  cube::launch<test::store_at>(client().new_stream(), 1, 1, test::zeros<int>(2), 9);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("index 9"));
}

TEST(Streams, ACopyMayComeFromAnotherGpu) {
  SKIP_WITHOUT_GPU();
  // With one GPU, this is the same one under a second client.
  const Client far = Client::open("cuda:" + std::to_string(Client::gpu_count() - 1));
  const auto items = client().empty<int>(100);
  {
    const auto source = far.zeros<int>(100);
    stall(far);
    launch_add(far, source, 8);
    client().wait(far.record());
    client().copy(items, source);
  }
  EXPECT_THAT(test::read(items), Each(8));
}

TEST(Events, TimeTheWorkBetweenThem) {
  stall(client());
  const cube::Event start = client().record();
  const double inner = client().time([] { stall(client()); });
  const double outer = client().record().seconds_since(start);
  EXPECT_GT(inner, 0);
  EXPECT_GE(outer, inner);
  EXPECT_THAT([&] { (void)test::fresh_client().record().seconds_since(start); },
              throws("different clients"));
}

TEST(Graph, RunsOnlyWhenReplayedAndOnAnyStream) {
  const Client own = test::fresh_client();  // So that the kernel is compiled within the capture.
  const auto items = own.zeros<int>(40);
  const cube::Graph graph = own.capture([&] {
    launch_add(own, items, 1);
    launch_add(own, items, 10);
  });
  EXPECT_THAT(own.read(items), Each(0));
  own.replay(graph);
  own.replay(graph);
  EXPECT_THAT(own.read(items), Each(22));
  const Client other = own.new_stream();
  other.replay(graph);
  EXPECT_THAT(other.read(items), Each(33));
  EXPECT_THAT([&] { client().replay(graph); }, throws("another client"));
}

TEST(Graph, KeepsItsArraysUntilItsLastReplayIsOver) {
  const Client own = test::fresh_client();
  const auto result = own.pinned<int>(1000);
  std::optional<cube::Graph> graph;
  {
    auto input = own.create(std::vector(1000, 3));
    graph = own.capture([&] {
      const auto temporary = own.empty<int>(1000);
      own.copy(temporary, std::exchange(input, {}));
      launch_add(own, temporary, 1);
      own.copy(result, temporary);
    });
  }
  const Client other = own.new_stream();
  stall(other);
  other.replay(*graph);
  graph.reset();
  own.clear(own.empty<int>(1000));
  other.sync();
  EXPECT_THAT(std::span(result), Each(4));
  own.trim_memory();
  EXPECT_EQ(own.memory_usage().used_bytes, 0);
}

TEST(Graph, TakesInTheStreamsThatWaitForItsEvents) {
  const Client side = client().new_stream();
  const auto left = test::zeros<int>(2);
  const auto right = test::zeros<int>(2);
  const cube::Graph graph = client().capture([&] {
    side.wait(client().record());
    launch_add(side, right, 2);
    launch_add(client(), left, 1);
    client().wait(side.record());
  });
  EXPECT_THAT(side.read(right), Each(0));
  client().replay(graph);
  EXPECT_THAT(test::read(left), Each(1));
  EXPECT_THAT(test::read(right), Each(2));
}

TEST(Graph, EachReplayReportsItsFailedChecks) {
  const auto items = test::zeros<int>(2);
  const auto graph = client().capture([&] { test::launch_cube<test::store_at>(1, items, 2); });
  for (int i = 0; i < 2; ++i) {
    client().sync();
    client().replay(graph);
    EXPECT_THAT([] { client().sync(); }, throws("index 2"));
  }
}

TEST(Graph, WaitingInACaptureIsRefusedAndTheStreamRecovers) {
  const auto items = test::zeros<int>(2);
  const auto capturing = [](auto work) { return [work] { (void)client().capture(work); }; };
  EXPECT_THAT(capturing([&] { test::read(items); }), throws("cannot read an array while"));
  EXPECT_THAT(capturing([] { test::array_of<int>({1}); }), throws("cannot create or write"));
  EXPECT_THAT(capturing([] { client().sync(); }), throws("cannot sync while"));
  EXPECT_THAT(capturing(capturing([] {})), throws("another capture"));
  EXPECT_THAT(capturing([] { client().record().sync(); }), throws("recorded in a capture"));
  launch_add(client(), items, 1);
  EXPECT_THAT(test::read(items), Each(1));
}

TEST(Wrap, SharesTheMemoryAndReleasesItsOwnerAfterTheWork) {
  const auto memory = test::zeros<int>(4);
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watched = owner;
  launch_add(client(), memory, 0);
  stall(client());
  launch_add(client(), client().wrap(client().pointer_to(memory) + 1, 2, std::move(owner)), 7);
  EXPECT_EQ(watched.expired(), !test::on_gpu());
  EXPECT_THAT(test::read(memory), ElementsAre(0, 7, 7, 0));
  EXPECT_TRUE(watched.expired());
}

TEST(Wrap, LinesFollowTheAlignmentOfThePointer) {
  const auto memory = test::zeros<int>(16);
  const auto shifted = client().wrap(client().pointer_to(memory) + 1, 12);
  EXPECT_EQ(cube::widest_line(shifted), 1);
  EXPECT_THAT([&] { (void)shifted.as_lines(4); }, throws("at offset 1"));
  EXPECT_EQ(cube::widest_line(shifted.slice(3, 11)), 4);
  EXPECT_EQ(shifted.slice(3, 11).as_lines(4).len(), 2);
}

TEST(Wrap, BadPointersAreRefused) {
  const auto memory = test::zeros<int>(16);
  auto* pairs = reinterpret_cast<std::array<int, 2>*>(client().pointer_to(memory) + 1);
  EXPECT_THAT([&] { (void)client().wrap(pairs, 2); }, throws("multiple of 8"));
  EXPECT_THAT([] { (void)client().wrap<int>(nullptr, 2); }, throws("null"));
  std::vector<int> host(4);
  if (test::on_gpu()) {
    EXPECT_THAT([&] { (void)client().wrap(host.data(), 4); }, throws("CUDA did not allocate"));
  } else {
    EXPECT_THAT([] { (void)client().on_stream(nullptr); }, throws("CPU device"));
  }
}

TEST(Dlpack, ExportDescribesTheTensorAndKeepsItAlive) {
  const Client own = test::fresh_client();
  DLManagedTensor* exported = nullptr;
  {
    const cube::Tensor<cube::bf16> tensor(own.zeros<cube::bf16>(12), {2, 3}, {1, 4});
    exported = cube::to_dlpack(own, tensor);
    EXPECT_EQ(exported->dl_tensor.data, own.pointer_to(tensor));
  }
  const DLTensor& described = exported->dl_tensor;
  EXPECT_EQ(described.device.device_type, test::on_gpu() ? kDLCUDA : kDLCPU);
  EXPECT_THAT(
      (std::array<int, 3>{described.dtype.code, described.dtype.bits, described.dtype.lanes}),
      ElementsAre(kDLBfloat, 16, 1));
  EXPECT_THAT(std::span(described.shape, described.ndim), ElementsAre(2, 3));
  EXPECT_THAT(std::span(described.strides, described.ndim), ElementsAre(1, 4));
  own.trim_memory();
  EXPECT_EQ(own.memory_usage().used_bytes, 24);
  exported->deleter(exported);
  own.trim_memory();
  EXPECT_EQ(own.memory_usage().used_bytes, 0);
}

/// The fields of `DLManagedTensorVersioned`, which headers before DLPack 1.0 lack.
struct Versioned {
  struct {
    std::uint32_t major, minor;
  } version;
  void* manager_ctx;
  void (*deleter)(Versioned*);
  std::uint64_t flags;
  DLTensor dl_tensor;
};

TEST(Dlpack, AVersionedTensorGoesThereAndBack) {
  const cube::Tensor<int> tensor(test::array_of<int>({1, 2}), {2});
  auto* exported = cube::to_dlpack<Versioned>(client(), tensor);
  EXPECT_EQ(std::exchange(exported->version.major, 2), 1);
  EXPECT_THAT([&] { (void)cube::from_dlpack<int>(client(), exported); }, throws("version"));
  exported->version.major = 1;
  launch_add(client(), cube::from_dlpack<int>(client(), exported), 10);
  EXPECT_THAT(test::read(tensor), ElementsAre(11, 12));
}

/// A 2×2 matrix as another library would hand it over: items 2 to 5 of `memory`.
struct Foreign {
  Array<int> memory = test::zeros<int>(8);
  std::array<std::int64_t, 2> shape{2, 2};
  int deletions = 0;
  DLManagedTensor managed{.dl_tensor = {.data = client().pointer_to(memory),
                                        .device = {test::on_gpu() ? kDLCUDA : kDLCPU,
                                                   std::max(client().gpu_index(), 0)},
                                        .ndim = 2,
                                        .dtype = {kDLInt, 32, 1},
                                        .shape = shape.data(),
                                        .strides = nullptr,
                                        .byte_offset = 2 * sizeof(int)},
                          .manager_ctx = this,
                          .deleter = [](DLManagedTensor* self) {
                            ++static_cast<Foreign*>(self->manager_ctx)->deletions;
                          }};
};

TEST(Dlpack, ImportSharesTheMemoryAndCallsTheDeleterOnce) {
  Foreign foreign;
  {
    const cube::Tensor<int> tensor = cube::from_dlpack<int>(client(), &foreign.managed);
    EXPECT_EQ(tensor.strides(), (cube::Dims{2, 1}));
    launch_add(client(), tensor, 1);
    client().sync();
    EXPECT_EQ(foreign.deletions, 0);
  }
  EXPECT_THAT(test::read(foreign.memory), ElementsAre(0, 0, 1, 1, 1, 1, 0, 0));
  EXPECT_EQ(foreign.deletions, 1);
}

TEST(Dlpack, ImportTakesStridesAndEmptyShapes) {
  Foreign foreign;
  std::array<std::int64_t, 2> strides{1, 3};
  foreign.managed.dl_tensor.strides = strides.data();
  const auto import = [&] { return cube::from_dlpack<int>(client(), foreign.managed.dl_tensor); };
  EXPECT_EQ(import().strides(), (cube::Dims{1, 3}));
  EXPECT_EQ(import().len(), 5);
  foreign.shape = {2, 0};
  EXPECT_EQ(import().len(), 0);
}

TEST(Dlpack, WhatDoesNotFitIsRefusedAndStaysTheCallers) {
  Foreign foreign;
  DLTensor& tensor = foreign.managed.dl_tensor;
  const auto import = [&] { (void)cube::from_dlpack<int>(client(), &foreign.managed); };
  EXPECT_THAT([&] { (void)cube::from_dlpack<float>(client(), &foreign.managed); },
              throws("holds int32, and float32 was asked for"));
  tensor.byte_offset = 1;
  EXPECT_THAT(import, throws("multiple of 4"));
  std::array<std::int64_t, 2> strides{-2, 1};
  tensor.strides = strides.data();
  EXPECT_THAT(import, throws("negative"));
  strides = {std::int64_t{1} << 62, std::int64_t{1} << 62};
  foreign.shape = {9, 9};
  EXPECT_THAT(import, throws("does not fit"));
  tensor.ndim = 9;
  EXPECT_THAT(import, throws("9 axes"));
  tensor.device.device_type = kDLOpenCL;
  EXPECT_THAT(import, throws("another device"));
  EXPECT_EQ(foreign.deletions, 0);
}

}  // namespace
