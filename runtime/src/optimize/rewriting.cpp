#include "optimize/rewriting.hpp"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace cube::detail::optimize {
namespace {

constexpr std::size_t max_conjunct_depth = 4;
constexpr std::size_t max_conjuncts = 1U << max_conjunct_depth;

void visit_regions(ir::Kernel& kernel, ir::Region& region, FunctionRef<void(ir::Region&)> visit) {
  for (const Id id : region) {
    ir::Instruction& owner = kernel[id];
    if (!owner.body.empty() && !ir::is_seldom(owner)) visit_regions(kernel, owner.body, visit);
    if (!owner.otherwise.empty()) visit_regions(kernel, owner.otherwise, visit);
  }
  visit(region);
}

class Dropper {
 public:
  Dropper(ir::Builder& builder, FunctionRef<bool(Id, Id)> is_sure)
      : kernel_(builder.kernel()), true_(builder.constant(Scalar::Bool, 1)), is_sure_(is_sure) {}

  void drop_in(ir::Region& region) {
    ir::Ids learnt;
    ir::Region kept;
    for (const Id id : region) {
      ir::Instruction& instruction = kernel_[id];
      if (const auto position = guard_position(kernel_, instruction)) {
        for (const Id part : conjuncts(kernel_, instruction.operands[*position])) {
          if (!sure_.contains(part) && is_sure_(part, id))
            learnt.push_back(*sure_.insert(part).first);
        }
        instruction.operands[*position] = without_sure(instruction.operands[*position], 0);
      } else if (instruction.op == Op::If || instruction.op == Op::Select) {
        instruction.operands[0] = without_sure(instruction.operands[0], 0);
      }
      drop_in(instruction.body);
      drop_in(instruction.otherwise);
      if (const ir::Region* arm = sure_arm(instruction)) {
        kept.append(*arm);
      } else if (instruction.op != Op::Check || instruction.operands[0] != true_) {
        kept.push_back(id);
      }
    }
    region = std::move(kept);
    for (const Id part : learnt) sure_.erase(part);
  }

 private:
  /// Unless that ends in an exit, which nothing may follow.
  [[nodiscard]] const ir::Region* sure_arm(const ir::Instruction& branch) const {
    if (branch.op != Op::If) return nullptr;
    const ir::Instruction& test = kernel_[branch.operands[0]];
    const bool is_false = test.op == Op::Not && sure_.contains(test.operands[0]);
    if (!is_false && branch.operands[0] != true_) return nullptr;
    const ir::Region& arm = is_false ? branch.otherwise : branch.body;
    return arm.empty() || kernel_[arm.back()].op != Op::Exit ? &arm : nullptr;
  }

  Id without_sure(Id condition, std::size_t depth) {
    if (sure_.contains(condition)) return true_;
    if (kernel_[condition].op != Op::And || depth == max_conjunct_depth) return condition;
    const Id a = without_sure(kernel_[condition].operands[0], depth + 1);
    const Id b = without_sure(kernel_[condition].operands[1], depth + 1);
    if (a == true_) return b;
    return b == true_ ? a : condition;
  }

  ir::Kernel& kernel_;
  Id true_;
  FunctionRef<bool(Id, Id)> is_sure_;
  std::unordered_set<Id> sure_;
};

}  // namespace

void for_each_region(ir::Kernel& kernel, FunctionRef<void(ir::Region&)> visit) {
  visit_regions(kernel, kernel.body, visit);
  for (const Id function : kernel.functions) visit_regions(kernel, kernel[function].body, visit);
}

void rebuild(ir::Builder& builder, ir::Region& region, FunctionRef<void(Id)> append) {
  const ir::Region before = std::exchange(region, {});
  const ir::Builder::Nested nested(builder, region);
  for (const Id id : before) append(id);
}

std::optional<std::size_t> guard_position(const ir::Kernel& kernel, const ir::Instruction& site) {
  if (site.op != Op::Check && !ir::info(site.op).signature.starts_with("mib")) return std::nullopt;
  const std::size_t position = site.op == Op::Check ? 0 : 2;
  const ir::Instruction& guard = kernel[site.operands[position]];
  return guard.op == Op::Constant && guard.immediate != 0 ? std::nullopt : std::optional(position);
}

ir::Ids conjuncts(const ir::Kernel& kernel, Id condition) {
  ir::Ids parts{condition};
  for (std::size_t i = 0; i < parts.size() && parts.size() < max_conjuncts;) {
    const ir::Instruction& part = kernel[parts[i]];
    if (part.op == Op::And) {
      parts[i] = part.operands[0];
      parts.push_back(part.operands[1]);
    } else {
      ++i;
    }
  }
  return parts;
}

void drop_sure(ir::Builder& builder, ir::Region& region, FunctionRef<bool(Id, Id)> is_sure) {
  Dropper(builder, is_sure).drop_in(region);
}

bool indexes_local_array(const ir::Kernel& kernel, const ir::Region& region) {
  bool does = false;
  ir::walk(kernel, region, [&](Id id) {
    const ir::Instruction& access = kernel[id];
    does |= (access.op == Op::Load || access.op == Op::Store) &&
            kernel.memory(access.operands[0]).space == ir::Space::Local &&
            kernel[access.operands[1]].op != Op::Constant;
  });
  return does;
}

}  // namespace cube::detail::optimize
