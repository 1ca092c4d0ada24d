// Memory that other libraries own: wrapped pointers and DLPack.
#include <cube/dlpack.hpp>

#include "support.hpp"

namespace {

using cube::Array;
using cube::Client;
using test::client;
using test::launch_add;
using test::stall;
using test::throws;
using testing::ElementsAre;

TEST(Wrap, SharesTheMemoryAndReleasesItsOwnerAfterTheWork) {
  const auto memory = test::zeros<int>(4);
  auto owner = std::make_shared<int>();
  const std::weak_ptr<int> watched = owner;
  // Memory that is not aligned has a kernel of its own, whose compile could outlast the stall.
  launch_add(client(), client().wrap(client().pointer_to(memory) + 1, 2), 0);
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

TEST(Dlpack, Fp8GoesThereAndBackUnderItsOwnCodes) {
  const cube::Tensor<cube::e4m3> tensor(test::counting<cube::e4m3>(2, 3), {2});
  auto* exported = cube::to_dlpack<Versioned>(client(), tensor);
  EXPECT_EQ(exported->dl_tensor.dtype.code, 10);
  EXPECT_EQ(exported->version.minor, 1);
  EXPECT_THAT([&] { (void)cube::from_dlpack<cube::e5m2>(client(), exported); },
              throws("holds float8_e4m3fn, and float8_e5m2 was asked for"));
  EXPECT_EQ(float(test::read(cube::from_dlpack<cube::e4m3>(client(), exported->dl_tensor))[1]), 4);
  // The bits of 4 in e4m3 are those of 8 in e5m2.
  exported->dl_tensor.dtype.code = 12;
  EXPECT_EQ(float(test::read(cube::from_dlpack<cube::e5m2>(client(), exported))[1]), 8);
}

[[cube::kernel]] void copy_first(Array<int>& from, Array<int>& to) { to[0] = from[0]; }
[[cube::kernel]] void count_atomically(Array<int>& items) { cube::atomic_add(items[0], 1); }

TEST(Dlpack, AReadOnlyTensorIsReadAndNeverWritten) {
  auto* exported = cube::to_dlpack<Versioned>(client(), cube::Tensor(test::counting(2, 7), {2}));
  EXPECT_EQ(std::exchange(exported->flags, 1), 0);
  auto tensor = cube::from_dlpack<int>(client(), exported);
  const auto other = test::zeros<int>(2);
  test::launch_cube<copy_first>(1, tensor, other);
  EXPECT_THAT(test::read(other), ElementsAre(7, 0));

  const auto refused = throws("read-only");
  EXPECT_THAT([&] { test::launch_cube<copy_first>(1, other, Array(tensor.slice_mut(1, 2))); },
              refused);
  EXPECT_THAT([&] { test::launch_cube<count_atomically>(1, tensor); }, refused);
  EXPECT_THAT([&] { client().clear(tensor); }, refused);
  EXPECT_THAT([&] { client().copy(tensor, other); }, refused);
  EXPECT_THAT([&] { client().write(tensor, std::array{1, 2}); }, refused);
  EXPECT_THAT(test::read(tensor), ElementsAre(7, 8));

  EXPECT_THAT([&] { (void)cube::to_dlpack(client(), tensor); }, refused);
  auto* passed_on = cube::to_dlpack<Versioned>(client(), tensor);
  EXPECT_EQ(passed_on->flags, 1);
  passed_on->deleter(passed_on);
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
