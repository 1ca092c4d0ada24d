// A kernel sees globals and statics as they are at its launch.
#include <array>
#include <numeric>
#include <string>
#include <thread>

#include "support/native.hpp"

namespace globals_test {

int offset = 0;
struct Settings {
  float weights[5];
  bool negates;
} settings;
std::array<int, 3000> large;
std::vector<int> list;
const int* chosen = nullptr;
int* on_device = nullptr;
thread_local int own = 0;
int initialisations = 0;

}  // namespace globals_test

namespace {

using namespace globals_test;
using cube::Array;
using test::error_from;
using test::is_error_at;
using test::mix;
using test::u64;

template <class Body>
[[cube::kernel]] void run(Body body, Array<int>& items) {
  items[0] = body(items[0]);
}

template <class Body>
int result_of(Body body, int input) {
  const auto items = test::array_of<int>({input});
  test::launch_cube<run<Body>>(1, body, items);
  return test::read(items)[0];
}

template <class Body>
std::string cuda_of(Body body) {
  return cube::inspect<run<Body>>("sm_80", 1, 1, body, Array<int>()).cuda();
}

TEST(Globals, NumbersAndTablesArePassedAtEachLaunch) {
  const auto body = [](int i) {
    const int sum = static_cast<int>(settings.weights[i]) + offset + large[std::size_t{900} * i];
    return settings.negates ? -sum : sum;
  };
  const std::string code = cuda_of(body);
  for (int round = 1; round < 4; ++round) {
    offset = 100 * round;
    settings = {{1, 2, 3, 4, 5}, round == 2};
    settings.weights[round] += 10;
    std::iota(large.begin(), large.end(), round);
    EXPECT_EQ(result_of(body, round), body(round));
  }
  EXPECT_EQ(cuda_of(body), code);
}

TEST(Globals, ALaunchDoesNotSeeLaterChanges) {
  const auto body = [](int i) { return large[i] + offset; };
  const std::array results{test::zeros<int>(1), test::zeros<int>(1)};
  for (const Array<int>& result : results) {
    offset = large[0] = &result == results.data() ? 1 : 20;
    test::launch_cube<run<decltype(body)>>(1, body, result);
  }
  offset = large[0] = -1;
  EXPECT_EQ(test::read(results[0])[0], 2);
  EXPECT_EQ(test::read(results[1])[0], 40);
}

TEST(Globals, ACopyOfALargeOneIsWhole) {
  std::iota(large.begin(), large.end(), 5);
  const auto body = [](int i) {
    auto copy = large;
    copy[i] = 0;
    return std::accumulate(copy.begin(), copy.end(), 0);
  };
  EXPECT_EQ(result_of(body, 7), body(7));
}

TEST(Globals, ContainersAndPointersAreFollowed) {
  const auto body = [](int i) {
    return list[i] * static_cast<int>(list.size()) + (chosen != nullptr ? *chosen : 0);
  };
  for (int round = 0; round < 9; ++round) {
    list.push_back(round + 3);
    list[0] += offset = round;
    chosen = round % 3 == 0 ? nullptr : (round % 3 == 1 ? &offset : list.data());
    EXPECT_EQ(result_of(body, round / 2), body(round / 2));
  }
  chosen = nullptr;
  EXPECT_THAT(error_from([&] { result_of(body, 9); }),
              testing::HasSubstr("outside an object of 36 bytes"));
}

int sum_up_to(int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += offset;
  return sum;
}

TEST(Globals, AnEvaluatedCallIsMadeAgainWhenWhatItReadHasChanged) {
  const auto body = [](int x) {
    [[cube::comptime]] const int sum = sum_up_to(3);
    return x + sum;
  };
  for (const int value : {2, 5, 2}) {
    offset = value;
    EXPECT_EQ(result_of(body, 1), 1 + 3 * value);
  }
}

int long_sum(int count) {
  int sum = offset;
  for (int i = 0; i < count; ++i) sum += list[i % 2];
  return sum;
}

TEST(Globals, SoIsOneThatRanNatively) {
  const auto body = [](int x) {
    [[cube::comptime]] const int sum = long_sum(30'000);
    return x + sum;
  };
  list = {1, 2};
  for (int* changed : {&offset, &list[1], &offset}) {
    ++*changed;
    EXPECT_EQ(result_of(body, 1), body(1));
  }
  list = {};
}

int last_square = 0;
int next_offset(int step) { return offset += step; }
int remembered_square(int x) { return last_square = x * x; }

template <auto Function>
[[cube::kernel]] void call_on(Array<int>& items, [[cube::comptime]] int x) {
  items[0] = Function(x);
}

TEST(Globals, AnEvaluatedCallMayKeepACacheAndNoCounter) {
  const auto items = test::zeros<int>(1);
  test::launch_cube<call_on<remembered_square>>(1, items, 5);
  EXPECT_EQ(test::read(items)[0], 25);
  EXPECT_THAT(error_from([&] { test::launch_cube<call_on<next_offset>>(1, items, 5); }),
              testing::HasSubstr("gives another result each time"));
}

Array<int> global_items;

TEST(Globals, MayLeadToTheDevicesMemory) {
  const auto body = [](int i) { return on_device[i]++ + global_items[i]; };
  for (const int first : {10, 20}) {
    const auto items = test::counting(3, first);
    on_device = test::client().pointer_to(items);
    global_items = test::counting(3, 10 * first);
    EXPECT_EQ(result_of(body, 2), 11 * first + 4);
    EXPECT_EQ(test::read(items)[2], first + 3);
  }
  global_items = {};
}

TEST(Globals, AThreadLocalIsTheLaunchingThreads) {
  const auto body = [](int x) { return x + own; };
  own = 1;
  EXPECT_EQ(result_of(body, 10), 11);
  std::thread([&] {
    own = 2;
    EXPECT_EQ(result_of(body, 10), 12);
  }).join();
  EXPECT_EQ(result_of(body, 10), 11);
}

struct Scale {
  [[nodiscard]] virtual int of(int x) const { return x; }
};
struct Times final : Scale {
  [[nodiscard]] int of(int x) const override { return x * factor; }
  int factor = 2;
} times;

TEST(Globals, HaveTheirVirtualFunctions) {
  const auto body = [](int x) { return static_cast<const Scale&>(times).of(x); };
  EXPECT_EQ(result_of(body, 4), 8);
  times.factor = 3;
  EXPECT_EQ(result_of(body, 4), 12);
}

std::array<int, 8> make_squares() {
  ++initialisations;
  return {0, 1, 4, 9, 16, 25, 36, 49};
}

int square_of(int i) {
  static const std::array<int, 8> squares = make_squares();
  return squares[i];
}

TEST(Statics, AreInitialisedOnceForHostAndDevice) {
  const auto body = [](int i) { return square_of(i); };
  EXPECT_EQ(initialisations, 0);
  EXPECT_EQ(result_of(body, 7), 49);
  EXPECT_EQ(square_of(3), 9);
  EXPECT_EQ(initialisations, 1);
}

unsigned char permutation[4] = {2, 0, 3, 1};

u64 look_up(u64 x) {
  static const char* name = "look_up";
  static volatile float quarter = 0.25F;
  static const std::string text(20, 'q');
  return mix(name[x % 7], static_cast<int>(quarter * 8), permutation[x % 4], text[x % 20]);
}

TEST_AGAINST_NATIVE(Statics, ThatLibrariesKeep) { return look_up(x); }

TEST(Statics, ThatNothingCanWriteAreNoParameters) {
  const std::string code =
      cuda_of([](int x) { return static_cast<int>(look_up(x)) + square_of(x); });
  const std::string parameters = code.substr(code.find("run_kernel("));
  EXPECT_THAT(parameters.substr(0, parameters.find(')')),
              testing::MatchesRegex(R"([^,]*items,[^,]*items_len,[^,]*failures)"));
}

constexpr unsigned cached_line = __LINE__ + 3;
int cached(int x) {
  static int largest = 10;
  if (x > largest) largest = x;
  return largest;
}

TEST(Statics, AWriteFailsOnlyIfAUnitGetsThere) {
  const auto body = [](int x) { return cached(x); };
  EXPECT_EQ(result_of(body, 3), 10);
  EXPECT_THAT(error_from([&] { result_of(body, 11); }),
              is_error_at(cached_line, "cannot change the host's variable 'largest'"));
  cached(12);
  EXPECT_EQ(result_of(body, 11), 12);
}

}  // namespace
