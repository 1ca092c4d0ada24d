// Launches and memory, on one stream.
#include <atomic>
#include <cfenv>
#include <latch>
#include <numeric>
#include <thread>

#include "support.hpp"

namespace {

using cube::Array;
using test::client;
using test::launch_add;
using test::throws;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::size_t mebibyte = std::size_t{1} << 20;

TEST(Launch, EmptyArraysAndGridsRunNothing) {
  const auto none = test::array_of(std::vector<int>{});
  test::launch_cube<test::add>(32, none, 1);
  test::launch_cube<test::add>(32, client().empty_tensor<int>({3, 0, 2}), 1);
  EXPECT_THAT(test::read(none), IsEmpty());

  const auto items = test::array_of<int>({1, 2});
  for (const cube::CubeCount count : {cube::CubeCount{0}, {1, 0, 1}, {1, 1, 0}}) {
    cube::launch<test::add>(client(), count, 32, items, 100);
  }
  launch_add(client(), items, 1);
  EXPECT_THAT(test::read(items), ElementsAre(2, 3));
}

[[cube::kernel]] void add_atomically_at(Array<int>& items, std::ptrdiff_t index) {
  cube::atomic_add(items[index], 5);
}

TEST(Launch, AnIndexOutsideASliceIsReportedAndTouchesNoNeighbour) {
  const auto whole = test::zeros<int>(12);
  const Array<int> slice(whole.slice_mut_unsafe(4, 8));
  for (const std::ptrdiff_t index : {4, -1}) {
    const std::string number = "index " + std::to_string(index);
    EXPECT_THAT(test::error_from([&] { test::launch_cube<test::store_at>(1, slice, index); }),
                AllOf(HasSubstr("support.hpp:" + std::to_string(test::store_at_line)),
                      HasSubstr(number), HasSubstr("'store_at'")));
    EXPECT_THAT(test::error_from([&] { test::launch_cube<add_atomically_at>(1, slice, index); }),
                HasSubstr(number));
  }
  EXPECT_THAT(test::read(whole), Each(0));
}

[[cube::kernel]] void mark_byte(Array<std::uint8_t>& bytes, std::size_t index) { bytes[index] = 7; }

TEST(Launch, AnIndexPastFourBillionReachesItsOwnItem) {
  constexpr std::size_t far = std::size_t{1} << 32;
  const cube::Client own = test::fresh_client();
  auto bytes = own.empty<std::uint8_t>(far + 16);
  own.clear(bytes.slice_mut(0, 16));
  own.clear(bytes.slice_mut(far, far + 16));
  cube::launch<mark_byte>(own, 1, 1, bytes, far + 5);
  EXPECT_THAT(own.read(bytes.slice(far + 4, far + 7)), ElementsAre(0, 7, 0));
  EXPECT_THAT(own.read(bytes.slice(0, 16)), Each(0));
}

TEST(Launch, AWidthThatDoesNotFitIsRefusedAndTheAutomaticOneFits) {
  const auto items = test::zeros<float>(32);
  const auto offset = items.slice(1, 9);
  const auto odd = items.slice(0, 7);
  const cube::Tensor<float> padded(items, {2, 2, 4}, {9, 4, 1});
  EXPECT_THAT([&] { (void)offset.as_lines(4); }, throws("at offset 1"));
  EXPECT_THAT([&] { (void)odd.as_lines(4); }, throws("7 items"));
  EXPECT_THAT([&] { (void)padded.as_lines(4); }, throws("[9, 4, 1]"));
  EXPECT_THAT(
      (std::array{cube::widest_line(offset), cube::widest_line(odd), cube::widest_line(padded),
                  cube::widest_line(items.slice(2, 10)), cube::widest_line(items)}),
      ElementsAre(1, 1, 1, 2, 4));
}

TEST(Launch, TooLargeACubeOrGridIsRefusedWithTheLimit) {
  const auto items = test::zeros<int>(1);
  EXPECT_THAT([&] { cube::launch<test::add>(client(), 1, 2048, items, 1); },
              AllOf(throws("2048x1x1"), throws("1024")));
  EXPECT_THAT(([&] { cube::launch<test::add>(client(), {1, 70'000}, 1, items, 1); }),
              AllOf(throws("1x70000x1"), throws("65535")));
}

[[cube::kernel]] void sum_numbers(Array<int>& sum, std::array<int, 300> numbers) {
  for (const std::size_t i : cube::unroll(numbers.size())) sum[0] += numbers[i];
}

TEST(Launch, HundredsOfArgumentsArrive) {
  std::array<int, 300> numbers{};
  std::iota(numbers.begin(), numbers.end(), 1);
  const auto sum = test::zeros<int>(1);
  test::launch_cube<sum_numbers>(1, sum, numbers);
  EXPECT_THAT(test::read(sum), ElementsAre(300 * 301 / 2));
}

[[cube::kernel]] void barrier_for_some(Array<int>& items) {
  if (cube::unit_pos() < 40) {
    cube::sync_cube();
    items[0] = 1;
  } else {
    items[1] = 1;
    cube::sync_cube();
  }
}

TEST(Launch, ABarrierThatOnlySomeUnitsReachIsAnErrorOnTheCpu) {
  const cube::Client cpu = cube::Client::open("cpu");
  cube::launch<barrier_for_some>(cpu, 1, 64, cpu.zeros<int>(2));
  EXPECT_THAT([&] { cpu.sync(); }, throws("'barrier_for_some'"));
}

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

std::atomic<int> expansions = 0;

struct Counted {
  int value;
  [[nodiscard]] int get() const {
    ++expansions;
    return value;
  }
};

[[cube::kernel]] void store_counted(Array<int>& out, [[cube::comptime]] Counted counted) {
  [[cube::comptime]] const int value = counted.get();
  out[0] = value;
}

TEST(Threads, EightThatLaunchANewKernelAtOnceCompileItOnce) {
  const test::Setting only_this_device("CUBE_PRECOMPILE", "");
  const cube::Client shared = test::fresh_client();
  expansions = 0;
  std::array<int, 8> results{};
  std::latch start(results.size());
  {
    std::vector<std::jthread> threads;
    for (int& result : results) {
      threads.emplace_back([&] {
        const auto out = shared.zeros<int>(1);
        start.arrive_and_wait();
        cube::launch<store_counted>(shared, 1, 1, out, Counted{42});
        result = shared.read(out)[0];
      });
    }
  }
  EXPECT_THAT(results, Each(42));
  EXPECT_EQ(expansions, 1);
}

TEST(Threads, EachMayHaveAStreamAndShareAnArray) {
  const cube::Client root = test::fresh_client();
  const auto ones = root.create(std::vector(64, 1));
  std::array<int, 4> results{};
  {
    std::vector<std::jthread> threads;
    for (int& result : results) {
      threads.emplace_back([&] {
        const cube::Client stream = root.new_stream();
        for (int round = 0; round < 50; ++round) {
          const auto items = stream.empty<int>(64);
          stream.copy(items, ones);
          launch_add(stream, items, round);
          result += stream.read(items)[63];
        }
      });
    }
  }
  EXPECT_THAT(results, Each(50 * 51 / 2));
}

TEST(Prepare, CompilesWithoutRunning) {
  const test::Setting only_this_device("CUBE_PRECOMPILE", "");
  const cube::Client own = test::fresh_client();
  const auto out = own.zeros<int>(1);
  const auto launch_all = [&] {
    for (const int value : {1, 2, 3, 2})
      cube::launch<store_counted>(own, 1, 1, out, Counted{value});
  };
  expansions = 0;
  own.prepare(launch_all);
  EXPECT_THAT(own.read(out), ElementsAre(0));
  EXPECT_EQ(expansions, 3);
  launch_all();
  EXPECT_THAT(own.read(out), ElementsAre(2));
  EXPECT_EQ(expansions, 3);
}

TEST(Prepare, AnErrorEndsItAndLaunchesRunAgain) {
  const auto items = test::zeros<int>(1);
  const auto too_large = [&] { cube::launch<test::add>(client(), 1, 2048, items, 1); };
  EXPECT_THAT([&] { client().prepare(too_large); }, throws("2048"));
  launch_add(client(), items, 1);
  EXPECT_THAT(test::read(items), ElementsAre(1));
}

TEST(Open, AWrongNameListsTheRightOnes) {
  const test::Setting misspelt("CUBE_DEVICE", "cdua");
  EXPECT_THAT([] { cube::Client::open(); },
              AllOf(throws("'cdua' in CUBE_DEVICE"), throws("cpu"), throws("cuda:N")));
  EXPECT_THAT([] { cube::Client::open("cuda:-1"); }, throws("unknown device"));
  const std::string past_the_last = "cuda:" + std::to_string(cube::Client::gpu_count());
  EXPECT_THROW(cube::Client::open(past_the_last), cube::Error);
}

[[cube::kernel]] void thirds(cube::Array<float>& items) {
  float one = 1;
  items[0] /= 3;
  items[1] = one / 3;
}

TEST(Launch, RoundsToNearestWhateverTheHostDoes) {
  const cube::Client client = test::fresh_client();
  const auto items = client.create(std::vector{1.0F, 0.0F});
  std::fesetround(FE_DOWNWARD);
  cube::launch<thirds>(client, 1, 1, items);
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(client.read(items), testing::Each(0x1.555556p-2F));
}

}  // namespace
