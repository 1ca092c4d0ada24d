// Faults that show only when cubes overtake one another, and those of a `PlanePart`.
#include <set>

#include "checker/reports.hpp"

namespace {

using namespace cube;
using namespace test::checker;
using testing::AllOf;
using testing::HasSubstr;

/// A look-back scan. A flag is 1 once the cube's own number is there, and 2 once its total is.
[[cube::kernel]] void look_back(int fault, Array<int>& flags, Array<int>& own, Array<int>& totals) {
  const std::size_t me = cube_pos();
  int total = own[me] = 1;  // own number
  if (fault == 1) atomic_store(flags[me], 1);
  if (fault != 1) atomic_store(flags[me], 1, std::memory_order_release);
  for (std::size_t back = me; back-- > 0;) {
    int flag = 0;
    while (flag == 0) flag = atomic_load(flags[back], std::memory_order_acquire);
    total += flag == 2 ? totals[back] : own[back];  // earlier number
    if (flag == 2) break;
  }
  totals[me] = total;
  atomic_exchange(flags[me], 2, std::memory_order_acq_rel);
}

Client with_seed(const char* seed) {
  setenv("CUBE_CPU_SEED", seed, 1);
  const std::shared_ptr<void> restore(nullptr, [](void*) { unsetenv("CUBE_CPU_SEED"); });
  return Client::open("cpu");
}

std::string scan_on(const Client& client, int fault) {
  constexpr std::size_t cubes = 20;
  const auto totals = client.empty<int>(cubes);
  return test::error_from([&] {
    launch<look_back>(client, cubes, 1, fault, client.zeros<int>(cubes), client.empty<int>(cubes),
                      totals);
    EXPECT_EQ(client.read(totals), test::iota<int>(cubes, 1));
  });
}

TEST(Checker, FindsAMissingReleaseOnAPathThatCubesInOrderNeverTake) {
  EXPECT_EQ(scan_on(with_seed("0"), 1), "no error");
  for (const Client& client : {cpu(), with_seed("2"), with_seed("3")}) {
    EXPECT_EQ(scan_on(client, 0), "no error");
    EXPECT_THAT(scan_on(client, 1),
                AllOf(reports("earlier number", "race"), HasSubstr(at("own number"))));
  }
}

[[cube::kernel]] void draw_tickets(Array<int>& counter, Array<int>& tickets) {
  tickets[cube_pos()] = atomic_add(counter[0], 1);
}

TEST(Checker, RunsCubesInAnOrderThatTheSeedGives) {
  const auto order = [](const char* seed) {
    const Client client = with_seed(seed);
    const auto tickets = client.empty<int>(12);
    launch<draw_tickets>(client, 12, 1, client.zeros<int>(1), tickets);
    return client.read(tickets);
  };
  EXPECT_EQ(order("0"), test::iota<int>(12));
  EXPECT_EQ(order("5"), order("5"));
  EXPECT_EQ((std::set{order("0"), order("1"), order("5")}.size()), 3);
  EXPECT_THAT(test::error_from([] { with_seed("many"); }), HasSubstr("CUBE_CPU_SEED is 'many'"));
}

[[cube::kernel]] void sum_evens(int fault, Array<int>& items) {
  const unsigned own = unit_pos();
  const unsigned evens = plane_ballot(own % 2 == 0);
  if (own % 2 != 0 && (fault != 1 || own != 3)) return;
  if (fault == 2 && own == 4) return;
  items[own] = PlanePart(fault == 3 && own == 6 ? evens - 1 : evens).sum(items[own]);  // sum
}

TEST(Checker, FindsAPlanePartWhoseMembersDisagree) {
  const auto report = [](int fault) { return report_on<sum_evens>(fault, 1, 8, counting(8)); };
  EXPECT_THAT(report(1),
              reports("sum", "unit 3 makes a call of the PlanePart 0x55, and is not in it"));
  EXPECT_THAT(report(2), AllOf(HasSubstr("deadlock"), HasSubstr("unit 4 of its PlanePart")));
  EXPECT_THAT(report(3), reports("sum", "PlanePart 0x54 with unit 2, which gives 0x55"));
}

}  // namespace
