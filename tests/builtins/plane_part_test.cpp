// Operations among some of a plane's units, and shuffles of structs.
#include <bit>
#include <optional>

#include "builtins/builtins.hpp"

namespace {

using namespace cube;

using PartResults = std::array<std::uint32_t, 7>;

/// Appends digits, which does not commute.
constexpr auto append = [](std::array<std::uint32_t, 2> a, std::array<std::uint32_t, 2> b) {
  return std::array{a[0] * b[1] + b[0], a[1] * b[1]};
};

[[cube::kernel]] void within_parts(const Array<std::int64_t>& keys, Array<PartResults>& out) {
  const std::uint32_t own = unit_pos();
  const PlanePart part(plane_match_any(keys[own]));
  SharedMemory<std::uint32_t> shown(cube_dim());
  if (keys[own] == 0) return;
  shown[own] = own;
  part.sync();
  out[own] = {part.mask(),
              part.rank(),
              shown[own / 32 * 32 + part.leader()],
              part.ballot(own % 2 == 0),
              part.match_any(own % 3 == 0),
              part.sum(own),
              part.inclusive_scan(std::array{own, 7U}, append)[0]};
}

TEST(PlanePart, WorksAmongItsMembersWhileOthersHaveLeft) {
  constexpr unsigned units = 84;
  std::vector<std::int64_t> keys;
  for (const int key : test::small_numbers<int>(units, 1, 0, 3))
    keys.push_back(keys.size() < 32 ? 1 : std::int64_t{key} << 40);
  std::vector<PartResults> expected(units);
  for (unsigned own = 0; own < units; ++own) {
    if (keys[own] == 0) continue;
    auto& [mask, rank, leader, even, alike, sum, digits] = expected[own];
    for (unsigned mate = own / 32 * 32; mate < std::min(own / 32 * 32 + 32, units); ++mate) {
      if (keys[mate] != keys[own]) continue;
      const unsigned bit = 1U << mate % 32;
      if (mask == 0) leader = mate;
      mask |= bit;
      rank += mate < own ? 1 : 0;
      even |= mate % 2 == 0 ? bit : 0;
      alike |= (mate % 3 == 0) == (own % 3 == 0) ? bit : 0;
      sum += mate;
      if (mate <= own) digits = digits * 7 + mate;
    }
  }
  const auto out = test::zeros<PartResults>(units);
  test::launch_cube<within_parts>(units, test::array_of(keys), out);
  EXPECT_EQ(test::read(out), expected);
}

struct Mixed {
  bool flag;
  double weight;
  std::optional<short> tag;

  bool operator==(const Mixed&) const = default;
};

TEST(Plane, ShufflesStructs) {
  const auto of_unit = [](std::size_t i) {
    return Mixed{i % 2 == 0, 0.1 * static_cast<double>(i),
                 i % 3 == 0 ? std::nullopt : std::optional<short>(i)};
  };
  const auto out = test::zeros<Mixed>(32);
  test::for_each_unit(32, [of_unit, items = out.as_slice_mut_unsafe()](std::size_t i) {
    items[i] = plane_shuffle_xor(of_unit(i), 5);
  });
  const std::vector<Mixed> moved = test::read(out);
  for (std::size_t i = 0; i < 32; ++i) EXPECT_EQ(moved[i], of_unit(i ^ 5));
}

}  // namespace
