// Allocating, freeing and moving arrays, on one stream.
#include <numeric>

#include "support.hpp"

namespace {

using cube::Array;
using test::client;
using test::launch_add;
using test::throws;
using testing::Each;
using testing::ElementsAre;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

TEST(Memory, AnImpossibleAllocationIsAnErrorAndTheNextWorks) {
  constexpr std::size_t huge = std::size_t{1} << 32;
  EXPECT_THAT([] { (void)client().empty<char>(std::size_t{1} << 60); }, throws("out of memory"));
  EXPECT_THAT([] { (void)client().empty<int>(~std::size_t{0}); }, throws("too large"));
  EXPECT_THAT(([] { (void)client().empty_tensor<int>({huge, huge}); }), throws("too many"));
  EXPECT_THAT(test::read(client().zeros<int>(3)), ElementsAre(0, 0, 0));
}

TEST(Memory, AFullGpuIsAnErrorUntilAnArrayIsDropped) {
  SKIP_WITHOUT_GPU();
  const cube::Client own = test::fresh_client();
  std::vector<Array<char>> arrays;
  const auto allocate = [&] { arrays.push_back(own.empty<char>(4096 * mebibyte)); };
  const auto fill_up = [&] {
    while (true) allocate();
  };
  EXPECT_THAT(fill_up, throws("out of memory"));
  ASSERT_FALSE(arrays.empty());
  own.new_stream().clear(arrays.back());
  arrays.pop_back();
  EXPECT_NO_THROW(allocate());
}

TEST(Memory, ReservedMemoryLevelsOff) {
  const cube::Client own = test::fresh_client();
  const auto rounds = [&](std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) {
      auto items = own.empty<int>(1 + i * 7919 % 100'000);
      cube::launch<test::store_at>(own, 1, 1, items, 0);
    }
    own.sync();
    return own.memory_usage();
  };
  const cube::MemoryUsage early = rounds(1000);
  const cube::MemoryUsage late = rounds(9000);
  EXPECT_EQ(late.reserved_bytes, early.reserved_bytes);
  EXPECT_EQ(late.used_bytes, 0);
  EXPECT_LT(late.peak_used_bytes, mebibyte);
}

TEST(Memory, UsageFollowsTheArraysAndTrimmingGivesTheRestBack) {
  const cube::Client own = test::fresh_client();
  auto bytes = own.empty<char>(64 * mebibyte);
  EXPECT_EQ(own.memory_usage().used_bytes, 64 * mebibyte);
  EXPECT_GE(own.memory_usage().reserved_bytes, 64 * mebibyte);
  bytes = {};
  own.trim_memory();
  EXPECT_EQ(own.memory_usage().used_bytes, 0);
  EXPECT_EQ(own.memory_usage().reserved_bytes, 0);
  EXPECT_EQ(own.memory_usage().peak_used_bytes, 64 * mebibyte);
}

TEST(Memory, TheHostVectorMayChangeRightAfterCreate) {
  std::vector<int> values(1000, 3);
  test::stall(client());
  const auto items = client().create(values);
  std::ranges::fill(values, 0);
  EXPECT_THAT(test::read(items), Each(3));
}

TEST(Memory, AnArrayMayBeDroppedWhileWorkUsesIt) {
  const auto result = test::zeros<int>(1000);
  {
    const auto dropped = test::array_of(std::vector(1000, 3));
    test::stall(client());
    launch_add(client(), dropped, 1);
    client().copy(result, dropped);
  }
  const auto successor = client().zeros<int>(1000);
  EXPECT_THAT(test::read(result), Each(4));
  EXPECT_THAT(test::read(successor), Each(0));
}

TEST(Transfer, WriteCopyAndClearMoveExactlyTheirRange) {
  auto items = test::array_of<int>({1, 2, 3, 4, 5, 6});
  client().write(items.slice_mut(1, 3), std::vector{20, 30});
  client().copy(items.slice_mut(4, 6), items.slice(0, 2).as_lines(2));
  client().clear(items.slice_mut(3, 4));
  EXPECT_THAT(test::read(items), ElementsAre(1, 20, 30, 0, 1, 20));
}

TEST(Transfer, MismatchesAreRefused) {
  auto items = test::zeros<int>(4);
  const auto foreign = cube::Client::open("cpu").zeros<int>(4);
  EXPECT_THAT([&] { client().write(items, std::vector{1}); }, throws("1 items into a place for 4"));
  EXPECT_THAT([&] { client().copy(items, items.slice(0, 3)); },
              throws("3 items into a place for 4"));
  EXPECT_THAT([&] { client().copy(items.slice_mut(0, 3), items.slice(1, 4)); }, throws("overlap"));
  EXPECT_THAT([&] { client().copy(items, foreign); }, throws("another client"));
  EXPECT_THAT([&] { test::read(foreign); }, throws("another client"));
  EXPECT_THAT([&] { launch_add(client(), foreign, 1); }, throws("another client"));
}

TEST(Transfer, PinnedCopiesDoNotWaitAndOutliveTheirHandles) {
  const auto items = client().empty<int>(100);
  const auto result = client().pinned<int>(100);
  launch_add(client(), items, 0);
  {
    const auto input = client().pinned<int>(100);
    std::iota(input.begin(), input.end(), 0);
    test::stall(client());
    client().copy(items, input);
  }
  launch_add(client(), items, 1);
  client().copy(result, items);
  const cube::Event done = client().record();
  EXPECT_EQ(done.is_done(), !test::on_gpu());
  done.sync();
  const auto tail = result.slice(97, 100);
  EXPECT_THAT(std::span(tail), ElementsAre(98, 99, 100));
}

}  // namespace
