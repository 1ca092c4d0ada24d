#include <cstring>
#include <deque>
#include <list>
#include <map>
#include <numeric>
#include <optional>
#include <set>
#include <sstream>
#include <unordered_map>
#include <variant>

#include "support/device.hpp"

namespace {

using cube::Array;
using test::launch_cube;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

template <auto Kernel, class... Arguments>
std::string ir_of(const Arguments&... arguments) {
  return cube::inspect<Kernel>("sm_80", 1, 1, arguments...).ir();
}

[[cube::kernel]] void skip_and_stop(Array<int>& out, int stop) {
  int sum = 0;
  for (const int i : cube::unroll(8)) {
    if (i == 2) continue;
    if (i == stop) break;
    sum += i;
  }
  out[0] = sum;
}

TEST(Unroll, SkipsAtExpansionAndBreaksOnTheDevice) {
  const auto out = zeros<int>(1);
  launch_cube<skip_and_stop>(1, out, 5);
  EXPECT_THAT(read(out), ElementsAre(8));
  EXPECT_THAT(ir_of<skip_and_stop>(out, 5), Not(HasSubstr("Loop")));
}

[[cube::kernel]] void hinted(Array<int>& out) {
#pragma unroll 4
  for (int& item : out) ++item;
}

TEST(Unroll, ThePragmaIsPassedOn) {
  const auto out = zeros<int>(6);
  launch_cube<hinted>(1, out);
  EXPECT_EQ(read(out), std::vector(6, 1));
  EXPECT_THAT(cube::inspect<hinted>("sm_80", 1, 1, out).cuda(), HasSubstr("#pragma unroll 4"));
}

enum class Step : std::uint8_t { Add, Multiply, Negate };

struct Program {
  std::vector<std::pair<Step, int>> steps;
  std::map<std::string, int> constants;
  std::optional<std::string> last;
};

[[cube::kernel]] void interpret(Array<int>& values, [[cube::comptime]] const Program& program) {
  int& value = values[cube::unit_pos()];
  for (const auto& [step, operand] : program.steps) {
    switch (step) {
      case Step::Add: value += operand; break;
      case Step::Multiply: value *= operand; break;
      case Step::Negate: value = -value;
    }
  }
  for (const auto& [name, constant] : program.constants) {
    if (name.starts_with("bias")) value += constant;
  }
  if (program.last) value ^= program.constants.at(*program.last);
}

TEST(Comptime, LoopsOverContainersUnrollAndLeaveNoBranch) {
  const Program program{{{Step::Add, 2}, {Step::Negate, 0}, {Step::Multiply, 5}},
                        {{"bias_a", 100}, {"bias_b", 1000}, {"mask", 1}},
                        "mask"};
  const auto values = test::array_of<int>({1, 2});
  launch_cube<interpret>(2, values, program);
  EXPECT_THAT(read(values), ElementsAre(1085 ^ 1, 1080 ^ 1));
  EXPECT_THAT(ir_of<interpret>(values, program), Not(testing::ContainsRegex("If|Loop")));
}

std::vector<int> parse(const std::string& text) {
  std::istringstream stream(text);
  std::vector<int> numbers;
  for (int number = 0; stream >> number;) numbers.push_back(number);
  return numbers;
}

[[cube::kernel]] void parsed(Array<int>& out, [[cube::comptime]] const std::string& text,
                             unsigned index) {
  [[cube::comptime]] std::vector<int> numbers = parse(text);
  std::ranges::sort(numbers);
  numbers.push_back(std::accumulate(numbers.begin(), numbers.end(), 0));
  [[cube::comptime]] std::size_t next = 0;
  for (const int number : numbers) out[next++] = number;
  out[next] = numbers[index];
}

TEST(Comptime, AnyHostCodeRunsOnLocalsAndADeviceValueIndexesThem) {
  const auto out = zeros<int>(5);
  launch_cube<parsed>(1, out, "7 -1 3", 2);
  EXPECT_THAT(read(out), ElementsAre(-1, 3, 7, 9, 7));
}

int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

int trailing_zeros(int n) {
  int count = 0;
  for (; n % 2 == 0; n /= 2) ++count;
  return count;
}

struct Window {
  Array<int> items;
  [[cube::comptime]] int radius;
  [[cube::comptime]] std::string mode;

  [[nodiscard]] int sum_around(int centre) const {
    int sum = 0;
    for (const int offset : cube::unroll(-radius, radius + 1)) sum += items[centre + offset];
    return mode == "mean" ? sum / (2 * radius + 1) : sum;
  }
};

[[cube::kernel]] void through_calls(Array<int>& out, const Window& window) {
  const auto scaled = [radius = window.radius](int by) { return radius * by; };
  cube::LocalArray<int> counts(trailing_zeros(scaled(8)) + fibonacci(scaled(4)));
  out[0] = static_cast<int>(counts.len());
  out[1] = window.sum_around(2);
}

TEST(Comptime, StaysKnownThroughFieldsCapturesAndCalls) {
  const auto out = zeros<int>(2);
  const auto items = test::array_of<int>({1, 2, 4, 8, 15});
  launch_cube<through_calls>(1, out, Window{items, 1, "sum"});
  EXPECT_THAT(read(out), ElementsAre(3 + 3, 14));
  launch_cube<through_calls>(1, out, Window{items, 2, "mean"});
  EXPECT_THAT(read(out), ElementsAre(4 + 21, 6));
}

[[cube::kernel]] void sized_by_the_launch(const Array<cube::Line<int>>& lines,
                                          Array<std::size_t>& out) {
  [[cube::comptime]] const cube::DeviceProperties device = cube::device_properties();
  const cube::SharedMemory<int> shared(cube::cube_dim() * lines.line_width() * lines[0].width());
  out[0] = shared.len();
  out[1] = cube::LocalArray<char>(device.max_shared_bytes / 1024).len();
}

TEST(Comptime, TheDeviceTheCubeAndLineWidthsAreKnown) {
  const auto out = zeros<std::size_t>(2);
  launch_cube<sized_by_the_launch>(1, zeros<int>(4).as_lines(4), out);
  EXPECT_THAT(read(out), ElementsAre(16, test::client().properties().max_shared_bytes / 1024));
}

constexpr unsigned check_line = __LINE__ + 2;
[[cube::kernel]] void needs_even([[cube::comptime]] int tile) {
  cube::comptime_check(tile % 2 == 0, "a tile of {" + std::to_string(tile) + "} is odd");
}

TEST(Comptime, ACheckFailsWithTheUsersMessage) {
  EXPECT_EQ(test::error_from([] { launch_cube<needs_even>(1, 4); }), "no error");
  EXPECT_THAT(test::error_from([] { launch_cube<needs_even>(1, 7); }),
              test::is_error_at(check_line, "a tile of {7} is odd"));
}

int expansions = 0;

template <class T>
int count_expansion(const T& /*value*/) {
  return ++expansions;
}

template <class T>
[[cube::kernel]] void counted([[cube::comptime]] const T& value) {
  [[cube::comptime, maybe_unused]] const int count = count_expansion(value);
}

/// Whether the two values need two kernels.
template <class T>
bool compile_apart(const T& a, const T& b) {
  launch_cube<counted<T>>(1, a);
  const int before = expansions;
  launch_cube<counted<T>>(1, b);
  return expansions != before;
}

struct Padded {
  char tag;
  double weight;
  unsigned flag : 1;
};

struct Nested {
  std::vector<std::vector<int>> rows;
  std::variant<int, unsigned, std::string> choice;
  std::tuple<std::set<int>, std::deque<bool>, std::list<char>, std::unordered_map<int, int>> rest;
};

TEST(CacheKey, IsWhatAValueHoldsAndNothingElse) {
  Padded clean{};
  Padded dirty;
  std::memset(&dirty, 0xff, sizeof(dirty));
  clean.tag = dirty.tag = 'a';
  clean.weight = dirty.weight = std::nan("");
  clean.flag = dirty.flag = 0;
  EXPECT_FALSE(compile_apart(clean, dirty));
  dirty.flag = 1;
  EXPECT_TRUE(compile_apart(clean, dirty));

  const Nested base{{{1, 2}, {3}}, 1, {{4}, {true}, {'x'}, {{5, 6}}}};
  EXPECT_FALSE(compile_apart(base, Nested(base)));
  const auto differs = [&](auto change) {
    Nested changed = base;
    change(changed);
    return compile_apart(base, changed);
  };
  EXPECT_TRUE(differs([](Nested& it) { it.rows = {{1}, {2, 3}}; }));
  EXPECT_TRUE(differs([](Nested& it) { it.choice = 1U; }));
  EXPECT_TRUE(differs([](Nested& it) { std::get<0>(it.rest).clear(); }));
  EXPECT_TRUE(differs([](Nested& it) { std::get<1>(it.rest)[0] = false; }));
  EXPECT_TRUE(differs([](Nested& it) { std::get<2>(it.rest).push_back('x'); }));
  EXPECT_TRUE(differs([](Nested& it) { std::get<3>(it.rest)[5] = 7; }));
}

struct Shared {
  std::shared_ptr<int> number;
  [[nodiscard]] int cube_key() const { return *number; }
};

TEST(CacheKey, ComesFromTheUserForAClassWithPointers) {
  const auto holding = [](int number) { return Shared{std::make_shared<int>(number)}; };
  EXPECT_FALSE(compile_apart(holding(1), holding(1)));
  EXPECT_TRUE(compile_apart(holding(1), holding(2)));
}

[[cube::kernel]] void histogram(Array<unsigned>& items, [[cube::comptime]] unsigned bins) {
  cube::LocalArray<unsigned> counts(bins);
  std::fill(counts.begin(), counts.end(), 0);
  for (const unsigned item : items) ++counts[item % bins];
  for (const unsigned bin : cube::unroll(bins)) items[bin] = counts[bin];
}

TEST(LocalArray, HasAComptimeLengthAndTakesDeviceIndices) {
  const auto items = test::array_of<unsigned>({0, 3, 4, 6, 9});
  launch_cube<histogram>(1, items, 3);
  EXPECT_THAT(read(items), ElementsAre(4, 1, 0, 6, 9));
}

[[cube::kernel]] void last_of_length(Array<int>& items,
                                     [[cube::comptime]] const std::list<std::string>& words) {
  int& item = items[cube::unit_pos()];
  const auto found = std::ranges::find(words, static_cast<std::size_t>(item),
                                       [](const std::string& word) { return word.size(); });
  item = found == words.end() ? 0 : (*found)[item - 1];
}

TEST(Comptime, ADeviceValueMayChooseAContainersEnd) {
  const auto items = test::array_of<int>({2, 3, 1});
  launch_cube<last_of_length>(3, items, std::list<std::string>{"a", "cb"});
  EXPECT_THAT(read(items), ElementsAre('b', 0, 'a'));
}

[[cube::kernel]] void gather(Array<int>& out, const cube::Sequence<Array<int>>& inputs,
                             unsigned pick) {
  cube::Sequence<int> values{-1};
  for (const Array<int>& input : inputs) {
    for (const int i : cube::unroll(2)) values.push(input[i]);
  }
  cube::Sequence<int> copy = values;
  if (pick != 0) copy[1] = 50;
  out[0] = values[pick];
  out[1] = inputs[pick % inputs.len()][0];
  out[2] = copy[1] + values[1];
  out[3] = static_cast<int>(cube::LocalArray<int>(copy.len()).len());
}

TEST(Sequence, HoldsDeviceValuesOnBothSidesOfALaunch) {
  const auto out = zeros<int>(4);
  cube::Sequence<Array<int>> inputs{test::array_of<int>({1, 2}), test::array_of<int>({3, 4})};
  launch_cube<gather>(1, out, inputs, 3);
  EXPECT_THAT(read(out), ElementsAre(3, 3, 51, 5));
  inputs.push(test::array_of<int>({5, 6}));
  launch_cube<gather>(1, out, inputs, 5);
  EXPECT_THAT(read(out), ElementsAre(5, 5, 51, 7));
  EXPECT_THAT(ir_of<gather>(out, inputs, 5), Not(HasSubstr("Loop")));
  EXPECT_THAT(test::error_from([&] { launch_cube<gather>(1, out, inputs, 7); }),
              HasSubstr("index 7 is out of range for length 7"));
}

}  // namespace
