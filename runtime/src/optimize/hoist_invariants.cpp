#include <algorithm>
#include <unordered_set>

#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {
namespace {

bool may_overlap(const ir::Kernel& kernel, Id a, Id b) {
  const ir::Memory& first = kernel.memory(a);
  const ir::Memory& second = kernel.memory(b);
  if (a == b || first.space == ir::Space::Anywhere || second.space == ir::Space::Anywhere)
    return true;
  if (ir::is_shared(first.space)) return ir::is_shared(second.space);
  return first.space == ir::Space::Global && second.space == ir::Space::Global &&
         !first.is_exclusive && !second.is_exclusive;
}

/// What a loop may change, as far as the statements that it starts with can see.
class Changes {
 public:
  Changes(const ir::Kernel& kernel, const ir::Region& body) : kernel_(kernel) {
    ir::walk(kernel, body, [&](Id id) {
      const ir::Instruction& instruction = kernel[id];
      if (instruction.op == Op::Assign) {
        values_.insert(instruction.operands[0]);
      } else if (instruction.op == Op::Store) {
        memories_.insert(instruction.operands[0]);
      } else if (ir::info(instruction.op).effect == ir::Effect::Writes ||
                 ir::is_collective(instruction.op)) {
        may_change_any_memory_ = true;
      }
    });
  }

  /// Takes those statements in their order, since one that stays is a change for the next.
  bool can_hoist(Id id) {
    const ir::Instruction& instruction = kernel_[id];
    const auto changes = [&](Id operand) { return values_.contains(operand); };
    const auto overlaps = [&](Id memory) {
      return may_overlap(kernel_, memory, instruction.operands[0]);
    };
    const bool stays = std::ranges::any_of(instruction.operands, changes) ||
                       (instruction.op == Op::Load &&
                        (may_change_any_memory_ || std::ranges::any_of(memories_, overlaps)));
    if (stays) values_.insert(id);
    return !stays;
  }

 private:
  const ir::Kernel& kernel_;
  std::unordered_set<Id> values_, memories_;
  bool may_change_any_memory_ = false;
};

/// What comes before the first branch runs at least once, so nothing is done that was not before.
void hoist_from(ir::Kernel& kernel, ir::Region& body, ir::Region& in_front) {
  const Id* start = std::ranges::find_if_not(body, [&](Id id) {
    return ir::is_pure(kernel[id].op) || kernel[id].op == Op::Load || kernel[id].op == Op::Check;
  });
  if (std::none_of(std::cbegin(body), start, [&](Id id) { return kernel[id].op == Op::Load; }))
    return;
  Changes changes(kernel, body);
  ir::Region kept;
  for (const Id* at = body.begin(); at != body.end(); ++at)
    (at < start && changes.can_hoist(*at) ? in_front : kept).push_back(*at);
  body = std::move(kept);
}

}  // namespace

bool hoist_invariants(Draft& draft) {
  bool has_hoisted = false;
  const auto is_loop = [&](Id id) { return draft.kernel[id].op == Op::Loop; };
  rewrite_each(draft.builder, is_loop, [&](Id loop) {
    ir::Region& in_front = draft.builder.region();
    const std::size_t length = in_front.size();
    hoist_from(draft.kernel, draft.kernel[loop].body, in_front);
    has_hoisted |= in_front.size() != length;
    in_front.push_back(loop);
  });
  return has_hoisted;
}

}  // namespace cube::detail::optimize
