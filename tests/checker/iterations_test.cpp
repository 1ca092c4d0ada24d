// Collective operations in loops. Each kernel is correct, unless it is told to plant a fault.
#include "checker/reports.hpp"

namespace {

using namespace cube;
using namespace test::checker;
using testing::HasSubstr;

auto out_of_step(const std::string& team, unsigned other) {
  return testing::AllOf(
      HasSubstr("every unit of the " + team + " must get here in the same"),
      HasSubstr("unit 0 is in iteration 0 and unit " + std::to_string(other) + " in iteration 1"));
}

/// With the fault, each run of `Units` units takes its turn in another iteration than the last.
template <unsigned Units, void (*Collective)(int&)>
[[cube::kernel]] void take_turns(int fault, Array<int>& items) {
  const unsigned turn = fault != 0 ? unit_pos() / Units % 2 : 1;
  for (unsigned i = 0; i < 2; ++i) {
    if (i == turn) Collective(items[unit_pos()]);
  }
}

void sum(int& item) { item = plane_sum(item); }
void vote(int& item) { item = plane_any(item > 3); }
void meet_plane(int& /*item*/) { sync_plane(); }
void meet_cube(int& /*item*/) { sync_cube(); }
void meet_by_name(int& /*item*/) { NamedBarrier{1, 128}.sync(); }
void hand_over(int& /*item*/) { shrink_registers(24); }

template <unsigned Units, void (*Collective)(int&)>
std::string turns() {
  return report_on<take_turns<Units, Collective>>(1, 1, 128, counting(128));
}

TEST(Iterations, AreComparedAtEveryKindOfCollective) {
  EXPECT_THAT((turns<1, sum>()), out_of_step("plane", 1));
  EXPECT_THAT((turns<16, vote>()), out_of_step("plane", 16));
  EXPECT_THAT((turns<1, meet_plane>()), out_of_step("plane", 1));
  EXPECT_THAT((turns<1, meet_by_name>()), out_of_step("plane", 1));
  EXPECT_THAT((turns<1, meet_cube>()), out_of_step("cube", 1));
  EXPECT_THAT((turns<32, meet_cube>()), out_of_step("cube", 32));
  EXPECT_THAT((turns<64, hand_over>()), out_of_step("group", 64));
}

TEST(Iterations, AreNotComparedBetweenTeams) {
  EXPECT_EQ((turns<32, sum>()), "");
  EXPECT_EQ((turns<32, meet_by_name>()), "");
}

[[cube::kernel]] void nest(int fault, Array<int>& items) {
  const int odd = unit_pos() % 2;
  for (int row = 0; row < 3; ++row) {  // outer
    if (fault == 1 && row == odd) continue;
    for (unsigned i = 0; i < unit_pos() % 5; ++i) ++items[unit_pos()];
    for (int column = 0; column < 3; ++column) {  // inner
      if (fault == 2 && column != odd) continue;
      sync_cube();  // meet
      if (fault == 2) break;
    }
  }
}

TEST(Iterations, AreComparedInEachLoopAroundTheCollectiveAndNoOther) {
  EXPECT_THAT(report_on<nest>(1, 1, 64, counting(64)), reports("meet", "loop at " + at("outer")));
  EXPECT_THAT(report_on<nest>(2, 1, 64, counting(64)), reports("meet", "loop at " + at("inner")));
}

[[cube::kernel]] void poll(int fault, Array<int>& items) {
  SharedMemory<Barrier> ready(1);
  if (unit_pos() == 0) ready[0].init(1);
  sync_cube();
  if (unit_pos() == 63) ready[0].arrive();
  for (int done = 0; done < 2;) {
    if (done == 0 && !ready[0].has_ended(0)) continue;
    sync_cube();
    ++done;
  }
  for (unsigned i = 0; i < 2; ++i) {  // after
    while (atomic_load(items[0]) == 0) continue;
    if (fault == 0 || i == unit_pos() % 2) sync_cube();  // polled
  }
}

TEST(Iterations, AreNotComparedInTheLoopThatPolls) {
  EXPECT_THAT(report_on<poll>(1, 1, 64, counting(1)), reports("polled", "loop at " + at("after")));
}

}  // namespace
