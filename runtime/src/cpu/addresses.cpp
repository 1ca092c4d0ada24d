#include "cpu/addresses.hpp"

#include <algorithm>

#include "cpu/operations.hpp"

namespace cube::detail::cpu {
namespace {

// Global and constant memory have the host's addresses, which are below these. Between the space
// and the position stands a number for the cube or the unit, so that no other can use the address.
constexpr std::uint64_t shared_space = 1ULL << 60, local_space = 2ULL << 60;
constexpr std::uint64_t position_mask = 0xffff'ffff, owner_mask = 0xfff'ffff;

std::uint64_t window_of(const Unit& unit, ir::Space space) {
  const Cube& cube = *unit.cube;
  const std::uint64_t cube_number = cube.cluster->number * cube.cluster->cubes.size() + cube.number;
  if (space == ir::Space::Shared) return shared_space | (cube_number & owner_mask) << 32;
  if (space != ir::Space::Local) return 0;
  return local_space | ((cube_number * cube.units.size() + unit.number) & owner_mask) << 32;
}

std::optional<Found> within(const Unit& unit, ir::Id memory, std::uint64_t start,
                            std::uint64_t position, std::uint64_t size) {
  const std::uint64_t room = unit.program->memories[memory]->size;
  if (size > room || position - start > room - size) return std::nullopt;
  return Found{memory, start, position - start};
}

}  // namespace

std::optional<Found> find_object(const Unit& unit, std::uint64_t address, std::uint64_t size) {
  if ((address & ~position_mask) == window_of(unit, ir::Space::Local)) {
    const std::uint64_t position = address & position_mask;
    const auto after = std::ranges::upper_bound(unit.objects, position, {}, &LocalObject::start);
    if (after == unit.objects.begin()) return std::nullopt;
    return within(unit, (after - 1)->memory, (after - 1)->start, position, size);
  }
  for (const ir::Id id : unit.program->addressed) {
    const std::uint64_t position = address - window_of(unit, unit.program->memories[id]->space);
    const std::uint64_t start = unit.registers[unit.program->registers[id]].bits;
    if (const auto found = within(unit, id, start, position, size)) return found;
  }
  if (address >= shared_space) return std::nullopt;
  return Found{std::nullopt, 0, address};
}

void take_address(Unit& unit) {
  const ir::Space space = unit.program->memories[unit.instruction().operands[0]]->space;
  *unit.result() = {window_of(unit, space) + unit.operand(0)->bits};
}

void test_if_private(Unit& unit) {
  *unit.result() = {(unit.value(0) & local_space) != 0 ? 1U : 0U};
}

void test_if_reachable(Unit& unit) {
  const std::uint64_t size = unit.value(1);
  const bool is_written = unit.value(2) != 0;
  bool is_reachable = false;
  if (const auto found = find_object(unit, unit.value(0), size)) {
    is_reachable = found->memory ? !is_written || unit.program->memories[*found->memory]->space !=
                                                      ir::Space::Constant
                                 : launch_of(unit).memory.holds(found->byte, size, is_written);
  }
  *unit.result() = {is_reachable ? 1U : 0U};
}

}  // namespace cube::detail::cpu
