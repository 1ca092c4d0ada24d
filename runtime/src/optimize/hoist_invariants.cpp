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

/// What a loop may change.
class Changes {
 public:
  Changes(const ir::Kernel& kernel, const ir::Region& body) : kernel_(kernel) {
    ir::walk(kernel, body, [&](Id id) {
      const ir::Instruction& instruction = kernel[id];
      values_.insert(id);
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

  /// If so, its value is no longer among the changes.
  bool can_hoist(Id id) {
    const ir::Instruction& instruction = kernel_[id];
    const auto overlaps = [&](Id memory) {
      return may_overlap(kernel_, memory, instruction.operands[0]);
    };
    if (std::ranges::any_of(instruction.operands,
                            [&](Id operand) { return values_.contains(operand); }))
      return false;
    if (instruction.op == Op::Load &&
        (may_change_any_memory_ || std::ranges::any_of(memories_, overlaps)))
      return false;
    values_.erase(id);
    return true;
  }

 private:
  const ir::Kernel& kernel_;
  std::unordered_set<Id> values_, memories_;
  bool may_change_any_memory_ = false;
};

/// What comes before the first branch runs at least once, so nothing is done that was not before.
void hoist_from(ir::Kernel& kernel, ir::Region& body, ir::Region& in_front) {
  const auto start = std::ranges::find_if_not(body, [&](Id id) {
    return ir::is_pure(kernel[id].op) || kernel[id].op == Op::Load || kernel[id].op == Op::Check;
  });
  if (std::none_of(body.begin(), start, [&](Id id) { return kernel[id].op == Op::Load; })) return;
  Changes changes(kernel, body);
  ir::Region kept;
  for (auto at = body.begin(); at != body.end(); ++at)
    (at < start && changes.can_hoist(*at) ? in_front : kept).push_back(*at);
  body = std::move(kept);
}

}  // namespace

void hoist_invariants(ir::Builder& builder) {
  ir::Kernel& kernel = builder.kernel();
  for_each_region(kernel, [&](ir::Region& region) {
    rebuild(builder, region, [&](Id id) {
      if (kernel[id].op == Op::Loop) hoist_from(kernel, kernel[id].body, region);
      region.push_back(id);
    });
  });
}

}  // namespace cube::detail::optimize
