// Comptime numbers in the bytes that hold a pointer on other paths.
#include <sys/mman.h>

#include <bit>
#include <memory>
#include <string_view>
#include <variant>

#include "support/device.hpp"

namespace {

using cube::Array;
using test::launch_cube;
using test::read;
using testing::ElementsAre;

[[cube::kernel]] void int_or_pointer(Array<int>& items, [[cube::comptime]] int number) {
  int own = items[cube::unit_pos()];
  std::variant<int, int*> either = &own;
  if (own % 2 != 0) either = number;
  items[cube::unit_pos()] = either.index() == 0 ? std::get<0>(either) : *std::get<1>(either);
}

TEST(ComptimeUnions, ANumberThatSharesItsBytesWithAPointerStaysANumber) {
  for (const int number : {0, 5, -1}) {
    const auto items = test::array_of<int>({1, 2});
    launch_cube<int_or_pointer>(2, items, number);
    EXPECT_THAT(read(items), ElementsAre(number, 2));
  }
}

struct Animal {
  [[nodiscard]] virtual std::size_t legs() const { return 4; }
};

std::size_t twice(std::size_t x) { return 2 * x; }

/// Odd units get the number, and the others what `use` makes of the pointer.
template <class Pointer>
std::size_t number_or(std::size_t number, Pointer pointer, auto use) {
  std::variant<std::size_t, Pointer> either = pointer;
  if (cube::unit_pos() % 2 != 0) either = number;
  return either.index() == 0 ? std::get<0>(either) : use(std::get<1>(either));
}

[[cube::kernel]] void use_in_every_way(Array<std::size_t>& out,
                                       [[cube::comptime]] std::size_t number) {
  const std::size_t unit = cube::unit_pos();
  std::size_t own[]{7, 8};
  const Animal animal;
  out[unit] = number_or(number, own, [](std::size_t* p) { return *p += 5; });
  out[unit + 2] = number_or(number, own, [&](const std::size_t* p) { return p[unit + 1]; });
  out[unit + 4] = number_or(number, &animal, [](const Animal* p) { return p->legs(); });
  out[unit + 6] = number_or(number, twice, [&](auto* p) { return p(unit + 3); });
  out[unit + 8] =
      number_or(number, "hello", [](const char* p) { return std::string_view(p).size(); });
}

auto page_with(int protection) {
  const auto unmap = [](void* page) { munmap(page, 1); };
  return std::unique_ptr<void, decltype(unmap)>(
      mmap(nullptr, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), unmap);
}

TEST(ComptimeUnions, ANumberIsNoPointerThoughItEqualsAnAddress) {
  for (const int protection : {PROT_NONE, PROT_READ, PROT_READ | PROT_WRITE}) {
    const auto page = page_with(protection);
    const auto n = std::bit_cast<std::size_t>(page.get());
    const auto out = test::zeros<std::size_t>(10);
    launch_cube<use_in_every_way>(2, out, n);
    EXPECT_THAT(read(out), ElementsAre(12, n, 8, n, 4, n, 6, n, 5, n));
  }
}

[[cube::kernel]] void choose_and_add(Array<std::size_t>& out,
                                     [[cube::comptime]] std::size_t number) {
  std::size_t own[]{7, 8};
  const std::variant<std::size_t, std::size_t*> choices[]{number, own};
  const auto& chosen = choices[cube::unit_pos()];
  out[cube::unit_pos()] =
      chosen.index() == 0 ? std::get<0>(chosen) : std::get<1>(chosen)[cube::unit_pos()] += 5;
}

TEST(ComptimeUnions, ADeviceValueMayChooseTheItemThatHoldsANumber) {
  const auto page = page_with(PROT_READ);
  const auto number = std::bit_cast<std::size_t>(page.get());
  const auto out = test::zeros<std::size_t>(2);
  launch_cube<choose_and_add>(2, out, number);
  EXPECT_THAT(read(out), ElementsAre(number, 13));
}

using SizeOrFunction = std::variant<std::size_t, unsigned char, std::size_t (*)(std::size_t)>;

template <class Other>
[[cube::kernel]] void call_in_even_units(Array<std::size_t>& out, [[cube::comptime]] Other other) {
  SizeOrFunction either = twice;
  if (cube::unit_pos() % 2 != 0) either = other;
  out[cube::unit_pos()] = either.index() == 0   ? std::get<0>(either)
                          : either.index() == 1 ? std::get<1>(either)
                                                : std::get<2>(either)(21);
}

TEST(ComptimeUnions, ANumberIsNoFunction) {
  const auto out = test::zeros<std::size_t>(2);
  launch_cube<call_in_even_units<unsigned char>>(2, out, 5);
  EXPECT_THAT(read(out), ElementsAre(42, 5));
  launch_cube<call_in_even_units<SizeOrFunction>>(2, out, std::size_t{6});
  EXPECT_THAT(read(out), ElementsAre(42, 6));
}

using SizeOrText = std::variant<std::size_t, std::string_view>;

[[cube::kernel]] void replace_in_odd_units(Array<std::size_t>& out,
                                           [[cube::comptime]] const SizeOrText& other) {
  SizeOrText either = "a";
  if (cube::unit_pos() % 2 != 0) either = other;
  out[cube::unit_pos()] = either.index() == 0 ? std::get<0>(either) : std::get<1>(either).front();
}

TEST(ComptimeUnions, TheHostsUnionKeepsItsPointer) {
  const auto out = test::zeros<std::size_t>(2);
  launch_cube<replace_in_odd_units>(2, out, SizeOrText("z"));
  EXPECT_THAT(read(out), ElementsAre('a', 'z'));
}

using SizeOrPointer = std::variant<std::size_t, const char*>;

[[cube::kernel]] void read_either(Array<std::size_t>& out,
                                  [[cube::comptime]] const SizeOrPointer& other) {
  SizeOrPointer either = "a";
  if (cube::unit_pos() % 2 != 0) either = other;
  out[cube::unit_pos()] = either.index() == 0 ? std::get<0>(either) : *std::get<1>(either);
}

TEST(ComptimeUnions, TheHostsUnionMayHoldANumberThatNamesAForbiddenPage) {
  const auto page = page_with(PROT_NONE);
  for (const auto number : {std::bit_cast<std::size_t>(page.get()), ~std::size_t{0}}) {
    const auto out = test::zeros<std::size_t>(2);
    launch_cube<read_either>(2, out, SizeOrPointer(number));
    EXPECT_THAT(read(out), ElementsAre('a', number));
  }
}

}  // namespace
