// Marking an argument comptime changes when a call is computed, and never what it gives.
#include <algorithm>
#include <cassert>
#include <functional>
#include <map>
#include <numeric>
#include <stdexcept>
#include <string>

#include "support/native.hpp"

namespace {

using cube::Array;
using test::error_from;
using test::mix;
using test::u64;
using testing::HasSubstr;

template <class Body>
[[cube::kernel]] void with_comptime(Body body, Array<u64>& io, [[cube::comptime]] int n) {
  io[0] = body(static_cast<int>(io[0]), n);
}

/// `body(device, n)`, where the first is a device value and the second is comptime.
template <class Body>
u64 run(Body body, int device, int n) {
  const auto io = test::array_of<u64>({static_cast<u64>(device)});
  test::launch_cube<with_comptime<Body>>(1, body, io, n);
  return test::read(io)[0];
}

#define EXPECT_NATIVE(device_value, comptime_value, ...)                                    \
  do {                                                                                      \
    const auto body = []([[maybe_unused]] int device, [[maybe_unused]] int n) -> u64 {      \
      __VA_ARGS__;                                                                          \
    };                                                                                      \
    EXPECT_EQ(run(body, device_value, comptime_value), body(device_value, comptime_value)); \
  } while (false)

#define EXPECT_FAILURE(text, device_value, comptime_value, ...)                              \
  EXPECT_THAT(                                                                               \
      error_from([] {                                                                        \
        run([]([[maybe_unused]] int device, [[maybe_unused]] int n) -> u64 { __VA_ARGS__; }, \
            device_value, comptime_value);                                                   \
      }),                                                                                    \
      HasSubstr(text))

/// Refuses a number that is not known at expansion.
u64 known([[cube::comptime]] u64 number) { return number; }

int triple_positive(int n) {
  int total = 0;
  for (int i = 0; i < 3; ++i) {
    assert(n > 0);
    total += n;
  }
  return total;
}

int share_out(int n) {
  int total = 0;
  for (int i = 0; i < 3; ++i) total += 60 / n;
  return total;
}

int share_out_on_heap(int n) {
  std::vector<int> shares(2);
  shares[n] = 60 / (n + 1);
  assert(n != 1);
  return std::accumulate(shares.begin(), shares.end(), 0);
}

int share_out_in_library(int n) {
  std::vector<int> shares;
  std::generate_n(std::back_inserter(shares), 2, [n] { return 60 / n; });
  return shares.back();
}

int trailing_zeros(unsigned n) {
  int count = 0;
  for (volatile unsigned rest = n; rest % 2 == 0; rest = rest / 2) count = (count + 1) % 64;
  return count;
}

int parse_or(int n, int otherwise) {
  try {
    return std::stoi(n == 0 ? "none" : "12");
  } catch (const std::invalid_argument&) {
    assert(otherwise != 0);
    return otherwise;
  }
}

// clang-format off
TEST(Evaluation, ACallThatNoUnitReachesDoesNoHarm) {
  EXPECT_NATIVE(1, 0, return device == 99 ? triple_positive(n) : 1);
  EXPECT_NATIVE(1, 0, if (device != 99) return 1; return share_out(n));
  EXPECT_NATIVE(1, -1, return device == 99 ? share_out_on_heap(n) : 1);
  EXPECT_NATIVE(1, 1, return device == 99 ? share_out_on_heap(n) : 1);
  EXPECT_NATIVE(1, 4000, return device == 99 ? share_out_on_heap(n) : 1);
  EXPECT_NATIVE(1, 0, return device == 99 ? parse_or(n, n) : 1);
  EXPECT_NATIVE(1, 0, return device == 99 ? share_out_in_library(n) : 1);
  EXPECT_NATIVE(1, 0, return device == 99 ? std::stoi(std::string(n, '1')) : 1);
  EXPECT_NATIVE(1, 0, if (device == 99) { [[cube::comptime]] const int sum = triple_positive(n); return sum; } return 1);
}

TEST(Evaluation, AnEndlessLoopThatNoUnitReachesIsLeftToTheDevice) {
  EXPECT_NATIVE(1, 0, return device == 99 ? trailing_zeros(n) : 1);
}

TEST(Evaluation, ACallThatGoesWrongIsAnErrorOnceReached) {
  EXPECT_FAILURE("assertion failed: n > 0", 99, 0, return device == 99 ? triple_positive(n) : 1);
  EXPECT_FAILURE("division by zero", 1, 0, return share_out(n));
  EXPECT_FAILURE("assertion failed: n != 1", 1, 1, return share_out_on_heap(n));
  EXPECT_FAILURE("division by zero", 99, -1, return device == 99 ? share_out_on_heap(n) : 1);
  EXPECT_FAILURE("comptime code aborts", 1, 0, return parse_or(n, n));
  EXPECT_FAILURE("threw an exception: stoi", 99, 0, return device == 99 ? std::stoi(std::string(n, '1')) : 1);
}
// clang-format on

int add_up(const int* items, int count) {
  int sum = 0;
  for (int i = 0; i < count; ++i) sum += items[i];
  return sum;
}

u64 add_previous_row(int device, int n) {
  const int row[2] = {device, 2};
  const int* previous = nullptr;
  int divisor = 0;
  int sum = 0;
  for (int i = 0; i < 3; ++i) {
    if ((device >> i & 1) != 0) sum += add_up(previous, n) + share_out(divisor * n);
    previous = row;
    divisor = i + 1;
  }
  return sum;
}

TEST(Evaluation, ALoopsFirstGuessDoesNoHarm) {
  EXPECT_NATIVE(6, 2, return add_previous_row(device, n));
}

int digits_from(const int& first, int count) {
  int number = 0;
  for (int i = 0; i < count; ++i) number = number * 10 + (&first)[i];
  return number;
}

int digits_of_rows(const int (&row)[2], int count) { return digits_from(*row, count); }

TEST(Evaluation, SeesTheNeighboursOfWhatItIsPassed) {
  EXPECT_NATIVE(4, 4, const int m[2][2] = {{1, 2}, {3, device}}; return digits_of_rows(m[0], n));
  EXPECT_NATIVE(4, 4, const int m[2][2] = {{1, 2}, {3, device}}; return digits_from(*m[0], n));
  EXPECT_NATIVE(4, 3, const int row[] = {1, 2, 3}; return known(digits_from(row[0], n)));
}

struct Counted {
  explicit Counted(int& events) : log(&events) {}
  Counted(const Counted& other) : log(other.log) { *log += 1; }
  Counted& operator=(const Counted&) = delete;
  ~Counted() { *log += 100; }

  int* log;
};

// NOLINTBEGIN(performance-unnecessary-value-param): the copy is what is counted.
int read_log(Counted counted, int times) {
  int sum = 0;
  for (int i = 0; i < times; ++i) sum += *counted.log;
  return sum;
}

int read_log_natively(Counted counted, int times) { return parse_or(0, times) * *counted.log; }

struct Reader {
  [[nodiscard]] int read(Counted counted, int times) const {
    return parse_or(0, times) * *counted.log + bias;
  }
  int bias;
};
// NOLINTEND(performance-unnecessary-value-param)

// clang-format off
TEST(Evaluation, CopiesAndDestroysAsOftenAsCpp) {
  EXPECT_NATIVE(0, 2, int log = 0; const Counted c(log); const int sum = read_log(c, n); return mix(sum, log));
  EXPECT_NATIVE(0, 2, int log = 0; const Counted c(log); const int sum = read_log_natively(c, n); return mix(sum, log));
  EXPECT_NATIVE(0, 2, int log = 0; const Counted c(log); const int sum = Reader{7}.read(c, n); return mix(sum, log));
}
// clang-format on

int twice(int x) { return 2 * x; }
int thrice(int x) { return 3 * x; }
using Function = int (*)(int);

Function pick(int n) {
  for (int i = 0; i < n; ++i) {
    if (i == 1) return thrice;
  }
  return twice;
}

Function pick_natively(int n) {
  static const std::map<int, Function> table{{1, twice}, {2, thrice}};
  return table.at(n) == twice ? twice : thrice;
}

// clang-format off
TEST(Evaluation, AFunctionIsTheSameOnBothSides) {
  EXPECT_NATIVE(5, 1, return mix(pick(n) == twice, pick(n) == thrice, pick(n)(device)));
  EXPECT_NATIVE(5, 2, return mix(pick_natively(n) == twice, pick_natively(n) == thrice, pick_natively(n)(device)));
  EXPECT_NATIVE(5, 1, [[cube::comptime]] const std::vector<Function> table{twice, thrice}; return table[n](device));
}

TEST(Evaluation, AComptimeObjectMayPointToTheKernelsVariables) {
  EXPECT_NATIVE(5, 0, int a = 1; [[cube::comptime]] const std::function<int()> f = [&a] { return a; }; a = device; return f());
  EXPECT_NATIVE(5, 0, int a = 1; int b = 2; int c = 3; [[cube::comptime]] const std::function<void()> f = [&] { a += b + c; }; b = device; f(); f(); return a);
  EXPECT_NATIVE(5, 1, int a = 1; int b = 2; [[cube::comptime]] const std::vector<int*> all{&a, &b}; b = device; *all[0] += *all[n]; return a);
  EXPECT_NATIVE(5, 0, [[cube::comptime]] std::vector<int> v{1, 2}; [[cube::comptime]] const std::function<void()> f = [&] { v.push_back(3); }; f(); f(); return mix(known(v.size()), v[device % 4]));
}
// clang-format on

int calls = 0;

int count_call(int n) { return calls += n; }

TEST(Evaluation, ChangesAVariableOfTheHostOnlyOnceAndForCertain) {
  calls = 0;
  EXPECT_FAILURE("a variable of the host cannot be changed under a device condition", 1, 1,
                 return device == 99 ? count_call(n) : 1);
  EXPECT_FAILURE("a variable of the host cannot be changed under a device condition", 3, 1,
                 while (--device > 0) count_call(n);
                 return 1);
  EXPECT_EQ(calls, 0);
  calls = 7;
  EXPECT_NATIVE(
      1, 0, const auto peek = [](int by) { return calls + by; }; return device == 1 ? peek(n) : 0);
}

struct Counters {
  [[nodiscard]] int cube_key() const { return 0; }

  mutable int own = 0;
  mutable std::vector<int> log;
  std::shared_ptr<int> shared = std::make_shared<int>();
};

template <class Change>
[[cube::kernel]] void change_argument(Change change, Array<int>& out,
                                      [[cube::comptime]] const Counters& counters) {
  out[0] = change(counters);
}

TEST(Evaluation, NeverChangesTheCallersObjects) {
  const Counters counters;
  const auto error_of = [&]<class Change>(Change change) {
    return error_from([&] {
      test::launch_cube<change_argument<Change>>(1, change, test::zeros<int>(1), counters);
    });
  };
  const auto is_refused = HasSubstr("cannot change its comptime arguments");
  // clang-format off
  EXPECT_THAT(error_of([](const Counters& c) { while (c.own < 2) ++c.own; return c.own; }), is_refused);
  EXPECT_THAT(error_of([](const Counters& c) { while (*c.shared < 2) ++*c.shared; return 0; }), is_refused);
  EXPECT_THAT(error_of([](const Counters& c) { const auto copy = c.shared; return ++*copy; }), is_refused);
  EXPECT_THAT(error_of([](const Counters& c) { c.log.push_back(1); return 0; }), HasSubstr("a kernel cannot"));
  EXPECT_THAT(error_of([](const Counters& c) { const int by = parse_or(c.own, 1); return c.own += by; }), is_refused);
  // clang-format on
  EXPECT_EQ(counters.own, 0);
  EXPECT_EQ(*counters.shared, 0);
  EXPECT_THAT(counters.log, testing::IsEmpty());
}

int count_primes(int below) {
  std::vector<char> is_composite(below);
  int count = 0;
  for (int i = 2; i < below; ++i) {
    if (is_composite[i] != 0) continue;
    ++count;
    for (int multiple = 2 * i; multiple < below; multiple += i) is_composite[multiple] = 1;
  }
  return count;
}

u64 scramble(u64 state, int rounds) {
  for (int i = 0; i < rounds; ++i) state = state * 6364136223846793005 + 1;
  return state;
}

void append_squares(std::vector<int>& squares, int count) {
  for (int i = 0; i < count; ++i) squares.push_back(i % 100 * (i % 100));
}

std::vector<int> squares_below(int count) {
  std::vector<int> squares;
  append_squares(squares, count);
  std::vector<int> moved = std::move(squares);
  return count > 0 ? moved : std::vector<int>();
}

// clang-format off
TEST(Evaluation, LongAndHostOnlyCallsStayKnown) {
  EXPECT_NATIVE(1, 3'000'000, return device == 1 ? known(scramble(1, n)) : 0);
  EXPECT_NATIVE(1, 1'000'000, return device == 1 ? known(count_primes(n)) : 0);
  EXPECT_NATIVE(1, 50, return known(count_primes(n)));
  EXPECT_NATIVE(1, 0, return known(parse_or(n, 4)));
  EXPECT_NATIVE(7, 100'000, [[cube::comptime]] std::vector<int> v; append_squares(v, n); return mix(known(v.size()), v[device]));
  EXPECT_NATIVE(7, 9, [[cube::comptime]] const std::vector<int> v = squares_below(n); return v[device]);
  EXPECT_FAILURE("outside an object of 36 bytes", 9, 9, [[cube::comptime]] const std::vector<int> v = squares_below(n); return v[device]);
}
// clang-format on

u64 use_containers(int n) {
  std::vector<std::vector<char>> rows(n);
  std::map<std::string, int> counts;
  for (int i = 0; i < 2 * n; ++i) {
    rows[i % n].push_back(static_cast<char>(i));
    counts[std::to_string(i % 3)] += rows[0].back();
  }
  u64 hash = 0;
  for (const auto& [name, count] : counts) hash = mix(hash, name.back(), count);
  return hash;
}

// clang-format off
TEST(Evaluation, FollowsPointersIntoTheHeapBackwardsToo) {
  EXPECT_NATIVE(0, 4, return known(use_containers(n)));
  EXPECT_NATIVE(0, 4, [[cube::comptime]] std::vector<int> v(2); v.push_back(n); return known(v.back()));
}
// clang-format on

struct Tally {
  Tally(int& count, int length) : total(&count), name(length, 'x') {}
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally() { *total += static_cast<int>(name.size()); }

  int* total;
  std::string name;
};

void tally_on_either_path(int& total, int device, int n) {
  const Tally tally(total, n);
  if (device > 2) return;
  total += 1000;
}

TEST(Evaluation, ADestructorThatAlsoFreesTheHeapActsOnEveryPath) {
  for (const int value : {1, 3}) {
    EXPECT_NATIVE(value, 40, int total = 0; tally_on_either_path(total, device, n); return total);
  }
}

}  // namespace
