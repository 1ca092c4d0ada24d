// Each kernel here sets all that it uses, unless it is told to plant a fault.
#include <array>
#include <optional>
#include <utility>

#include "checker/reports.hpp"

namespace {

using namespace cube;
using namespace test::checker;
using testing::AllOf;
using testing::HasSubstr;

#pragma clang diagnostic ignored "-Wsometimes-uninitialized"

[[cube::kernel]] void set_on_one_path(int fault, Array<int>& items) {
  int constant;
  int computed;
  const int* pointer;
  const int own = items[unit_pos()];
  if (fault != 1 || unit_pos() != 3) constant = 1;
  if (fault != 2 || unit_pos() != 3) computed = own / (own + 1);
  if (fault != 3 || unit_pos() != 3) pointer = &own;
  items[unit_pos()] = constant;             // store
  if (computed > 0) items[unit_pos()] = 2;  // branch
  items[unit_pos()] += *pointer;            // follow
}

TEST(Checker, FindsAVariableThatOnePathLeavesUnset) {
  const auto report = [](int fault) {
    return report_on<set_on_one_path>(fault, 1, 8, counting(8));
  };
  EXPECT_THAT(report(1), AllOf(reports("store", "nothing wrote"), HasSubstr("unit 3"),
                               HasSubstr("'constant'")));
  EXPECT_THAT(report(2), AllOf(reports("branch", "decides a branch"), HasSubstr("'computed'")));
  EXPECT_THAT(report(3), reports("follow", "unset pointer"));
}

[[cube::kernel]] void set_in_first_iteration(int fault, Array<int>& items) {
  for (std::size_t i = 0; i < items.len(); ++i) {
    int number;
    std::array<int, 4> table;
    if (fault != 1 || i == 0) number = items[i] % 4;
    items[i] = number;  // number
    const std::size_t slot = items[0] % 4;
    if (fault != 2 || i == 0) table[slot] = 1;
    items[i] += table[slot] * 4;  // table
  }
}

TEST(Checker, FindsAVariableThatOnlyAnEarlierIterationSet) {
  EXPECT_THAT(report_on<set_in_first_iteration>(1, 1, 1, counting(3)),
              reports("number", "nothing wrote"));
  EXPECT_THAT(report_on<set_in_first_iteration>(2, 1, 1, counting(3)),
              reports("table", "nothing wrote"));
}

struct Maybe {
  bool is_there;
  int number;
};

[[cube::kernel]] void carry_unset(Array<int>& items) {
  int& item = items[unit_pos()];
  Maybe first;
  Maybe second{true, 5};
  first.is_there = item % 2 == 0;
  if (first.is_there) first.number = item;
  std::swap(first.number, second.number);
  std::swap(first.is_there, second.is_there);
  const int doubled = second.number * 2;
  item = second.is_there && doubled > 4 ? doubled : first.number;
}

TEST(Checker, LetsAValueThatOnePathLeavesUnsetBeCarriedAndPassedOver) {
  const auto items = counting(4);
  launch<carry_unset>(cpu(), 1, 4, items);
  EXPECT_THAT(cpu().read(items), testing::ElementsAre(5, 5, 5, 8));
}

[[cube::kernel]] void known_where_set(Array<int>& items) {
  std::optional<int> steps;
  if (items[0] > 0) steps = 3;
  if (!steps) return;
  for (const int step : unroll(*steps)) items[0] += step;
}

TEST(Checker, LeavesComptimeWhatIsKnownWhereverItIsSet) {
  const auto items = counting(1);
  launch<known_where_set>(cpu(), 1, 1, items);
  EXPECT_THAT(cpu().read(items), testing::ElementsAre(4));
}

}  // namespace
