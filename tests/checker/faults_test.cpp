// Each kernel here is correct, unless it is told to plant a fault.
#include <cube/inspect.hpp>
#include <optional>

#include "checker/reports.hpp"

namespace {

using namespace cube;
using namespace test::checker;
using testing::AllOf;
using testing::HasSubstr;

[[cube::kernel]] void reverse_twice(int fault, Array<int>& items) {
  SharedMemory<int> tile(64);
  for (unsigned round = 0; round < 2; ++round) {
    const unsigned i = round * 64 + unit_pos();
    if (fault != 1 || unit_pos() != 9) tile[unit_pos()] = items[i];  // fill
    if (fault == 2) sync_plane();
    if (fault != 2 && (fault != 3 || unit_pos() < 40)) sync_cube();  // first barrier
    const int mirrored = tile[(fault == 4 ? 64 : 63) - unit_pos()];  // mirror
    items[i] = 2 * mirrored;                                         // double
    if (fault != 5) sync_cube();                                     // second barrier
  }
}

TEST(Checker, FindsAnIndexOutOfRangeEvenInAnUncheckedLaunch) {
  EXPECT_THAT(report_on<reverse_twice>(4, 1, 64, counting(128)),
              reports("mirror", "index 64 is out of range for length 64"));
}

[[cube::kernel]] void search(int fault, Array<int>& items) {
  std::size_t i = 0;
  while (items[i] != (fault == 1 ? 99 : 3)) ++i;  // search
}

TEST(Checker, StopsASearchThatHasLeftItsArray) {
  EXPECT_THAT(report_on<search>(1, 1, 64, counting(4)), reports("search", "out of range"));
}

TEST(Checker, FindsAValueFromSharedMemoryThatNothingWrote) {
  EXPECT_THAT(report_on<reverse_twice>(1, 1, 64, counting(128)),
              reports("double",
                      "a value that nothing wrote is stored to global memory in unit 54; it comes "
                      "from shared memory 'tile' at " +
                          at("mirror")));
}

TEST(Checker, FindsAWriteAndAReadThatOnlyAPlanesBarrierParts) {
  EXPECT_THAT(
      report_on<reverse_twice>(2, 1, 64, counting(128)),
      reports("fill",
              "race: unit 32 writes byte 128 of shared memory 'tile', which unit 31 reads at " +
                  at("mirror")));
}

TEST(Checker, FindsAWriteThatRacesWithAnEarlierRead) {
  EXPECT_THAT(report_on<reverse_twice>(5, 1, 64, counting(128)),
              AllOf(HasSubstr("race: unit"), HasSubstr(at("mirror")), HasSubstr(at("fill"))));
}

[[cube::kernel]] void meet(int fault, Array<int>& items) {
  if (fault == 1 && unit_pos() == 50) return;
  if (fault != 2 || unit_pos() != 35) items[unit_pos()] = plane_sum(1);  // sum
  sync_cube();                                                           // meet
}

TEST(Checker, FindsABarrierThatNotEveryUnitReaches) {
  EXPECT_THAT(
      report_on<meet>(1, 1, 64, counting(64)),
      reports("meet",
              "every unit of the cube must get here, but unit 0 waits here and unit 50 has ended"));
  EXPECT_THAT(
      report_on<meet>(2, 1, 64, counting(64)),
      reports(
          "sum",
          "every unit of the plane must get here, but unit 32 waits here and unit 35 waits at " +
              at("meet")));
}

[[cube::kernel]] void look_up(int fault, Array<int>& items) {
  std::array<int, 8> table;
  for (int i = 0; i < (fault == 1 ? 7 : 8); ++i) table[i] = i;
  const int entry = table[items[0] + 6];   // entry
  if (entry > 3) atomic_add(items[1], 1);  // branch
  int first;
  for (int i = fault == 2 ? 2 : 0; i < 2; ++i) first = items[i];
  items[2] = first;  // variable
}

TEST(Checker, FindsAValueFromLocalMemoryOrAVariableThatNothingWrote) {
  EXPECT_THAT(report_on<look_up>(1, 1, 1, counting(3)),
              AllOf(reports("branch", "decides a branch"), HasSubstr("local memory")));
  EXPECT_THAT(report_on<look_up>(2, 1, 1, counting(3)),
              reports("variable", "the variable 'first'"));
}

struct Padded {
  char tag;
  std::optional<double> number;
  unsigned low : 3, high : 9;
};

[[cube::kernel]] void copy_gaps(int fault, Array<Padded>& out, Array<double>& sums) {
  SharedMemory<Padded> shared(4);
  Padded& own = shared[unit_pos()];
  own.tag = 'a';
  own.low = 5;
  new (&own.number) std::optional<double>();
  if (unit_pos() == 0) own.number = 2.5;
  sync_cube();
  const Padded other = shared[3 - unit_pos()];
  out[unit_pos()] = other;
  sums[unit_pos()] = other.number.value_or(0) + other.low + (fault == 1 ? other.high : 0);  // gaps
}

TEST(Checker, LetsPaddingAndEmptyOptionalsBeCopied) {
  EXPECT_THAT(report_on<copy_gaps>(1, 1, 4, cpu().empty<Padded>(4), cpu().empty<double>(4)),
              reports("gaps", "nothing wrote"));
}

[[cube::kernel]] void reuse(int fault, Array<int>& items) {
  SharedMemory<int> first(32);
  first[unit_pos()] = 1;
  sync_cube();
  items[unit_pos()] = first[31 - unit_pos()];  // old read
  if (fault != 1) sync_cube();
  first.free();
  SharedMemory<int> second(32);
  if (fault != 2) second[unit_pos()] = 2;  // new write
  items[unit_pos()] = second[unit_pos()];  // new read
}

TEST(Checker, FollowsSharedMemoryThroughFree) {
  EXPECT_THAT(report_on<reuse>(1, 1, 32, counting(32)),
              AllOf(HasSubstr(at("old read")), HasSubstr(at("new write"))));
  EXPECT_THAT(report_on<reuse>(2, 1, 32, counting(32)), reports("new read", "nothing wrote"));
}

/// The last cube to finish adds up what all have left.
[[cube::kernel]] void total_up(int fault, Array<int>& parts, Array<unsigned>& done) {
  parts[fault == 1 ? 0 : cube_pos()] = static_cast<int>(cube_pos());  // part
  if (fault != 2) fence_device();
  if (atomic_add(done[0], 1) % cube_count() != cube_count() - 1) return;
  if (fault == 0) done[0] = 0;
  if (fault == 3) fence_cube();
  if (fault != 3) fence_device();
  for (std::size_t i = 0; i + 1 < cube_count(); ++i) parts[cube_pos()] += parts[i];  // total
}

TEST(Checker, FindsRacesBetweenCubes) {
  const auto report = [](int fault) {
    return report_on<total_up>(fault, 3, 1, counting(3), cpu().create(std::vector{0U}));
  };
  EXPECT_THAT(report(1),
              reports("part",
                      "race: unit 0 writes byte 0 of global memory 'parts', which unit 0 of cube "
                      "(0, 0, 0) writes at " +
                          at("part") + ", with nothing to order the two, in cube (1, 0, 0)"));
  EXPECT_THAT(report(2), reports("total", at("part")));
  EXPECT_THAT(report(3), reports("total", at("part")));
}

/// Every cube waits for all the others.
[[cube::kernel]] void gather(int is_quiet, Array<unsigned>& arrived, Array<unsigned>& tries) {
  if (unit_pos() != 0) return;
  const std::size_t target = (atomic_add(arrived[0], 1) / cube_count() + 1) * cube_count();
  while (atomic_load(arrived[0]) < target) {  // gather
    if (is_quiet == 0) atomic_add(tries[0], 1);
  }
}

TEST(Checker, RunsAsManyCubesAtOnceAsAGpuHasRoomFor) {
  const auto zero = [] { return cpu().zeros<unsigned>(1); };
  EXPECT_EQ(report_on<gather>(1, 100, 1, zero(), zero()), "");
  const unsigned room = 2 * cpu().properties().multiprocessors;
  launch<gather>(cpu(), room + 3, 1024, 1, zero(), zero());
  EXPECT_THAT([] { cpu().sync(); },
              testing::ThrowsMessage<Error>(reports("gather", "no room for 3 more of the cubes")));
}

[[cube::kernel]] void pair_up(int fault) {
  for (unsigned round = 0; round < 2; ++round) {
    NamedBarrier{fault == 1 ? 1 : 1 + plane_pos() / 2, 64}.sync();  // pair
  }
}

TEST(Checker, FindsTwoTeamsOnOneNamedBarrier) {
  EXPECT_THAT(report_on<pair_up>(1, 1, 128), reports("pair", "its last use may not have left"));
}

[[cube::kernel]] void flag_and_count(int fault, Array<int>& items) {
  items[0] = 7;
  if (items[0] == 7) atomic_add(items[1], 1);  // count
  if (fault != 1) sync_cube();
  items[2] = items[1] == 0 ? 1 : 0;  // peek
}

TEST(Checker, LetsUnitsWriteOneValueButNotReadWhatIsBeingCounted) {
  EXPECT_THAT(
      report_on<flag_and_count>(1, 1, 200, counting(3)),
      reports("count",
              "unit 1 atomically changes byte 4 of global memory 'items', which unit 0 reads at " +
                  at("peek")));
}

[[cube::kernel]] void read_all_then_write(int fault, Array<int>& items) {
  int sum = 0;
  for (int i = 0; i < 3; ++i, sync_plane()) sum += items[0];  // crowd
  const NamedBarrier readers{1, fault == 1 ? 224U : 256U};
  if (fault != 1 || plane_pos() != 3) readers.sync();
  if (unit_pos() == 255) items[0] = sum;  // after crowd
}

TEST(Checker, RemembersEveryReaderOfACrowd) {
  EXPECT_THAT(report_on<read_all_then_write>(1, 1, 256, counting(1)),
              reports("after crowd", at("crowd")));
}

[[cube::kernel]] void signal_each_other(int fault, Array<int>& flag) {
  SharedMemory<Barrier> ready(2);
  if (unit_pos() < 2 && fault != 3) ready[unit_pos()].init(32);  // init
  if (fault != 4) sync_cube();
  if (plane_pos() == 0) {
    if (fault != 1 || unit_pos() != 0) ready[1].arrive();  // arrive
    NamedBarrier{3, 64}.sync();                            // named
    if (fault != 2) atomic_store(flag[0], fault + 5);
  } else {
    ready[1].wait(0);  // await
    NamedBarrier{3, 64}.arrive();
    while (atomic_load(flag[0]) != fault + 5) {  // poll
    }
  }
}

TEST(Checker, FindsADeadlockAndSaysWhoWaitsForWhat) {
  EXPECT_THAT(
      report_on<signal_each_other>(1, 1, 64, counting(1)),
      AllOf(
          reports("named", "deadlock"),
          HasSubstr("units 0 to 31 wait at " + at("named") +
                    " for named barrier 3, which 32 of 64 units have reached"),
          HasSubstr(
              "units 32 to 63 wait at " + at("await") +
              " for phase 0 of barrier 1 in shared memory 'ready', which lacks 1 of 32 arrivals")));
  EXPECT_THAT(report_on<signal_each_other>(2, 1, 64, counting(1)),
              AllOf(reports("poll", "deadlock"), HasSubstr("a change that nothing will make")));
}

TEST(Checker, FindsABarrierThatIsUsedTooSoon) {
  EXPECT_THAT(report_on<signal_each_other>(3, 1, 64, counting(1)),
              reports("await", "before its init"));
  EXPECT_THAT(report_on<signal_each_other>(4, 1, 64, counting(1)),
              reports("arrive", "before its init"));
}

[[cube::kernel]] void trade(int fault, Array<int>& items) {
  if (unit_pos() >= 128) {
    grow_registers(232);  // grow
  } else if (fault == 1) {
    shrink_registers(48);
  } else {
    shrink_registers(40);
  }
  items[unit_pos()] = 0;
}

TEST(Checker, FindsRegistersThatNoGroupGivesBack) {
  EXPECT_THAT(
      report_on<trade>(1, 1, 384, counting(384)),
      AllOf(reports("grow", "deadlock"), HasSubstr("232 registers each, with 56 to spare")));
}

[[cube::kernel]] void copy_in(int fault, Array<int>& items) {
  SharedMemory<int> rows(64);
  for (const unsigned row : unroll(2U)) {
    copy_async(rows[32 * row + unit_pos()], items[unit_pos()]);  // copy
    commit_copies();
  }
  wait_copies(1);
  const int first = rows[fault == 1 ? 32 + unit_pos() : unit_pos()];  // own row
  if (fault == 2) items[unit_pos()] = 0;                              // source
  if (fault == 3) sync_cube();
  wait_copies(0);
  if (fault != 3) sync_cube();
  items[unit_pos()] = first + rows[63 - unit_pos()];  // other row
}

TEST(Checker, FindsACopysMemoryTouchedBeforeItsWait) {
  const std::string problem = "before the wait for the copy_async that unit ";
  EXPECT_THAT(report_on<copy_in>(1, 1, 32, counting(32)),
              reports("own row", "unit 0 reads byte 128 of shared memory 'rows' " + problem +
                                     "0 started at " + at("copy")));
  EXPECT_THAT(report_on<copy_in>(2, 1, 32, counting(32)),
              reports("source", "global memory 'items' " + problem));
  EXPECT_THAT(report_on<copy_in>(3, 1, 32, counting(32)), reports("other row", problem + "31"));
}

[[cube::kernel]] void copy_twice(int fault, Array<int>& items) {
  SharedMemory<int> row(16);
  copy_async(row[unit_pos() % 16], items[fault == 1 ? unit_pos() : unit_pos() % 16]);  // twice
  commit_copies();
  wait_copies(0);
  sync_cube();
  items[unit_pos()] = row[0] + static_cast<int>(unit_pos());
}

TEST(Checker, LetsUnitsCopyOneValueToOnePlace) {
  EXPECT_THAT(report_on<copy_twice>(1, 1, 32, counting(32)), reports("twice", "before the wait"));
}

/// Squares a 64×64 matrix in place.
[[cube::kernel]] void square(int fault, const TensorMap<f16>& map) {
  SharedMemory<f16> tile(4096 + 64, AlignedTo{1024});
  SharedMemory<Barrier> full(1);
  const auto box = tile.slice_mut(fault == 8 ? 64 : 0, tile.len());
  if (unit_pos() == 0) {
    full[0].init(1);
    full[0].expect_and_arrive(fault == 1 ? 8200 : 8192);
    map.load(full[0], box, {0, 0});  // load
  }
  sync_cube();
  if (fault != 2) full[0].wait(0);  // await box
  const wgmma::Tile<f16> operand(tile, {64, 64});
  wgmma::Accumulator<> sums(64);
  wgmma::fence();
  sums.execute(operand.at(0, 0), operand.at(0, 0));  // product
  wgmma::commit();
  if (fault == 3) tile[unit_pos()] = f16(0);  // operand
  if (fault != 4) wgmma::wait();
  const Line<f16> results(sums.read());  // sums
  sync_cube();
  for (const unsigned i : unroll(32U)) tile[32 * unit_pos() + i] = results[i];  // result
  if (fault != 5) fence_async();
  sync_cube();
  if (unit_pos() != 0) return;
  map.store(tile, {0, 0});  // store
  commit_stores();
  if (fault == 6) tile[0] = f16(0);  // too soon
  if (fault != 7) wait_stores_read();
}

std::string report_on_square(int fault) {
  return report_on<square>(
      fault, 1, 128,
      TensorMap<f16>(Tensor(counting<f16>(4096), {64, 64}), {64, 64}, SwizzleMode::B128));
}

TEST(Checker, FindsATensorMapsBoxTouchedBeforeItsWait) {
  EXPECT_THAT(report_on_square(1),
              AllOf(reports("await box", "deadlock"), HasSubstr("0 of 1 arrivals and 8 bytes")));
  EXPECT_THAT(report_on_square(2),
              reports("product", "before the wait for the tensor map load that unit 0 started at " +
                                     at("load")));
  EXPECT_THAT(
      report_on_square(6),
      reports("too soon",
              "before the wait for the tensor map store that unit 0 started at " + at("store")));
  EXPECT_THAT(report_on_square(7),
              reports("store", "the cube can end before this tensor map store"));
}

TEST(Checker, FindsAnOperandOrAccumulatorTouchedBeforeItsWait) {
  const std::string started = " started at " + at("product");
  EXPECT_THAT(report_on_square(3),
              reports("operand", "before the wait for the wgmma that unit 0" + started));
  EXPECT_THAT(
      report_on_square(4),
      reports("sums", "touches an accumulator before the wait for the wgmma that it" + started));
}

TEST(Checker, FindsAMissingAsyncFence) {
  EXPECT_THAT(report_on_square(5),
              reports("store", "writes at " + at("result") + ", with no fence_async in between"));
}

[[cube::kernel]] void reload(int fault, const TensorMap<int>& map, Array<int>& items) {
  SharedMemory<int> row(8);
  SharedMemory<Barrier> full(1);
  full[0].init(1);
  if (fault != 1) row[0] = 0;
  if (fault != 2) items[0] = 0;
  fence_async();
  if (fault == 1) row[0] = 0;    // late shared
  if (fault == 2) items[0] = 0;  // late global
  full[0].expect_and_arrive(map.box_bytes());
  map.load(full[0], row, {0});  // reload
  full[0].wait(0);
}

TEST(Checker, FindsAMissingAsyncFenceBeforeALoad) {
  const auto items = counting(8);
  const TensorMap<int> map(Tensor(items, {8}), {8});
  EXPECT_THAT(report_on<reload>(1, 1, 1, map, items),
              reports("reload", at("late shared") + ", with no fence_async"));
  EXPECT_THAT(report_on<reload>(2, 1, 1, map, items),
              reports("reload", at("late global") + ", with no fence_async"));
  EXPECT_THAT(inspect<reload>("sm_90a", 1, 1, 0, map, items).cuda(),
              HasSubstr("\"fence.proxy.async;"));
}

TEST(Checker, FindsABoxThatItsSwizzleDoesNotFit) {
  EXPECT_THAT(report_on_square(8),
              reports("load", "the box does not start at a multiple of 1024 bytes"));
}

[[cube::kernel]] void store_ragged(int fault, const TensorMap<int>& map) {
  SharedMemory<int> row(8);
  for (unsigned i = 0; i < 8; ++i) row[i] = 0;
  fence_async();
  map.store(row, {fault, 0});  // ragged
  commit_stores();
  wait_stores();
}

TEST(Checker, FindsAStoreWhoseLastChunkOverrunsTheArray) {
  const TensorMap<int> map(Tensor(counting(13), {2, 5}, {8, 1}), {1, 8});
  EXPECT_THAT(report_on<store_ragged>(1, 1, 1, map),
              reports("ragged", "beyond the tensor's array"));
}

[[cube::kernel]] void read_lines(int fault, Array<float>& items) {
  SharedMemory<float> shared(16);
  for (unsigned i = 0; i < 16; ++i) shared[i] = 1;
  const unsigned first = fault == 1 ? 2 : 4;
  items[0] = shared.slice(first, first + 8).as_lines(4)[0][0];  // line
}

TEST(Checker, FindsAMisalignedLine) {
  EXPECT_THAT(report_on<read_lines>(1, 1, 1, counting<float>(1)),
              reports("line", "no multiple of the width 4"));
}

[[cube::kernel]] void greet(int fault, Array<int>& items) {
  use_clusters(2);
  SharedMemory<int> mail(1);
  if (fault != 1) sync_cluster();
  in_cube(mail[0], 1 - cube_pos_cluster()) = 1;  // send
  if (fault != 2) sync_cluster();
  if (fault != 2) items[cube_pos()] = mail[0];
}

TEST(Checker, FindsSharedMemoryReachedOutsideItsCubesLife) {
  EXPECT_THAT(report_on<greet>(1, 2, 1, counting(2)), reports("send", "may not have started"));
  EXPECT_THAT(report_on<greet>(2, 2, 1, counting(2)),
              reports("send", "the cube can end before this access of unit 0 of cube"));
}

}  // namespace
