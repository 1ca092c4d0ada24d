// Paths that only the host could take, and that may never run.
#include <sstream>
#include <stdexcept>

#include "support/device.hpp"

namespace {

using cube::Array;
using test::error_from;
using test::is_error_at;

template <class Body>
[[cube::kernel]] void run(Body body, Array<int>& items) {
  int& item = items[cube::unit_pos()];
  item = body(item);
}

/// The body must give twice a small number, and fail on a large one, in any launch.
template <class Body>
void expect_failure(Body body, const testing::Matcher<std::string>& is_expected) {
  const auto in_both = [&](auto launch) {
    const auto fine = test::array_of<int>({1, 2});
    launch(test::client(), 1, 2, body, fine);
    EXPECT_EQ(test::read(fine), (std::vector{2, 4}));
    const auto mixed = test::array_of<int>({1000, 2});
    EXPECT_THAT(error_from([&] { launch(test::client(), 1, 2, body, mixed); }), is_expected);
    EXPECT_EQ(test::read(mixed), (std::vector{1000, 4}));
  };
  in_both(cube::launch<run<Body>>);
  in_both(cube::launch_unchecked<run<Body>>);
}

[[noreturn]] void complain(int number) {
  std::ostringstream message;
  message << number << " is too large";
  throw std::domain_error(message.str());
}

TEST(DeadEnds, AMessageThatIsFormattedAndThrown) {
  const auto body = [](int x) {
    if (x > 100) complain(x);
    return 2 * x;
  };
  expect_failure(body, is_error_at(__LINE__ - 8, "'complain' throws std::domain_error"));
  const auto own = [](int x) {
    return x > 100 ? throw std::runtime_error(std::to_string(x)) : 2 * x;
  };
  expect_failure(own, is_error_at(__LINE__ - 2, "throws std::runtime_error"));
}

TEST(DeadEnds, TheHeapForLargeCases) {
  const auto body = [](int x) {
    int small[4] = {};
    int* room = x < 4 ? small : new int[x];
    room[x - 1] = 2 * x;
    const int result = room[x - 1];
    if (room != small) delete[] room;
    return result;
  };
  expect_failure(body, is_error_at(__LINE__ - 6, "cannot use 'new'"));
}

TEST(DeadEnds, EndALoopThatWouldGoOn) {
  const auto body = [](int x) {
    for (int tries = 1;; ++tries) {
      if (tries == x && x < 10) return 2 * x;
      if (tries > 50) throw tries;
    }
  };
  expect_failure(body, is_error_at(__LINE__ - 3, "throws int"));
}

struct Guard {
  int& count;
  ~Guard() { ++count; }
};

int checked_within(int x, int& count) {
  const Guard guard{count};
  switch (x % 100) {
    case 0: return (static_cast<void>(Guard{count}), x < 500 ? 0 : *new int(x));
    case 1: break;
    default:
      if (x > 5) throw x;
  }
  return x < 50 || *new bool ? x : 0;
}

[[gnu::noinline]] int not_inlined(int x, int& count) { return checked_within(x, count); }

TEST(DeadEnds, LeaveTheOtherPathsAsTheyAre) {
  const auto inlined = [](int x) {
    int count = 1;
    const int same = checked_within(x, count);
    return same * count;
  };
  expect_failure(inlined, testing::HasSubstr("cannot use 'new'"));
  const auto called = [](int x) {
    int count = 1;
    const int same = not_inlined(x, count);
    return same * count;
  };
  expect_failure(called, testing::HasSubstr("cannot use 'new'"));
}

TEST(DeadEnds, TheStandardLibrarysAreReportedInAnUncheckedLaunch) {
  const auto body = [](int x) { return std::array{1, 2}.at(x); };
  EXPECT_THAT(error_from([&] {
                cube::launch_unchecked<run<decltype(body)>>(test::client(), 1, 1, body,
                                                            test::array_of<int>({2}));
              }),
              is_error_at(__LINE__ - 5, "__throw_out_of_range_fmt"));
}

}  // namespace
