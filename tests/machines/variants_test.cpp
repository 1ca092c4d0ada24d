// What a GPU is given to load and to reserve, with a real NVRTC.
#include <cstdlib>

#include "support.hpp"

namespace {

using cube::Client;
using test::machine;
using test::on_machine;
using testing::SizeIs;

[[cube::kernel]] void add_pairs(cube::SliceMut<int> sums, cube::Slice<int> items, int parts) {
  const std::size_t i = cube::absolute_pos();
  sums[i] = (items[2 * i] + items[2 * i + 1]) / parts;
}

void launch_at_many_offsets(const Client& client) {
  auto whole = client.zeros<int>(64);
  for (int offset = 0; offset < 32; ++offset) {
    cube::launch<add_pairs>(client, 1, 4, whole.slice_mut(16, 20), whole.slice(offset, offset + 8),
                            offset + 1);
  }
}

/// In a process of its own, so that this one loads no NVRTC.
bool has_nvrtc() {
  return !on_machine({}, [] { std::fputs(cube::has_nvrtc() ? "yes" : "", stderr); }).empty();
}

TEST(Variants, AnyArraysAndDivisorsTakeFourAtMost) {
  if (!has_nvrtc()) GTEST_SKIP() << "NVRTC is not installed";
  on_machine({}, [] {
    launch_at_many_offsets(Client::open());
    EXPECT_THAT(machine().launches, SizeIs(32));
    EXPECT_THAT(machine().images, SizeIs(4));
  });
}

TEST(Variants, ACacheThatWasFilledForOneServesAllWithNoNvrtc) {
  if (!has_nvrtc()) GTEST_SKIP() << "NVRTC is not installed";
  const test::TemporaryFolder cache;
  on_machine({}, [&] {
    setenv("CUBE_CACHE_DIR", cache.path().c_str(), 1);
    setenv("CUBE_PRECOMPILE", "sm_90a", 1);
    const Client client = Client::open("cpu");
    cube::launch<add_pairs>(client, 1, 4, client.zeros<int>(4).as_slice_mut(), client.zeros<int>(8),
                            1);
  });
  on_machine({}, [&] {
    setenv("CUBE_CACHE_DIR", cache.path().c_str(), 1);
    setenv("CUBE_NVRTC", "/nonexistent/libnvrtc.so", 1);
    launch_at_many_offsets(Client::open());
    EXPECT_THAT(machine().launches, SizeIs(32));
  });
}

int ackermann(int m, int n) {
  if (m == 0) return n + 1;
  return ackermann(m - 1, n == 0 ? 1 : ackermann(m, n - 1));
}

[[cube::kernel]] void recurse(cube::Array<int>& items, [[cube::comptime]] unsigned depth) {
  cube::recursion_limit(depth);
  items[0] = ackermann(items[0], items[1]);
}

TEST(Stacks, GrowToFitARecursionAndAreRefusedWhereTheyCannot) {
  if (!has_nvrtc()) GTEST_SKIP() << "NVRTC is not installed";
  on_machine({{{.memory = 4 * stand_in::gib}}}, [] {
    const Client client = Client::open();
    cube::launch<recurse>(client, 1, 1, client.zeros<int>(2), 1000);
    // Each call keeps at least its return address.
    const std::size_t reserved = machine().stack_bytes;
    EXPECT_GE(reserved, 1000 * 8);
    cube::launch<recurse>(client, 1, 1, client.zeros<int>(2), 10);
    EXPECT_EQ(machine().stack_bytes, reserved);
    EXPECT_THAT([&] { cube::launch<recurse>(client, 1, 1, client.zeros<int>(2), 65'536); },
                test::throws("ask for fewer with cube::recursion_limit"));
  });
}

}  // namespace
