// Calls and returns. A function has one set of registers, which each call saves and puts back.
#include <algorithm>
#include <utility>
#include <vector>

#include "cpu/operations.hpp"
#include "cpu/state.hpp"

namespace cube::detail::cpu {
namespace {

/// The lanes of each operand.
std::vector<std::vector<Number>> operands_of(const Unit& unit) {
  const ir::Kernel& kernel = launch_of(unit).kernel;
  std::vector<std::vector<Number>> values;
  for (const ir::Id id : unit.instruction().operands) {
    const Number* lanes = unit.operand(values.size());
    values.emplace_back(lanes, lanes + kernel[id].type.lanes);
  }
  return values;
}

void assign(Unit& unit, ir::Id id, const std::vector<Number>& lanes) {
  std::ranges::copy(lanes, &unit.registers[unit.program->registers[id]]);
}

}  // namespace

void call(Unit& unit) {
  const std::uint64_t index = unit.instruction().immediate;
  const Routine& callee = unit.program->functions[index];
  const auto arguments = operands_of(unit);
  std::vector<Number> saved;
  saved.reserve(callee.registers.size());
  for (const Register each : callee.registers) saved.push_back(unit.registers[each]);
  unit.calls.push_back(
      {&callee, unit.position, unit.local.size(), std::move(saved), unit.iterations});

  unit.add_objects(callee);
  // The arguments follow the function in the text, as the results follow a call.
  ir::Id id = launch_of(unit).kernel.functions[index];
  for (const auto& argument : arguments) assign(unit, ++id, argument);
  unit.position = callee.first_step;
}

void return_to_caller(Unit& unit) {
  const auto results = operands_of(unit);
  Activation& ended = unit.calls.back();
  for (std::size_t i = 0; i < ended.registers.size(); ++i) {
    unit.registers[ended.callee->registers[i]] = ended.registers[i];
  }
  unit.iterations = std::move(ended.iterations);
  unit.drop_objects(ended.local_bytes);
  unit.position = ended.position;
  unit.calls.pop_back();

  const auto& instructions = launch_of(unit).kernel.instructions;
  for (ir::Id id = unit.step().id + 1;
       id < instructions.size() && instructions[id].op == Op::Result; ++id) {
    assign(unit, id, results[instructions[id].immediate]);
  }
  ++unit.position;
}

}  // namespace cube::detail::cpu
