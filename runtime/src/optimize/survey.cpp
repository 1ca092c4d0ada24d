#include "optimize/survey.hpp"

#include <algorithm>
#include <ranges>

namespace cube::detail::optimize {

Survey::Survey(const ir::Kernel& kernel) : kernel_(kernel), notes_(kernel.instructions.size()) {
  in_order_.reserve(notes_.size());
  number(kernel.body, false);
  number(kernel.functions, false);
  for (const Id id : in_order_) {
    if (kernel[id].op == Op::Loop) find_carried(id);
  }
  for (const Id id : in_order_) date(id);
  find_contexts(kernel.body, 0);
  find_contexts(kernel.functions, 0);
  for (const Id id : in_order_ | std::views::reverse) mark_computed_with(id);
}

/// A copy that seldom runs changes variables just as its original does, so that does not count.
void Survey::number(const ir::Region& region, bool is_copy) {
  for (const Id id : region) {
    const ir::Instruction& instruction = kernel_[id];
    in_order_.push_back(id);
    const auto here = notes_[id].position = static_cast<Position>(in_order_.size());
    const bool assigns = instruction.op == Op::Assign;
    if (assigns && !is_copy) assignments_[instruction.operands[0]].push_back(id);
    for (const Id operand : instruction.operands) notes_[operand].last_use = here;
    for (const Id read : instruction.operands | std::views::drop(assigns ? 1 : 0)) {
      if (!is_copy) notes_[read].first_use = std::min(notes_[read].first_use, here);
    }
    if (!instruction.body.empty()) number(instruction.body, is_copy || ir::is_seldom(instruction));
    if (!instruction.otherwise.empty()) number(instruction.otherwise, is_copy);
    notes_[id].end = static_cast<Position>(in_order_.size());
  }
}

void Survey::find_carried(Id loop) {
  for (const Id id : kernel_[loop].body | std::views::reverse) {
    if (kernel_[id].op != Op::Assign) break;
    const Id variable = kernel_[id].operands[0];
    const auto assigned = assignments_.find(variable);
    if (assigned == assignments_.end()) continue;
    const ir::Ids& all = assigned->second;
    if (all.size() == 2 && all[1] == id && position(all[0]) < position(loop) &&
        position(loop) < notes_[variable].first_use) {
      carried_[variable] = {loop, kernel_[all[0]].operands[1], kernel_[id].operands[1]};
    }
  }
}

void Survey::date(Id id) {
  const ir::Instruction& instruction = kernel_[id];
  Notes& notes = notes_[id];
  notes.birth = notes.position;
  if (ir::is_pure(instruction.op) && instruction.op != Op::Snapshot) {
    Position latest = 0;
    for (const Id operand : instruction.operands) latest = std::max(latest, birth(operand));
    notes.is_transparent = latest != never;
    if (notes.is_transparent) notes.birth = latest;
  }
  if (instruction.op != Op::Variable) return;
  if (const Carried* variable = carried(id)) {
    notes.birth = position(variable->loop);
  } else if (const auto assigned = assignments_.find(id); assigned != assignments_.end()) {
    // A variable that joins paths is read only after all of them.
    const Position last = position(assigned->second.back());
    notes.birth = last < notes.first_use ? last : never;
  }
}

std::optional<Survey::Context> Survey::find_contexts(const ir::Region& region, Context context) {
  bool is_left = false;
  for (const Id id : region) {
    const ir::Instruction& instruction = kernel_[id];
    notes_[id].context = context;
    is_left |= instruction.op == Op::Exit;
    if (instruction.op == Op::Select || instruction.op == Op::If)
      mark_compared(instruction.operands[0]);
    if (instruction.op != Op::If) {
      if (!instruction.body.empty()) find_contexts(instruction.body, context);
      continue;
    }
    const Id test = instruction.operands[0];
    const auto first = find_contexts(instruction.body, assume(test, true, context));
    const auto second = find_contexts(instruction.otherwise, assume(test, false, context));
    if (!first || !second) context = first.value_or(second.value_or(context));
    is_left |= !first && !second;
  }
  return is_left ? std::nullopt : std::optional(context);
}

Survey::Context Survey::assume(Id condition, bool holds, Context outer) {
  for_each_part(condition, holds, [&](Id part, bool part_holds) {
    conditions_.push_back({part, part_holds, outer});
    outer = static_cast<Context>(conditions_.size() - 1);
  });
  return outer;
}

void Survey::mark_compared(Id condition) {
  for (const bool holds : {false, true}) {
    for_each_part(condition, holds, [&](Id part, bool /*holds*/) {
      const Op op = kernel_[part].op;
      for (const Id operand : kernel_[part].operands) {
        notes_[operand].is_compared |=
            op == Op::Less || (carried(operand) != nullptr && (op == Op::Equal || op == Op::Cast));
      }
    });
  }
}

void Survey::mark_computed_with(Id user) {
  const Op op = kernel_[user].op;
  const bool computes = op == Op::Cast ? notes_[user].is_computed_with || is_compared(user)
                                       : op != Op::Less && op != Op::Check;
  for (const Id operand : kernel_[user].operands) notes_[operand].is_computed_with |= computes;
}

bool Survey::is_lone_limit(Id id) const {
  if (kernel_[id].op == Op::Cast) id = kernel_[id].operands[0];
  return kernel_[id].op == Op::Parameter && !notes_[id].is_computed_with && !is_compared(id);
}

const Survey::Carried* Survey::carried(Id variable) const {
  const auto found = carried_.find(variable);
  return found == carried_.end() ? nullptr : &found->second;
}

std::vector<Id> Survey::carried_by(Id loop) const {
  std::vector<Id> variables;
  for (const Id id : kernel_[loop].body | std::views::reverse) {
    if (kernel_[id].op != Op::Assign) break;
    if (carried(kernel_[id].operands[0]) != nullptr) variables.push_back(kernel_[id].operands[0]);
  }
  return variables;
}

}  // namespace cube::detail::optimize
