// Pointers that `memcpy` takes in pieces.
#include <array>
#include <bit>
#include <cstring>
#include <variant>

#include "support/native.hpp"

namespace {

using test::mix;
using test::u64;

void copy_part(void* target, const void* source, std::size_t at, std::size_t size) {
  std::memcpy(static_cast<char*>(target) + at, static_cast<const char*>(source) + at, size);
}

struct Link {
  const u64* item;
};

TEST_AGAINST_NATIVE(PointerPieces, PassThroughJoins) {
  const Link from{&y};
  Link to{};
  if (x % 2 == 0) copy_part(&to, &from, 0, 4);
  if (x % 4 == 0) copy_part(&to, &from, 4, 4);
  return x % 4 == 0 ? mix(to.item == &y, *to.item) : 0;
}

TEST_AGAINST_NATIVE(PointerPieces, PassThroughALoop) {
  const Link from[2]{{&x}, {&y}};
  Link to[2]{{&y}, {}};
  const u64 piece = u64{1} << x % 4;
  for (u64 at = 0; at < 2 * sizeof(Link); at += piece) copy_part(to, from, at, piece);
  return mix(to[0].item == &x, *to[0].item, *to[1].item);
}

[[gnu::noinline]] void copy_half(Link& to, const Link& from, std::size_t at) {
  copy_part(&to, &from, at, 4);
}

TEST_AGAINST_NATIVE(PointerPieces, PassThroughCalls) {
  Link to{};
  copy_half(to, {&y}, 0);
  copy_half(to, {&y}, 4);
  return mix(to.item == &y, *to.item);
}

TEST_AGAINST_NATIVE(PointerPieces, WrapRoundARing) {
  const Link from{&y};
  const u64 first = x % 9;
  char ring[12]{};
  std::memcpy(ring + sizeof(ring) - first, &from, first);
  std::memcpy(ring, reinterpret_cast<const char*>(&from) + first, sizeof(Link) - first);
  Link to{};
  std::memcpy(&to, ring + sizeof(ring) - first, first);
  std::memcpy(reinterpret_cast<char*>(&to) + first, ring, sizeof(Link) - first);
  return *to.item;
}

TEST_AGAINST_NATIVE(PointerPieces, RestoreWhatWasOverwritten) {
  const Link saved{&y};
  Link link = saved;
  if (x % 2 == 0) copy_part(&link, &saved, 0, 2);
  return mix(link.item == &y, *link.item);
}

TEST_AGAINST_NATIVE(PointerPieces, ThatComeTogetherAtOnceNeedNoAddress) {
  [[cube::comptime]] const u64 item = 7;
  const Link from{&item};
  Link to{};
  copy_part(&to, &from, 0, 3);
  copy_part(&to, &from, 3, 5);
  return *to.item + x;
}

void copy_in_steps(Link& to, const Link& from, std::size_t step) {
  for (std::size_t at = 0; at < sizeof(Link); at += step) copy_part(&to, &from, at, step);
}

TEST_AGAINST_NATIVE(PointerPieces, ComeTogetherInAnEvaluatedCall) {
  [[cube::comptime]] const std::size_t step = 2;
  const u64 item = 7;
  Link known{}, other{};
  copy_in_steps(known, {&item}, step);
  copy_in_steps(other, {&y}, u64{1} << x % 4);
  return mix(*known.item, *other.item);
}

TEST(PointerPieces, ThatHaveNoAddressFailACheckWhereTheyWouldBeLost) {
  const auto compare = [](u64 x, u64) -> u64 {
    [[cube::comptime]] const u64 item = 7;
    Link to{};
    copy_in_steps(to, {&item}, u64{1} << x % 4);
    return to.item == &item;
  };
  EXPECT_THAT(test::error_from([&] { test::same_as_native(compare); }),
              testing::HasSubstr("the bytes of a pointer are read as a number"));
}

struct Half {
  std::uint32_t bits;
};

TEST(PointerPieces, InOtherTypesFailACheckWhereTheyWouldBeLost) {
  const auto compare = [](u64 x, u64 y) -> u64 {
    const auto from = std::bit_cast<std::array<Half, 2>>(&y);
    std::array<Half, 2> to{from[0]};
    if (x % 2 == 0) to[1] = from[1];
    return x % 2 == 0 && std::bit_cast<u64*>(to) == &y;
  };
  EXPECT_THAT(test::error_from([&] { test::same_as_native(compare); }),
              testing::HasSubstr("the bytes of a pointer are read as a number"));
}

TEST_AGAINST_NATIVE(PointerPieces, AreNoFaultOnAPathThatNoUnitTakes) {
  std::variant<Half, const u64*> either = &y;
  if (x % 2 == 0) either = Half{static_cast<std::uint32_t>(y)};
  Half half{1};
  if (either.index() == 0) half = std::get<Half>(either);
  return mix(half.bits, either.index() == 1 ? *std::get<1>(either) : 0);
}

struct Text {
  explicit Text(std::uint32_t count) : length(count) {}

  std::uint32_t length;
  char letters[8];
};

TEST_AGAINST_NATIVE(PointerPieces, MayLieUnderWhatAMemberOfAUnionLeavesUnset) {
  union {
    Link links[2];
    Text text;
  } either{{{&x}, {&y}}};
  new (&either.text) Text(static_cast<std::uint32_t>(y));
  Text text(1);
  if (x % 2 == 0) text = either.text;
  return text.length;
}

}  // namespace
