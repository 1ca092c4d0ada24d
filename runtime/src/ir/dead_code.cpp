#include <algorithm>
#include <unordered_map>

#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

bool is_needed_for_itself(Op op) {
  switch (info(op).effect) {
    case Effect::Writes:
    case Effect::Reports:
    case Effect::PlaneWide:
    case Effect::GroupWide:
    case Effect::CubeWide: return true;
    default: return op == Op::Exit || op == Op::Loop;
  }
}

class Liveness {
 public:
  explicit Liveness(const Kernel& kernel)
      : live_(kernel.instructions.size()), parent_(kernel.instructions.size(), no_parent) {
    walk(kernel, kernel.body, [&](Id id) {
      const Instruction& instruction = kernel[id];
      for (const Id child : instruction.body) parent_[child] = id;
      for (const Id child : instruction.otherwise) parent_[child] = id;
      if (instruction.op == Op::Assign) assignments_[instruction.operands[0]].push_back(id);
      if (is_needed_for_itself(instruction.op)) keep(id);
    });
    while (!pending_.empty()) {
      const Id id = pending_.back();
      pending_.pop_back();
      for (const Id operand : kernel[id].operands) keep(operand);
      if (parent_[id] != no_parent) keep(parent_[id]);
      if (kernel[id].op != Op::Variable) continue;
      for (const Id assignment : assignments_[id]) keep(assignment);
    }
  }

  void sweep(Kernel& kernel, Region& region) const {
    std::erase_if(region, [&](Id id) { return !live_[id]; });
    for (const Id id : region) {
      sweep(kernel, kernel[id].body);
      sweep(kernel, kernel[id].otherwise);
    }
  }

 private:
  static constexpr Id no_parent = ~Id{0};

  void keep(Id id) {
    if (!live_[id]) pending_.push_back(id);
    live_[id] = true;
  }

  std::vector<bool> live_;
  std::vector<Id> parent_;
  std::vector<Id> pending_;
  std::unordered_map<Id, std::vector<Id>> assignments_;
};

}  // namespace

void remove_dead_code(Kernel& kernel) { Liveness(kernel).sweep(kernel, kernel.body); }

}  // namespace cube::detail::ir
