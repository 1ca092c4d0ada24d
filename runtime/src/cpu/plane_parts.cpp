// Operations among the units that a mask names. The last of them to arrive does it for all.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cpu/operations.hpp"
#include "cpu/report.hpp"

namespace cube::detail::cpu {
namespace {

std::uint32_t bit_of(const Unit& unit) { return 1U << unit.number % ir::plane_units; }

std::uint64_t mask_of(const Unit& unit) {
  return unit.value(unit.instruction().operands.size() - 1);
}

std::vector<Unit*> members_with(const Unit& unit) {
  const std::span<Unit> plane = team_of(unit);
  const std::uint64_t mask = mask_of(unit);
  if ((mask & bit_of(unit)) == 0)
    report(unit, fmt::format("makes a call of the PlanePart {:#x}, and is not in it", mask));
  if (mask >> plane.size() != 0)
    report(unit, fmt::format("is in the PlanePart {:#x}, with units that its plane lacks", mask));
  std::vector<Unit*> members;
  for (Unit& mate : plane) {
    if ((mask & bit_of(mate)) != 0) members.push_back(&mate);
  }
  return members;
}

void require_in_step(const Unit& unit, const Unit& mate) {
  if (mask_of(mate) != mask_of(unit)) {
    report(unit, fmt::format("is in the PlanePart {:#x} with unit {}, which gives {:#x}",
                             mask_of(unit), mate.number, mask_of(mate)));
  }
  for (std::uint32_t loop = 0; loop < unit.step().loops; ++loop) {
    const Iteration &one = unit.iterations[loop], &other = mate.iterations[loop];
    if (!one.has_polled && !other.has_polled && one.number != other.number)
      report_different_iterations(mate, unit, loop);
  }
}

Number result_for(const Unit& unit, std::span<Unit* const> members) {
  const Op op = unit.instruction().op;
  if (op == Op::ShuffleAmong) {
    const std::uint32_t source = 1U << unit.value(1) % ir::plane_units;
    for (const Unit* mate : members) {
      if (bit_of(*mate) == source) return *mate->operand(0);
    }
    return {.unset = ir::mask_of(unit.instruction().type.scalar), .origin = unit.step().id};
  }
  const std::uint64_t wanted = op == Op::MatchAmong ? unit.value(0) : 1;
  Number mask;
  for (const Unit* mate : members) mask.bits |= mate->value(0) == wanted ? bit_of(*mate) : 0;
  return mask;
}

}  // namespace

const Unit* missing_member(const Unit& unit) {
  const std::vector<Unit*> members = members_with(unit);
  const auto missing = std::ranges::find_if(members, [&](const Unit* mate) {
    return mate->position != unit.position || mate->state != Unit::State::Running;
  });
  return missing == members.end() ? nullptr : *missing;
}

Outcome run_among(Unit& unit) {
  if (missing_member(unit) != nullptr) return Outcome::Blocked;
  const std::vector<Unit*> members = members_with(unit);
  for (const Unit* mate : members) require_in_step(unit, *mate);
  if (unit.instruction().op == Op::SyncAmong) {
    Gathering all;
    for (Unit* mate : members) mate->release(all);
    for (Unit* mate : members) mate->seen = all.result();
  } else {
    for (Unit* mate : members) *mate->result() = result_for(*mate, members);
  }
  for (Unit* mate : members) mate->position += mate == &unit ? 0 : 1;
  return Outcome::Done;
}

}  // namespace cube::detail::cpu
