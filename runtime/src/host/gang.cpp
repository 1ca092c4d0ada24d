#include "host/gang.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "host/worker.hpp"

namespace cube::detail::host {

void Gang::start(const ir::Region& body, const Term& mask) {
  set_active(mask);
  for (const ir::Id id : ir::leaves_in(kernel, body)) values_[id] = leaf(id);
}

Term Gang::active() { return lanes == 0 ? constant({"i1"}, 1) : code.get(active_); }

Kind Gang::kind_of(ir::Id id) const {
  return {element_of(kernel[id].type.scalar), divergence[id].varies ? lanes : 0};
}

const std::vector<Slot>& Gang::slots_for(ir::Id id) {
  std::vector<Slot>& slots = slots_[id];
  const Kind kind{kind_of(id).element, divergence[id].is_latched ? lanes : kind_of(id).lanes};
  while (slots.size() < kernel[id].type.lanes) slots.push_back(code.slot(kind));
  return slots;
}

Terms Gang::line(ir::Id user, std::size_t operand) {
  const ir::Id id = kernel[user].operands[operand];
  if (kernel[id].op != Op::Variable && user < divergence[id].region_end) return values_.at(id);
  Terms numbers;
  for (const Slot& slot : slots_for(id)) numbers.push_back(code.get(slot));
  return numbers;
}

void Gang::keep(ir::Id id, const Terms& numbers, bool is_partial) {
  for (std::size_t i = 0; const Slot& slot : slots_for(id)) {
    const Term& number = numbers[i++];
    code.set(slot, is_partial ? code.select(active(), number, code.get(slot)) : number);
  }
}

void Gang::define(ir::Id id, Terms numbers) {
  for (Term& number : numbers) number = code.spread(number, kind_of(id).lanes);
  if (divergence.escapes(id)) keep(id, numbers, divergence[id].is_latched);
  values_[id] = std::move(numbers);
}

/// Otherwise each iteration of a loop would wait for the last one's value, to blend it in. Lanes
/// that have left keep theirs.
void Gang::declare(ir::Id variable) {
  if (divergence.escapes(variable)) return;
  for (const Slot& slot : slots_for(variable)) code.set(slot, constant(slot.kind, 0));
}

void Gang::assign(ir::Id assignment) {
  pass_progression(assignment);
  keep(kernel[assignment].operands[0], line(assignment, 1), divergence[assignment].is_partial);
}

void Gang::compute(ir::Id id) {
  std::optional<Term> shortcut = compare_progressions(id);
  if (!shortcut) shortcut = divide_progression(id);
  define(id, shortcut ? Terms{*shortcut} : compute_line(id));
  follow_progression(id);
}

Terms Gang::compute_line(ir::Id id) {
  const ir::Instruction& instruction = kernel[id];
  if (instruction.op == Op::Address)
    return {code.convert("ptrtoint", own_start_of(instruction.operands[0]), "i64")};
  std::vector<Terms> operands;
  for (std::size_t i = 0; i < instruction.operands.size(); ++i) operands.push_back(line(id, i));
  const auto across = [&](std::size_t lane) {
    Terms numbers;
    for (const Terms& operand : operands) numbers.push_back(operand[lane % operand.size()]);
    return numbers;
  };
  switch (instruction.op) {
    case Op::Snapshot: return operands[0];
    case Op::Extract: return {operands[0][instruction.immediate]};
    case Op::Pack: return across(0);
    // Atomics work on any memory here.
    case Op::IsPrivate: return {constant({"i1"}, 0)};
    default: break;
  }
  const bool calls = !library_function(instruction.op).empty();
  Arithmetic arithmetic(code, layout.processor, calls ? active() : Term{});
  const Scalar from = kernel[instruction.operands[0]].type.scalar;
  Terms results;
  for (std::size_t lane = 0; lane < instruction.type.lanes; ++lane)
    results.push_back(
        arithmetic.compute(instruction.op, instruction.type.scalar, from, across(lane)));
  return results;
}

void Gang::suspend(bool is_final) {
  const Term how = code.call({"i8"}, "llvm.coro.suspend",
                             {{"none", {"token"}}, constant({"i1"}, is_final ? 1 : 0)});
  const Label next = code.label();
  code.finish(
      fmt::format("switch {}, label %{} [i8 0, label %{}]", how.typed(), end_of_turn, next));
  code.place(next);
}

void Gang::give_way() {
  if (!layout.takes_turns()) return;
  code.store(constant({"i8"}, 1), in_worker(offsetof(Worker, is_busy)));
  suspend();
}

void Gang::poll(const Slot& rounds) {
  give_way();
  const Term count = code.apply("add", code.get(rounds), 1);
  code.set(rounds, count);
  const auto tell_launch = [&] {
    const Term function = code.load({"ptr"}, in_worker(offsetof(Worker, keeps_waiting)));
    const Term launch = code.load({"ptr"}, in_worker(offsetof(Worker, launch)));
    code.statement(fmt::format("call void {}({})", function.text, launch.typed()));
  };
  // Each round gives all the gangs a turn.
  const std::uint64_t period = std::max(1024 / std::bit_ceil(layout.gangs()), 4U);
  code.when(code.compare("eq", code.apply("urem", count, period), 0), tell_launch, Odds::Seldom);
}

void Gang::meet() {
  if (!layout.takes_turns()) return;
  const Label again = code.label();
  code.place(again);
  suspend();
  const Term was_busy = code.load({"i8"}, in_worker(offsetof(Worker, was_busy)));
  code.jump_if(code.compare("ne", was_busy, 0), again, Odds::Seldom);
}

}  // namespace cube::detail::host
