#include <numeric>

#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Writes late, so that a successor that did not wait would read what was there before.
[[cube::kernel]] void count_on(const Array<unsigned>& from, Array<unsigned>& to, unsigned delay,
                               bool admits) {
  overlap_launches();
  if (admits) admit_next_launch();
  sync_cube();
  unsigned value = from[(absolute_pos() + cube_dim()) % from.len()];
  for (unsigned i = 0; i < delay; ++i) value = value * 3 + 1;
  to[absolute_pos()] = value;
}

TEST(OverlappingLaunches, SeeAllThatEarlierOnesWrote) {
  constexpr unsigned units = 32;
  const unsigned delay = test::on_gpu() ? 5000 : 2;
  std::vector<unsigned> expected(4 * units);
  std::iota(expected.begin(), expected.end(), 0U);
  auto from = test::array_of(expected);
  auto to = test::zeros<unsigned>(expected.size());
  constexpr int launches = 50;
  for (int i = 0; i < launches; ++i) {
    launch<count_on>(test::client(), 4, units, from, to, delay, i % 8 != 0);
    std::swap(from, to);
  }
  std::ranges::rotate(expected, expected.begin() + launches * units % expected.size());
  for (unsigned& value : expected) {
    for (unsigned i = 0; i < launches * delay; ++i) value = value * 3 + 1;
  }
  EXPECT_EQ(test::read(from), expected);
}

TEST(OverlappingLaunches, WaitJustBeforeTheFirstGlobalAccess) {
  const auto items = test::zeros<unsigned>(32);
  const auto cuda = [&](const char* architecture) {
    const std::string text = inspect<count_on>(architecture, 1, 32, items, items, 1, true).cuda();
    return text.substr(text.find("count_on_kernel"));
  };
  EXPECT_THAT(cuda("sm_90a"),
              ContainsRegex(R"(launch_dependents.*__syncthreads.*griddepcontrol\.wait.*from\[)"));
  EXPECT_THAT(cuda("sm_80"), Not(HasSubstr("griddepcontrol")));
}

[[cube::kernel]] void add_constants(const Array<unsigned>& constants, const Array<unsigned>& from,
                                    Array<unsigned>& to, [[cube::comptime]] bool is_hasty) {
  admit_next_launch();
  const unsigned constant = constants[absolute_pos()];
  if (is_hasty) to[absolute_pos()] = 0;
  await_previous_launch();
  to[absolute_pos()] = from[(absolute_pos() + cube_dim()) % from.len()] + constant;
}

TEST(OverlappingLaunches, WaitWhereTheKernelSays) {
  const auto twos = test::array_of(std::vector(64, 2U));
  auto from = test::zeros<unsigned>(64), to = test::zeros<unsigned>(64);
  test::client().sync();
  for (int i = 0; i < 50; ++i) {
    launch<add_constants>(test::client(), 2, 32, twos, from, to, false);
    std::swap(from, to);
  }
  EXPECT_THAT(test::read(from), testing::Each(100U));
  const std::string text = inspect<add_constants>("sm_90a", 2, 32, twos, from, to, false).cuda();
  EXPECT_THAT(text, ContainsRegex(R"(constants\[.*griddepcontrol\.wait.*from\[)"));
  EXPECT_EQ(text.find("griddepcontrol.wait"), text.rfind("griddepcontrol.wait"));
}

TEST(OverlappingLaunches, TheCheckerFindsAStoreBeforeTheWait) {
  const Client checker = Client::open("cpu:sm_90");
  const auto zeros = [&] { return checker.zeros<unsigned>(32); };
  EXPECT_THAT(
      [&] {
        launch<add_constants>(checker, 1, 32, zeros(), zeros(), zeros(), true);
        checker.sync();
      },
      testing::ThrowsMessage<Error>(ContainsRegex("changes .*'to' before await_previous_launch")));
}

[[cube::kernel]] void leave_early(Array<unsigned>& items, unsigned len) {
  overlap_launches();
  if (absolute_pos() >= len) return;
  items[absolute_pos()] = 1;
}

TEST(OverlappingLaunches, WaitEvenInUnitsThatDoNothing) {
  const std::string text =
      inspect<leave_early>("sm_90a", 1, 32, test::zeros<unsigned>(32), 0).cuda();
  EXPECT_THAT(text, ContainsRegex(R"(leave_early_kernel.*griddepcontrol\.wait.*if \([^;]*len)"));
  // That would let a compiler move loads before the wait.
  EXPECT_THAT(text, Not(HasSubstr("__restrict__ items")));
}

}  // namespace
