// What only the host device does. Each test opens it, even where the others run on the checker.
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <span>
#include <thread>

#include "runtime/support.hpp"

namespace {

using cube::Array;
using cube::Client;
using test::Setting;
using test::throws;
using testing::Each;
using testing::ElementsAre;

class Host : public testing::Test {
  void SetUp() override { SKIP_HOST_TEST_ON_GPU(); }
};

Client host_with(unsigned threads) {
  const Setting setting("CUBE_HOST_THREADS", std::to_string(threads));
  return Client::open("host");
}

TEST_F(Host, SaysWhatItHasAndLacks) {
  const cube::DeviceProperties device = Client::open("host").properties();
  EXPECT_TRUE(device.is_host());
  EXPECT_EQ(device.plane_units, 32);
  EXPECT_FALSE(device.has(cube::Feature::TensorCores));
  EXPECT_FALSE(device.has(cube::Feature::InlinePtx));
  EXPECT_FALSE(Client::open("cpu").properties().is_host());
  EXPECT_TRUE(Client::open("cpu:sm_80").properties().has(cube::Feature::TensorCores));
}

TEST_F(Host, RefusesCodeForAnotherProcessor) {
  EXPECT_THAT([] { Client::open("host:mmx"); }, throws("it has avx512, avx2, sse2, neon"));
  const bool is_arm = Client::open("host").name().ends_with("neon)");
  EXPECT_THAT([&] { Client::open(is_arm ? "host:avx2" : "host:neon"); }, throws("cannot run code"));
}

TEST_F(Host, TakesItsThreadsFromTheAffinityOrAVariable) {
  const Setting unset("CUBE_HOST_THREADS", "");
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof(one), &one), 0);
    EXPECT_EQ(Client::open("host").properties().multiprocessors, 1);
    EXPECT_EQ(host_with(5).properties().multiprocessors, 5);
  }).join();
  const Setting wrong("CUBE_HOST_THREADS", "0");
  EXPECT_THAT([] { Client::open("host"); }, throws("CUBE_HOST_THREADS is '0'"));
}

/// The state of each thread of the process, as a letter.
std::string thread_states() {
  std::string states;
  for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
    const std::string line = test::contents_of(thread.path() / "stat");
    if (!line.empty()) states += line.at(line.rfind(')') + 2);
  }
  return states;
}

TEST_F(Host, ThreadsSleepWhenIdle) {
  const Client client = host_with(4);
  test::launch_add(client, client.zeros<int>(4096), 1);
  const auto others_sleep = [] { return std::ranges::count(thread_states(), 'R') == 1; };
  for (int i = 0; i < 1000 && !others_sleep(); ++i)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  EXPECT_TRUE(others_sleep());
  EXPECT_GE(thread_states().size(), 4);
}

TEST_F(Host, WorksInAForkedChild) {
  std::optional client = host_with(3);
  auto items = client->zeros<int>(4096);
  test::launch_add(*client, items, 1);
  const pid_t child = fork();
  if (child == 0) {
    test::launch_add(*client, items, 1);
    const bool is_right = client->read(items) == std::vector(4096, 2);
    items = {};
    client.reset();
    _exit(is_right ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Host, WorksInTheCallersMemory) {
  const Client client = Client::open("host");
  std::vector<int> numbers{1, 2, 3};
  test::launch_add(client, client.wrap(numbers.data(), numbers.size()), 10);
  cube::for_each(client, 3, [first = numbers.data()](std::size_t i) { first[i] *= 2; });
  cube::for_each(client, 4, [items = std::span(numbers)](std::size_t i) { items[i] += 1; });
  EXPECT_THAT([&] { client.sync(); }, throws("index 3 is out of range for length 3"));
  EXPECT_THAT(numbers, ElementsAre(23, 25, 27));
}

[[cube::kernel]] void stray_in_many_cubes(Array<int>& items) {
  if (cube::cube_pos() >= 37) items[cube::absolute_pos()] = 1;
}

TEST_F(Host, ReportsTheFailureThatTheCheckerDoes) {
  const auto message_on = [](const Client& client) {
    return test::error_from([&] {
      cube::launch<stray_in_many_cubes>(client, 200, 48, client.zeros<int>(1900));
      client.sync();
    });
  };
  const std::string expected = message_on(Client::open("cpu"));
  EXPECT_THAT(expected, testing::HasSubstr("index 1900 is out of range"));
  const Client client = host_with(4);
  for (int i = 0; i < 20; ++i) EXPECT_EQ(message_on(client), expected);
}

/// Each cube adds its own number to the total of those before it.
[[cube::kernel]] void chain(Array<unsigned>& totals) {
  const std::size_t own = cube::cube_pos();
  unsigned before = 1;
  if (own != 0) {
    do before = cube::atomic_load(totals[own - 1]);
    while (cube::plane_any(before == 0));
  }
  cube::sync_cube();
  if (cube::unit_pos() == 40) cube::atomic_store(totals[own], before + own);
}

TEST_F(Host, CubesThatWaitOnEarlierOnesMakeProgress) {
  for (const unsigned threads : {1, 7}) {
    const Client client = host_with(threads);
    const auto totals = client.zeros<unsigned>(1000);
    cube::launch<chain>(client, 1000, 64, totals);
    EXPECT_EQ(client.read(totals).back(), 1 + 999 * 1000 / 2);
  }
}

/// In each round, each of two cubes raises its own flag and looks at the other's.
[[cube::kernel]] void raise_and_look(Array<int>& flags, Array<int>& seen,
                                     Array<unsigned>& arrived) {
  const std::size_t own = cube::cube_pos();
  for (unsigned round = 0; 2 * round < flags.len(); ++round) {
    cube::atomic_add(arrived[0], 1);
    while (cube::atomic_load(arrived[0]) < 2 * (round + 1)) {
    }
    std::atomic_ref(flags[2 * round + own]).store(1);
    seen[2 * round + own] = std::atomic_ref(flags[2 * round + 1 - own]).load();
  }
}

TEST_F(Host, KeepsSequentialConsistency) {
  const Client client = host_with(2);
  const auto seen = client.zeros<int>(20'000);
  cube::launch<raise_and_look>(client, 2, 1, client.zeros<int>(seen.len()), seen,
                               client.zeros<unsigned>(1));
  const std::vector<int> all = client.read(seen);
  for (std::size_t i = 0; i < all.size(); i += 2) ASSERT_NE(all[i] + all[i + 1], 0) << i;
}

[[cube::kernel]] void scan_products(Array<std::uint16_t>& items) {
  items[cube::unit_pos()] = cube::plane_exclusive_product(items[cube::unit_pos()]);
}

TEST_F(Host, ScansNarrowNumbersInACubeOfRows) {
  const Client client = host_with(1);
  auto items = client.create(std::vector<std::uint16_t>(256, 3));
  cube::launch<scan_products>(client, 1, {16, 16}, items);
  std::vector<std::uint16_t> expected(256, 1);
  for (std::size_t i = 0; i < 256; ++i) {
    if (i % 32 != 0) expected[i] = expected[i - 1] * 3;
  }
  EXPECT_EQ(client.read(items), expected);
}

TEST_F(Host, RoundsAsAGpuDoesWhateverTheCallerHasChosen) {
  const Client client = host_with(2);
  auto items = client.create(std::vector(1024, 1.0F));
  std::fesetround(FE_UPWARD);
  cube::for_each(client, items.len(), [items](std::size_t i) mutable { items[i] += 0x1p-30F; });
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(client.read(items), Each(1));
}

TEST_F(Host, FillsAnOutputThatOutgrowsTheCaches) {
  const Client client = host_with(2);
  constexpr std::size_t len = 5'000'003;
  for (const std::size_t start : {0, 1}) {
    const auto memory = client.zeros<unsigned>(len + 2);
    cube::for_each(client, len, [items = memory.slice_mut_unsafe(start, start + len)](unsigned i) {
      if (i % 1000 != 7) items[i] = i;
    });
    std::vector<unsigned> expected(len + 2);
    for (unsigned i = 0; i < len; ++i) expected[start + i] = i % 1000 != 7 ? i : 0;
    EXPECT_TRUE(client.read(memory) == expected);
  }
}

unsigned descend(unsigned depth) {
  volatile unsigned ballast[256];
  ballast[depth % 256] = depth;
  return depth == 0 ? 0 : descend(depth - 1) + ballast[depth % 256] % 2;
}

TEST_F(Host, RecursesDeeperThanTheCallersStackWould) {
  const Client client = host_with(2);
  auto depths = client.create(std::vector{60'000U, 10U});
  cube::for_each(client, 2, [depths](std::size_t i) mutable {
    cube::recursion_limit(65'536);
    depths[i] = descend(depths[i]);
  });
  EXPECT_THAT(client.read(depths), ElementsAre(30'000, 5));
}

}  // namespace
