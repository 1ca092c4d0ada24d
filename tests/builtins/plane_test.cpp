// Planes, atomics, barriers and shared memory.
#include <algorithm>
#include <climits>
#include <numeric>

#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

using Moved = std::array<std::int64_t, 9>;

[[cube::kernel]] void move_across(const Array<std::int64_t>& in, Array<Moved>& out) {
  const std::int64_t x = in[unit_pos()];
  out[unit_pos()] = {plane_broadcast(x, 5),           plane_shuffle(x, unit_pos() * 3 % 8),
                     plane_shuffle_xor(x, 6),         plane_shuffle_up(x, 3),
                     plane_shuffle_down(x, 3),        plane_ballot(x % 3 == 0),
                     plane_all(unit_pos() != 33),     plane_any(unit_pos() == 33),
                     plane_sum(plane_elect() ? 1 : 0)};
}

TEST(Plane, ShufflesAndVotesStayWithinEachPlane) {
  for (const unsigned units : {64U, 40U}) {
    std::vector<std::int64_t> in(units);
    for (unsigned i = 0; i < units; ++i) in[i] = (i + 1) * -0x1'0000'0001;
    std::vector<Moved> expected;
    for (unsigned i = 0; i < units; ++i) {
      const unsigned first = i / 32 * 32;
      const unsigned end = std::min(first + 32, units);
      std::int64_t ballot = 0;
      for (unsigned j = first; j < end; ++j) ballot |= std::int64_t{in[j] % 3 == 0} << (j - first);
      expected.push_back({in[first + 5], in[first + i * 3 % 8], in[i ^ 6],
                          in[i < first + 3 ? i : i - 3], in[i + 3 < end ? i + 3 : i], ballot,
                          first == 0, first == 32, 1});
    }
    const auto out = test::zeros<Moved>(units);
    test::launch_cube<move_across>(units, test::array_of(in), out);
    EXPECT_EQ(test::read(out), expected) << units << " units";
  }
}

template <class T>
[[cube::kernel]] void combine_across(const Array<T>& in, Array<T>& out) {
  const T x = in[unit_pos()];
  const std::array results{plane_sum(x),     plane_inclusive_sum(x),     plane_exclusive_sum(x),
                           plane_product(x), plane_inclusive_product(x), plane_exclusive_product(x),
                           plane_min(x),     plane_inclusive_min(x),     plane_exclusive_min(x),
                           plane_max(x),     plane_inclusive_max(x),     plane_exclusive_max(x)};
  for (const unsigned i : unroll(12U)) out[i * cube_dim() + unit_pos()] = results[i];
}

/// What `combine_across` gives for lines of `width`, in a wider type.
std::vector<float> combinations(const std::vector<float>& in, unsigned width, float most,
                                float least) {
  const auto combine = [](unsigned how, float a, float b) {
    return std::array{a + b, a * b, std::min(a, b), std::max(a, b)}[how];
  };
  const std::size_t units = in.size() / width;
  std::vector<float> expected;
  for (unsigned i = 0; i < 12; ++i) {
    for (std::size_t at = 0; at < in.size(); ++at) {
      const std::size_t unit = at / width;
      const std::size_t first = unit / 32 * 32;
      const std::size_t end = std::array{std::min(first + 32, units), unit + 1, unit}[i % 3];
      float result = std::array{0.0F, 1.0F, most, least}[i / 3];
      for (std::size_t j = first; j < end; ++j)
        result = combine(i / 3, result, in[j * width + at % width]);
      expected.push_back(result);
    }
  }
  return expected;
}

/// Ones of both signs with a few twos, so that products stay small.
template <class T>
std::vector<T> factors(std::size_t count) {
  std::vector<T> numbers;
  for (const int pick : test::small_numbers<int>(count, 1, 0, 11)) {
    numbers.push_back(T((pick % 2 == 0 ? 1 : -1) * (pick < 2 ? 2 : 1)));
  }
  return numbers;
}

TEST(Plane, ReductionsAndScansOfNumbersCoverAPartialPlaneToo) {
  const auto in = factors<int>(53);
  const auto out = test::zeros<int>(12 * in.size());
  test::launch_cube<combine_across<int>>(in.size(), test::array_of(in), out);
  EXPECT_EQ(test::as_floats(test::read(out)),
            combinations(test::as_floats(in), 1, static_cast<float>(INT_MAX), INT_MIN));
}

TEST(Plane, ReductionsAndScansOfLinesGoLaneByLane) {
  const auto in = factors<f16>(2 * 64);
  const auto out = test::zeros<f16>(12 * in.size());
  test::launch_cube<combine_across<Line<f16>>>(64, test::array_of(in).as_lines(2), out.as_lines(2));
  EXPECT_EQ(test::as_floats(test::read(out)),
            combinations(test::as_floats(in), 2, INFINITY, -INFINITY));
}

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

/// The first plane hands rows to the second, and the third stays out of it.
[[cube::kernel]] void hand_over(Array<unsigned>& out) {
  SharedMemory<unsigned> row(32);
  const NamedBarrier filled{1, 64}, emptied{2, 64};
  const unsigned lane = unit_pos_plane();
  for (unsigned i = 0; i < 3 && plane_pos() < 2; ++i) {
    if (plane_pos() == 0) {
      row[lane] = 100 * i + lane;
      filled.arrive();
      emptied.sync();
    } else {
      filled.sync();
      const unsigned mirrored = row[31 - lane];
      sync_plane();
      row[lane] = mirrored;
      sync_plane();
      out[32 * i + lane] = row[lane ^ 1];
      emptied.arrive();
    }
  }
}

TEST(NamedBarrier, JoinsOnlyThePlanesThatUseIt) {
  std::vector<unsigned> expected;
  for (unsigned i = 0; i < 96; ++i) expected.push_back(i / 32 * 100 + 31 - (i % 32 ^ 1));
  const auto out = test::zeros<unsigned>(96);
  test::launch_cube<hand_over>(96, out);
  EXPECT_EQ(test::read(out), expected);
}

/// Passes the units' positions, reversed, through the end of all the shared memory that there is.
template <class T>
T reverse_through_whole_memory(T x) {
  SharedMemory<T> all(device_properties().max_shared_bytes / sizeof(T));
  all[all.len() - 1 - unit_pos()] = x;
  sync_cube();
  x = all[all.len() - cube_dim() + unit_pos()];
  sync_cube();
  all.free();
  return x;
}

[[cube::kernel]] void reuse_shared(Array<double>& out) {
  out[unit_pos()] =
      reverse_through_whole_memory(0.5 * reverse_through_whole_memory(unit_pos()) + unit_pos());
}

TEST(SharedMemory, ReachesTheDevicesLimitAgainAfterFree) {
  const auto out = test::zeros<double>(4);
  test::launch_cube<reuse_shared>(4, out);
  EXPECT_THAT(test::read(out), ElementsAre(3, 2.5, 2, 1.5));
}

[[cube::kernel]] void misuse_shared([[cube::comptime]] int how, Array<int>& out) {
  SharedMemory<int> first(how == 0 ? 100'000 : 8, AlignedTo(how == 1 ? 48 : 16));
  if (how == 2 && unit_pos() == 0) first.free();
  first.free();
  out[0] = first[0];
}
constexpr unsigned last_misuse = __LINE__ - 2;

TEST(SharedMemory, MisuseIsRefusedAtTheUsersLine) {
  const auto error = [](int how) {
    return test::error_from([&] { test::launch_cube<misuse_shared>(2, how, test::zeros<int>(1)); });
  };
  const std::string limit = std::to_string(test::client().properties().max_shared_bytes);
  EXPECT_THAT(error(0),
              test::is_error_at(last_misuse - 3,
                                "400000 bytes of shared memory, and the device allows " + limit));
  EXPECT_THAT(error(1), test::is_error_at(last_misuse - 3, "a power of two up to 1024, not 48"));
  EXPECT_THAT(error(2), test::is_error_at(last_misuse - 2, "under a device condition"));
  EXPECT_THAT(error(3), test::is_error_at(last_misuse, "has been freed"));
}

[[cube::kernel]] void use_ptx(Array<unsigned>& out) {
  SharedMemory<char> odd(3);
  SharedMemory<unsigned> shared(2, AlignedTo{1024});
  odd[0] = 1;
  ptx("st.shared.u32 [%0], %1; // \"quoted\\\"\n", &shared[1], 0x1234'5678U);
  out[0] = ptx<unsigned>("prmt.b32 %0, %1, 0, 0x0123;", shared[1]);
  const Line<unsigned> halves = ptx<unsigned, 2>("mov.b64 {%0, %1}, %2;", 0x7'0000'0009ULL);
  ptx("st.global.u32 [%0], %1;", &out[1], 10 * halves[1] + halves[0]);
  out[2] = ptx<unsigned>("mov.u32 %0, %1;", &shared[0]) % 1024;
}
constexpr unsigned first_ptx = __LINE__ - 6;

TEST(InlinePtx, RunsOnAGpu) {
  SKIP_WITHOUT(InlinePtx);
  const auto out = test::zeros<unsigned>(3);
  test::launch_cube<use_ptx>(1, out);
  EXPECT_THAT(test::read(out), ElementsAre(0x7856'3412, 79, 0));
}

TEST(InlinePtx, CompilesForAGpuAndIsRefusedOnTheCpu) {
  const Client cpu = Client::open("cpu");
  const auto out = cpu.empty<unsigned>(3);
  EXPECT_THAT(test::error_from([&] { launch<use_ptx>(cpu, 1, 1, out); }),
              test::is_error_at(first_ptx, "Feature::InlinePtx"));
  SKIP_WITHOUT_NVRTC();
  EXPECT_THAT(inspect<use_ptx>("sm_80", 1, 1, out).ptx(), HasSubstr("prmt.b32"));
}

[[cube::kernel]] void use_if_there([[cube::comptime]] bool asks, Array<unsigned>& out) {
  if (asks && !device_properties().has(Feature::Clusters)) return;
  sync_cluster();
  out[0] = device_properties().architecture;
}
constexpr unsigned cluster_line = __LINE__ - 3;

TEST(Features, AreComptimeAndALackOfOneIsNamed) {
  const Client ampere = Client::open("cpu:sm_80");
  const Client hopper = Client::open("cpu:sm_90");
  for (const auto& [client, expected] : {std::pair{ampere, 0U}, std::pair{hopper, 90U}}) {
    const auto out = client.create(std::vector{0U});
    launch<use_if_there>(client, 1, 1, true, out);
    EXPECT_THAT(client.read(out), ElementsAre(expected));
  }
  const auto out = ampere.empty<unsigned>(1);
  EXPECT_THROW(launch<use_if_there>(ampere, 1, 1, false, out), UnsupportedError);
  EXPECT_THAT(
      test::error_from([&] { inspect<use_if_there>("sm_86", 1, 1, false, out); }),
      test::is_error_at(cluster_line,
                        "needs Feature::Clusters (sm_90 or later), and the device is sm_86"));
  EXPECT_THAT(test::error_from([] { Client::open("cpu:sm_12"); }), HasSubstr("expected sm_80"));
}

}  // namespace
