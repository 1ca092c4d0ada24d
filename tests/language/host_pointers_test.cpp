// The host's pointers reach a kernel through globals, comptime objects and native calls. However
// they are copied, they stay pointers.
#include <algorithm>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>

#include "support/native.hpp"

namespace host_pointers_test {

using test::u64;

struct Tagged {
  bool points;
  union {
    u64 number;
    u64* pointer;
  };
};

struct Labelled {
  u64 number;
  const char* label;
};

struct Base {
  [[nodiscard]] virtual u64 scaled(u64 x) const { return 3 * x; }
};
using Method = u64 (Base::*)(u64) const;

u64 counter = 7;
u64 table[4]{1, 2, 3, 4};
u64* second = &table[1];
std::uintptr_t second_as_number = reinterpret_cast<std::uintptr_t>(&table[1]);
std::optional<u64*> target = &counter;
std::optional<std::string_view> name = "xyz";
std::variant<u64, const char*> either = "abc";
Tagged tagged{.points = true, .pointer = &counter};
Labelled labelled{5, "label"};
std::string_view names[2]{"ab", "cd"};
Method chosen = &Base::scaled;

}  // namespace host_pointers_test

namespace {

using namespace host_pointers_test;
using cube::Array;
using test::error_from;
using test::mix;
using testing::ElementsAre;
using testing::HasSubstr;

TEST_AGAINST_NATIVE(HostPointers, SurviveTheCopyOfAnOptionalOrAVariant) {
  const auto own_target = target;
  const auto own_name = name;
  const auto own_either = either;
  return mix(own_target == &counter, *own_target.value_or(table), own_name.value_or("")[1] + x,
             *std::get<1>(own_either));
}

TEST_AGAINST_NATIVE(HostPointers, SurviveACopyOfBytes) {
  std::string_view own_names[2];
  std::copy(names, names + 2, own_names);
  Labelled own{};
  std::memcpy(&own, &labelled, sizeof(own));
  return mix(own_names[x % 2][1], own.number, own.label[2], own.label == labelled.label);
}

TEST(HostPointers, ACopyOfAUnionIsWhatItHoldsAtTheLaunch) {
  const auto value = [](u64 x, u64 /*y*/) {
    const Tagged own = tagged;
    return x + (own.points ? *own.pointer : own.number);
  };
  for (const u64 count : {8, 9}) {
    counter = count;
    EXPECT_TRUE(test::same_as_native(value));
  }
  for (const u64 number : {u64{3}, std::bit_cast<u64>(&counter)}) {
    tagged = {.points = false, .number = number};
    EXPECT_TRUE(test::same_as_native(value));
  }
}

[[cube::kernel]] void write_through_copy(const Array<int>& condition) {
  const auto own = target;
  if (own && condition[0] != 0) **own = 99;
}

TEST(HostPointers, ACopyGivesNoRightToWrite) {
  counter = 7;
  EXPECT_THAT(error_from([] { test::launch_cube<write_through_copy>(1, test::counting(1, 1)); }),
              HasSubstr("cannot change the host's variable"));
  EXPECT_EQ(counter, 7U);
}

TEST_AGAINST_NATIVE(HostPointers, SurviveTheCopyOfAnItemThatTheDeviceChooses) {
  [[cube::comptime]] const std::vector<std::optional<std::string_view>> words{"hello", {}};
  const auto word = words[x % 2];
  return word ? (*word)[1] : 0;
}

TEST_AGAINST_NATIVE(HostPointers, AnEmptyStringHasBoundsToo) {
  [[cube::comptime]] const std::vector<std::string> words{"ab", ""};
  const std::string& word = words[x % 2];
  return word.empty() ? 0 : word[y % word.size()];
}

TEST_AGAINST_NATIVE(HostPointers, SurviveAnOddOffset) {
  char bytes[16];
  std::memcpy(bytes + 1, static_cast<const void*>(&second), sizeof(second));
  const u64* own = nullptr;
  std::memcpy(static_cast<void*>(&own), bytes + 1, sizeof(own));
  return *own + x;
}

TEST_AGAINST_NATIVE(HostPointers, OneThatIsKeptAsANumberEqualsItsObject) {
  const auto* own = reinterpret_cast<const u64*>(second_as_number);
  return mix(own == table + x % 4, own - table);
}

TEST_AGAINST_NATIVE(HostPointers, ComeBackFromNumbers) {
  const auto tagged_address = reinterpret_cast<std::uintptr_t>(second) | (x & 1);
  const auto* untagged = reinterpret_cast<const u64*>(tagged_address & ~std::uintptr_t{1});
  const auto* moved =
      reinterpret_cast<const u64*>(reinterpret_cast<std::uintptr_t>(second) + y % 2 * 8 * (x % 3));
  return mix(untagged == second, *untagged, untagged == table + y % 4, moved == table + 2);
}

TEST_AGAINST_NATIVE(HostPointers, OneToAComptimeVariableComesBackToo) {
  [[cube::comptime]] const u64 items[]{4, 5, 6};
  const auto round_trip = [&](const u64* pointer) {
    const auto tagged_address = reinterpret_cast<std::uintptr_t>(pointer) | (x & 3);
    return reinterpret_cast<const u64*>(tagged_address & ~std::uintptr_t{3});
  };
  return mix(*round_trip(items + 1), round_trip(items + y % 3) == items + 1);
}

[[cube::kernel]] void call_chosen(Array<u64>& items) { items[0] = (Base().*chosen)(items[0]); }
[[cube::kernel]] void compare_chosen(Array<u64>& items) {
  items[0] = std::equal_to()(chosen, &Base::scaled) ? 1 : 0;
}

TEST(HostPointers, OneToAVirtualMethodIsRefused) {
  const auto items = test::zeros<u64>(1);
  EXPECT_THAT(error_from([&] { test::launch_cube<call_chosen>(1, items); }),
              HasSubstr("the host's pointer to a method that is virtual"));
  EXPECT_THAT(error_from([&] { test::launch_cube<compare_chosen>(1, items); }),
              HasSubstr("the host's pointer to a method that is virtual"));
}

/// Takes so many steps that an evaluated call of it runs natively.
u64 slowly(u64 n) {
  for (int i = 0; i < 12'000; ++i) n = n * 5 + 1;
  return n;
}

constexpr u64 odd[]{1, 3, 5}, even[]{2, 4, 6};
std::span<const u64> slow_table(u64 n) { return slowly(n) % 2 != 0 ? odd : even; }
Method slow_method(u64 n) { return slowly(n) != 0 ? &Base::scaled : nullptr; }
std::variant<u64, const char*> slow_text(u64 n) { return slowly(n) % 2 != 0 ? "odd" : "even"; }

struct Slow : Base {
  explicit Slow(u64 n) : factor(slowly(n)) {}
  [[nodiscard]] u64 scaled(u64 x) const override { return factor * x; }
  u64 factor;
};

template <auto Function>
[[cube::kernel]] void with_comptime(Array<u64>& items, [[cube::comptime]] u64 n) {
  items[cube::unit_pos()] = Function(items[cube::unit_pos()], n);
}

template <auto Function>
void expect_native_results() {
  const auto items = test::counting<u64>(2);
  test::launch_cube<with_comptime<Function>>(2, items, 3);
  EXPECT_THAT(test::read(items), ElementsAre(Function(0, 3), Function(1, 3)));
}

u64 index_slow_table(u64 x, u64 n) { return slow_table(n)[x]; }
u64 call_slow_method(u64 x, u64 n) { return (Base().*slow_method(n))(x); }
u64 call_slow_object(u64 x, u64 n) { return static_cast<const Base&>(Slow(n)).scaled(x); }
const u64* slow_global(u64 n) { return slowly(n) != 0 ? table : nullptr; }
u64 index_slow_global(u64 x, u64 n) { return slow_global(n)[x]; }
u64 untag(std::uintptr_t address, u64 n) { return *reinterpret_cast<u64*>(address - 1) + n; }
u64 hand_in_address(u64 x, u64 n) {
  u64 own = 5;
  return untag(reinterpret_cast<std::uintptr_t>(&own) + 1, n) + x;
}
u64 slow_distance(const u64* pointer, std::uintptr_t start, u64 n) {
  return slowly(n) != 0 ? reinterpret_cast<std::uintptr_t>(pointer) - start : 0;
}
u64 measure_slowly(u64 x, u64 n) {
  const u64 own[8]{};
  return slow_distance(own + n, reinterpret_cast<std::uintptr_t>(own), n) + x;
}
void* slow_align(void* bytes, std::size_t room, u64 n) {
  return slowly(n) != 0 ? std::align(64, 1, bytes, room) : nullptr;
}
u64 align_slowly(u64 x, u64 n) {
  char own[100]{};
  const auto address = reinterpret_cast<std::uintptr_t>(slow_align(own + 1, 99, n)) + x;
  return address % 64 + *reinterpret_cast<const char*>(address);
}
u64 choose_slow_text(u64 x, u64 n) {
  const auto text = slow_text(n);
  std::variant<u64, const char*> own = x;
  if (x != 0) own = text;
  return own.index() == 0 ? std::get<0>(own) : std::get<1>(own)[1];
}

TEST(HostPointers, ACallThatRunsNativelyLosesNothingByIt) {
  expect_native_results<index_slow_table>();
  expect_native_results<call_slow_method>();
  expect_native_results<call_slow_object>();
  expect_native_results<choose_slow_text>();
  expect_native_results<index_slow_global>();
}

TEST(HostPointers, AnEvaluatedCallAndItsKernelAgreeOnTheAddressOfALocal) {
  expect_native_results<hand_in_address>();
  expect_native_results<measure_slowly>();
  expect_native_results<align_slowly>();
}

}  // namespace
