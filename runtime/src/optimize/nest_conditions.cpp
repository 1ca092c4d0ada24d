#include <algorithm>
#include <ranges>
#include <utility>

#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {
namespace {

/// Each path but one gets a copy of an arm.
constexpr std::size_t max_paths = 8;
constexpr std::size_t max_copied_arm = 16;

class Nester {
 public:
  explicit Nester(ir::Builder& builder)
      : builder_(builder), kernel_(builder.kernel()), reads_(builder.next_id()) {
    for (const ir::Instruction& instruction : kernel_.instructions) count_reads(instruction);
  }

  bool run() {
    bool has_nested = false;
    const auto may_nest = [&](Id id) { return tests_joined_condition(kernel_[id]); };
    rewrite_each(builder_, may_nest, [&](Id id) {
      if (try_to_nest(id, builder_.region())) {
        has_nested = true;
      } else {
        builder_.region().push_back(id);
      }
    });
    return has_nested;
  }

 private:
  void count_reads(const ir::Instruction& instruction) {
    for (const Id read :
         std::span(instruction.operands).subspan(instruction.op == Op::Assign ? 1 : 0))
      ++reads_[read];
  }

  /// Gathers the paths through a branch, if each ends by assigning the variable.
  bool find_paths(ir::Instruction& branch, Id variable, std::vector<ir::Region*>& paths,
                  std::size_t depth) {
    return branch.op == Op::If && depth < max_paths &&
           std::ranges::all_of(
               std::array{&branch.body, &branch.otherwise},
               [&](ir::Region* arm) {
                 if (arm->empty()) return false;
                 ir::Instruction& last = kernel_[arm->back()];
                 if (last.op != Op::Assign) return find_paths(last, variable, paths, depth + 1);
                 paths.push_back(arm);
                 return last.operands[0] == variable && paths.size() <= max_paths;
               });
  }

  [[nodiscard]] bool is_light(const ir::Region& arm) const {
    return arm.size() <= max_copied_arm && std::ranges::all_of(arm, [&](Id id) {
             return kernel_[id].op == Op::Assign || kernel_[id].op == Op::Exit;
           });
  }

  [[nodiscard]] Id without_not(Id test) const {
    return kernel_[test].op == Op::Not ? kernel_[test].operands[0] : test;
  }

  /// Whether it branches on a variable that nothing else reads.
  [[nodiscard]] bool tests_joined_condition(const ir::Instruction& branch) const {
    if (branch.op != Op::If) return false;
    const Id test = branch.operands[0], variable = without_not(test);
    return kernel_[variable].op == Op::Variable && reads_[variable] == 1 && reads_[test] == 1;
  }

  bool try_to_nest(Id id, ir::Region& in_front) {
    ir::Instruction& branch = kernel_[id];
    const Id test = branch.operands[0], variable = without_not(test);
    const bool negates = variable != test;
    const auto latest_first = std::views::reverse(in_front);
    const auto before = std::ranges::find_if(
        latest_first, [&](Id other) { return other != test && kernel_[other].op != Op::Variable; });
    std::vector<ir::Region*> paths;
    if (before == latest_first.end() || !find_paths(kernel_[*before], variable, paths, 0))
      return false;

    const auto assigned = [&](const ir::Region* path) { return kernel_[path->back()].operands[1]; };
    const auto settled_arm = [&](const ir::Region* path) -> const ir::Region* {
      const ir::Instruction& value = kernel_[assigned(path)];
      if (value.op != Op::Constant) return nullptr;
      const ir::Region& arm = (value.immediate != 0) != negates ? branch.body : branch.otherwise;
      return is_light(arm) ? &arm : nullptr;
    };
    if (std::ranges::count(paths, nullptr, settled_arm) != 1) return false;
    ir::Region* open = *std::ranges::find(paths, nullptr, settled_arm);
    for (ir::Region* path : paths) {
      if (path != open) replace_end(*path, *settled_arm(path));
    }
    branch.operands[0] = assigned(open);
    if (negates) std::swap(branch.body, branch.otherwise);
    open->pop_back();
    if (const ir::Instruction& value = kernel_[branch.operands[0]]; value.op == Op::Constant) {
      open->append(value.immediate != 0 ? branch.body : branch.otherwise);
    } else {
      open->push_back(id);
    }
    // What is declared for the second branch must now come before the first.
    std::rotate(latest_first.begin(), before, before + 1);
    return true;
  }

  void replace_end(ir::Region& path, const ir::Region& arm) {
    path.pop_back();
    const ir::Builder::Nested nested(builder_, path);
    for (const Id id : arm) count_reads(kernel_[builder_.append(kernel_[id])]);
  }

  ir::Builder& builder_;
  ir::Kernel& kernel_;
  std::vector<unsigned> reads_;
};

}  // namespace

bool nest_conditions(Draft& draft) { return Nester(draft.builder).run(); }

}  // namespace cube::detail::optimize
