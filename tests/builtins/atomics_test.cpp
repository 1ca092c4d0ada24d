// Atomics, and the fences that order memory around them.
#include <algorithm>
#include <numeric>

#include <atomic>

#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

template <class T>
void update_atomically(const SliceMut<T>& items, T x) {
  atomic_add(items[0], x);
  atomic_sub(items[1], x);
  atomic_min(items[2], x);
  atomic_max(items[3], x);
  // Every value that was ever stored is taken out exactly once, but for the last.
  atomic_add(items[5], atomic_exchange(items[4], x));
  for (T seen = atomic_load(items[6]), before = seen + 1; seen != before;) {
    before = seen;
    seen = atomic_compare_exchange(items[6], before, before + x);
  }
  if (unit_pos() == 1) atomic_store(items[7], x);
  if constexpr (std::is_integral_v<T>) {
    atomic_and(items[8], x | 6);
    atomic_or(items[9], x);
    atomic_xor(items[10], x);
  }
}

template <class T>
[[cube::kernel]] void run_atomics(const Array<T>& in, Array<T>& global, Array<T>& from_shared) {
  SharedMemory<T> shared(11);
  if (unit_pos() < 11) shared[unit_pos()] = from_shared[unit_pos()];
  sync_cube();
  update_atomically(global.as_slice_mut(), in[unit_pos()]);
  update_atomically(shared.as_slice_mut(), in[unit_pos()]);
  sync_cube();
  if (unit_pos() < 11) from_shared[unit_pos()] = shared[unit_pos()];
}

template <class T>
void expect_atomics() {
  const auto in = test::small_numbers<T>(96, 2, -1000, 1000);
  const std::vector<T> start{0, 0, 7, 7, 0, 0, 0, 0, 15, 0, 0};
  const T sum = std::accumulate(in.begin(), in.end(), T{0});
  std::vector<T> expected{
      sum, -sum, std::ranges::min(in), std::ranges::max(in), 0, sum, sum, in[1], 15, 0, 0};
  if constexpr (std::is_integral_v<T>) {
    for (const T x : in) {
      expected[8] &= x | 6;
      expected[9] |= x;
      expected[10] ^= x;
    }
  }
  const std::array results{test::array_of(start), test::array_of(start)};
  test::launch_cube<run_atomics<T>>(in.size(), test::array_of(in), results[0], results[1]);
  for (const auto& result : results) {
    std::vector<T> items = test::read(result);
    items[5] += std::exchange(items[4], 0);
    EXPECT_EQ(items, expected);
  }
}

TEST(Atomics, OnInt) { expect_atomics<int>(); }
TEST(Atomics, OnUnsigned) { expect_atomics<unsigned>(); }
TEST(Atomics, OnInt64) { expect_atomics<std::int64_t>(); }
TEST(Atomics, OnFloat) { expect_atomics<float>(); }
TEST(Atomics, OnDouble) { expect_atomics<double>(); }

template <class T>
[[cube::kernel]] void count_in_halves(Array<T>& global, Array<T>& tickets) {
  SharedMemory<T> shared(2);
  if (unit_pos() < 2) shared[unit_pos()] = T(0);
  sync_cube();
  atomic_sub(global[unit_pos() % 2], T(unit_pos() % 2 + 1));
  tickets[unit_pos()] = atomic_add(shared[1], T(1));
}

template <class T>
void expect_half_atomics() {
  const auto global = test::zeros<T>(3);
  const auto tickets = test::zeros<T>(64);
  test::launch_cube<count_in_halves<T>>(64, global, tickets);
  EXPECT_THAT(test::as_floats(test::read(global)), testing::ElementsAre(-32, -64, 0));
  std::vector<float> each(64);
  std::iota(each.begin(), each.end(), 0.0F);
  EXPECT_THAT(test::as_floats(test::read(tickets)), testing::UnorderedElementsAreArray(each));
}

TEST(Atomics, AddF16) { expect_half_atomics<f16>(); }
TEST(Atomics, AddBf16) { expect_half_atomics<bf16>(); }

[[cube::kernel]] void add_at(Array<int>& items, int index) { atomic_add(items[index], 1); }

TEST(Atomics, AnIndexOutOfRangeTouchesNothing) {
  auto items = test::zeros<int>(6);
  for (const int index : {4, -1}) {
    EXPECT_THAT(test::error_from(
                    [&] { test::launch_cube<add_at>(1, Array(items.slice_mut(1, 5)), index); }),
                HasSubstr("out of range for length 4"));
  }
  EXPECT_THAT(test::read(items), Each(0));
}

/// Each cube leaves a number, waits for all the others, and adds theirs up.
[[cube::kernel]] void sum_across_cubes(Array<int>& parts, Array<unsigned>& arrived,
                                       Array<int>& sums) {
  if (unit_pos() == 7) parts[cube_pos()] = static_cast<int>(cube_pos()) + 1;
  sync_cube();
  if (unit_pos() == 0) {
    fence_device();
    atomic_add(arrived[0], 1);
    while (atomic_load(arrived[0]) != cube_count()) {
    }
    fence_device();
  }
  sync_cube();
  sums[absolute_pos()] = plane_sum(unit_pos() < cube_count() ? parts[unit_pos()] : 0);
}

TEST(Fences, OrderWritesBetweenCubes) {
  const auto sums = test::zeros<int>(10 * 32);
  launch<sum_across_cubes>(test::client(), 10, 32, test::zeros<int>(10), test::zeros<unsigned>(1),
                           sums);
  EXPECT_THAT(test::read(sums), Each(55));
}

[[cube::kernel]] void wait_on_semaphore(Array<int>& state) {
  if (unit_pos() == 63) atomic_add(state[0], 1);
  if (unit_pos() != 0) return;
  while (atomic_sub(state[0], 1) <= 0) atomic_add(state[0], 1);
  state[1] = 7;
}

TEST(Atomics, AUnitMayWaitForAnotherPlaneByCounting) {
  const auto state = test::zeros<int>(2);
  test::launch_cube<wait_on_semaphore>(64, state);
  EXPECT_THAT(test::read(state), testing::ElementsAre(0, 7));
}

[[cube::kernel]] void store_then_load(Array<int>& flags,
                                      [[cube::comptime]] std::memory_order order) {
  std::atomic_ref(flags[0]).store(1, std::memory_order_relaxed);
  std::atomic_thread_fence(order);
  flags[2] = std::atomic_ref(flags[1]).load(std::memory_order_relaxed);
}

TEST(Fences, AreSequentiallyConsistentWhereThatIsAsked) {
  const auto cuda_for = [](std::memory_order order) {
    return cube::inspect<store_then_load>("sm_80", 1, 1, Array<int>(), order).cuda();
  };
  EXPECT_THAT(cuda_for(std::memory_order_seq_cst), HasSubstr("fence.sc.gpu"));
  EXPECT_THAT(cuda_for(std::memory_order_acq_rel), HasSubstr("fence.acq_rel.gpu"));
  const auto flags = test::array_of<int>({0, 5, 0});
  test::launch_cube<store_then_load>(1, flags, std::memory_order_seq_cst);
  EXPECT_THAT(test::read(flags), testing::ElementsAre(1, 5, 5));
}

[[cube::kernel]] void count_under_lock(Array<int>& total) {
  SharedMemory<int> state(2);
  if (unit_pos() < 2) state[unit_pos()] = 0;
  sync_cube();
  while (atomic_compare_exchange(state[0], 0, 1) != 0) {
  }
  fence_cube();
  state[1] += static_cast<int>(unit_pos());
  fence_cube();
  atomic_store(state[0], 0);
  sync_cube();
  total[0] = state[1];
}

TEST(Fences, MakeALockWithinACube) {
  const auto total = test::zeros<int>(1);
  test::launch_cube<count_under_lock>(64, total);
  EXPECT_THAT(test::read(total), ElementsAre(63 * 64 / 2));
}

}  // namespace
