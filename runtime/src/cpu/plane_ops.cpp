// Data that moves between the units of a plane, or between them and memory.
#include <algorithm>

#include "cpu/memory.hpp"
#include "cpu/operations.hpp"
#include "cpu/report.hpp"
#include "ir/forms.hpp"

namespace cube::detail::cpu {
namespace {

constexpr std::size_t matrix_rows = 8;
constexpr std::size_t row_bytes = 16;

}  // namespace

void shuffle(std::span<Unit> plane) {
  const ir::Instruction& instruction = plane[0].instruction();
  const Number absent{.unset = ir::mask_of(instruction.type.scalar), .origin = plane[0].step().id};
  for (std::size_t i = 0; i < plane.size(); ++i) {
    const std::size_t own = instruction.op == Op::ShuffleXor ? i : 0;
    const std::size_t source = (own ^ plane[i].value(1)) % ir::plane_units;
    *plane[i].result() = source < plane.size() ? *plane[source].operand(0) : absent;
  }
}

void vote(std::span<Unit> plane) {
  if (plane[0].instruction().op == Op::Elect) {
    for (Unit& unit : plane) *unit.result() = {&unit == plane.data() ? 1U : 0U};
    return;
  }
  Number ballot;
  for (std::size_t i = 0; i < plane.size(); ++i) {
    const Number& choice = *plane[i].operand(0);
    ballot.bits |= choice.bits << i;
    ballot.unset |= choice.unset << i;
    if (choice.unset != 0) ballot.origin = choice.origin;
  }
  for (Unit& unit : plane) *unit.result() = ballot;
}

// A fragment's elements are dealt to the units in row-major order.
void move_fragment(std::span<Unit> plane) {
  const bool stores = plane[0].instruction().op == Op::FragmentStore;
  const FragmentForm form = ir::unpack<FragmentForm>(plane[0].instruction());
  const unsigned columns = ir::columns_of(form);
  const unsigned share = ir::rows_of(form) * columns / ir::plane_units;
  const unsigned size = ir::size_of(form.element);
  const bool by_rows = form.layout == cmma::Layout::RowMajor;
  // A unit's share lies within a row, so it may be one run in memory.
  const unsigned run = by_rows ? std::min(share, columns) : 1;
  const std::uint64_t stride = plane[0].value(3);
  for (unsigned element = 0; element < share * ir::plane_units; element += run) {
    Unit& unit = plane[element / share];
    if (unit.value(1) != plane[0].value(1) || unit.value(3) != stride) {
      report(unit, "gives another slice or stride for a fragment than the rest of its plane");
    }
    const unsigned row = element / columns;
    const unsigned column = element % columns;
    const Address address =
        Address(unit, 0, size) + (by_rows ? row * stride + column : column * stride + row) * size;
    if (!stores) {
      const std::span lanes(unit.result() + element % share, run);
      std::ranges::fill(lanes, Number{});
      if (is_allowed(unit)) address.load(form.element, lanes);
    } else if (is_allowed(unit)) {
      const std::span lanes(unit.operand(4) + element % share, run);
      for (const Number& lane : lanes) address.require_storable(lane);
      address.store(form.element, lanes);
    }
  }
}

void move_matrices(std::span<Unit> plane) {
  const ir::Instruction& instruction = plane[0].instruction();
  const bool stores = instruction.op == Op::MatrixStore;
  const ir::Type type =
      stores ? launch_of(plane[0]).kernel[instruction.operands[3]].type : instruction.type;
  const std::size_t columns = row_bytes / ir::size_of(type.scalar);
  const std::size_t run = columns / 4;
  if (stores && !std::ranges::all_of(plane, [](const Unit& unit) { return is_allowed(unit); }))
    return;

  for (std::size_t row = 0; row < type.size() / 4 * matrix_rows; ++row) {
    /// The unit that holds an element of this row, and the lane that it is in.
    const auto holder = [&](std::size_t column) {
      std::size_t across = row % matrix_rows;
      if (instruction.immediate != 0) std::swap(across, column);
      return std::pair(&plane[4 * across + column / run], row / matrix_rows * run + column % run);
    };
    std::array<Number, row_bytes> numbers{};
    const std::span elements = std::span(numbers).first(columns);
    if (!stores && is_allowed(plane[row])) Address(plane[row], 0).load(type.scalar, elements);
    for (std::size_t column = 0; column < columns; ++column) {
      const auto [unit, lane] = holder(column);
      if (stores) {
        elements[column] = unit->operand(3)[lane];
      } else {
        unit->result()[lane] = elements[column];
      }
    }
    if (stores) Address(plane[row], 0).store(type.scalar, elements);
  }
}

}  // namespace cube::detail::cpu
