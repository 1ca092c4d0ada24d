#include "cuda/placement.hpp"

#include <optional>
#include <utility>

#include "ir/forms.hpp"
#include "scoped_value.hpp"

namespace cube::detail::cuda {
namespace {

class Placer {
 public:
  Placer(const ir::Kernel& kernel, Placement& placement)
      : kernel_(kernel), placement_(placement), values_(kernel.instructions.size()) {}

  void run() {
    visit(kernel_.body, 0, 0);
    visit(kernel_.functions, 0, 0);
    for (ir::Id id = 0; id < values_.size(); ++id) {
      const ir::Instruction& instruction = kernel_[id];
      const Value& value = values_[id];
      const bool is_expression = (ir::is_pure(instruction.op) && instruction.op != Op::Snapshot) ||
                                 instruction.op == Op::Load;
      placement_.can_inline[id] =
          is_expression && instruction.text == 0 && value.uses == 1 && !value.is_used_later;
      placement_.is_used[id] = value.uses != 0;
      if (is_free_cast(instruction) && !placement_.is_hoisted[id]) placement_.can_inline[id] = true;
      if (placement_.is_hoisted[id]) placement_.declared_before[value.anchor].push_back(id);
    }
  }

 private:
  struct Area {
    std::size_t parent;
    ir::Id owner;
    bool is_open = true;
  };
  struct Value {
    std::size_t home = 0;
    std::size_t epoch = 0;
    ir::Id anchor = 0;
    unsigned uses = 0;
    bool is_used_later = false;
  };

  /// An integer cast of something with a name that never changes reads best where it is used.
  [[nodiscard]] bool is_free_cast(const ir::Instruction& cast) const {
    if (cast.op != Op::Cast || cast.text != 0 || !ir::is_integer(cast.type.scalar)) return false;
    const ir::Id id = cast.operands[0];
    return ir::is_integer(kernel_[id].type.scalar) && kernel_[id].op != Op::Variable &&
           !placement_.can_inline[id] && !placement_.is_hoisted[id];
  }

  void use(ir::Id id) {
    Value& value = values_[id];
    ++value.uses;
    if (ir::info(kernel_[id].op).effect == ir::Effect::Leaf) return;
    value.is_used_later |= value.epoch != epoch_;
    for (; !areas_[value.home].is_open; value.home = areas_[value.home].parent) {
      placement_.is_hoisted[id] = true;
      value.anchor = areas_[value.home].owner;
    }
  }

  /// NVRTC merges the loads of a struct's fields only if nothing that it cannot see into parts
  /// them.
  void keep_together(std::optional<ir::Id> load, ir::Id next) {
    if (load && kernel_[*load].operands[0] == kernel_[next].operands[0])
      values_[*load].is_used_later = values_[next].is_used_later = true;
  }

  void visit(const ir::Region& region, std::size_t parent, ir::Id owner) {
    const std::size_t area = areas_.size();
    areas_.push_back({parent, owner});
    std::optional<ir::Id> last_load;
    for (const ir::Id id : region) {
      const ir::Instruction& instruction = kernel_[id];
      const ir::OpInfo& op = ir::info(instruction.op);
      // A tensor map is built from its operands on the host.
      for (const ir::Id operand : instruction.operands) {
        if (instruction.op != Op::TensorMap) use(operand);
        // Nesting would gather interleaved sums into chains, and ptxas schedules those worse.
        if (instruction.op == Op::Fma && kernel_[operand].op == Op::Fma) {
          values_[operand].is_used_later = true;
        }
      }
      if (op.signature.starts_with("mi") && !ir::counts_bytes(instruction.op)) {
        placement_.item_types.try_emplace(instruction.operands[0],
                                          accessed_type(kernel_, instruction));
        const ir::Id memory = instruction.operands[0];
        const ir::Id first_index =
            first_indices_.try_emplace(memory, instruction.operands[1]).first->second;
        if (loops_ != 0 || first_index != instruction.operands[1])
          placement_.has_many_items.insert(memory);
      }
      values_[id] = {.home = area, .epoch = epoch_};
      if (instruction.op == Op::Load) keep_together(std::exchange(last_load, id), id);
      const bool changes_nothing = ir::is_pure(instruction.op) || op.effect == ir::Effect::Reads ||
                                   op.effect == ir::Effect::Reports ||
                                   op.effect == ir::Effect::Declares;
      if (changes_nothing) continue;
      const ScopedValue within(loops_, loops_ + (instruction.op == Op::Loop ? 1 : 0));
      for (const ir::Region* inner : {&instruction.body, &instruction.otherwise}) {
        ++epoch_;
        if (!inner->empty()) visit(*inner, area, id);
      }
      ++epoch_;
    }
    areas_[area].is_open = false;
  }

  const ir::Kernel& kernel_;
  Placement& placement_;
  std::vector<Value> values_;
  std::vector<Area> areas_;
  std::size_t epoch_ = 0;
  unsigned loops_ = 0;
  std::unordered_map<ir::Id, ir::Id> first_indices_;
};

}  // namespace

Placement::Placement(const ir::Kernel& kernel)
    : is_used(kernel.instructions.size()),
      can_inline(kernel.instructions.size()),
      is_hoisted(kernel.instructions.size()) {
  Placer(kernel, *this).run();
}

ir::Type accessed_type(const ir::Kernel& kernel, const ir::Instruction& access) {
  if (access.op == Op::FragmentLoad || access.op == Op::FragmentStore) {
    return {ir::unpack<FragmentForm>(access).element};
  }
  return access.type == ir::no_type ? kernel[access.operands[3]].type : access.type;
}

}  // namespace cube::detail::cuda
