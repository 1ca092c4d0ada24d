#include <algorithm>
#include <unordered_map>
#include <utility>

#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

/// Past this depth, a flat run of exits reads better than another `else`.
constexpr unsigned max_added_depth = 6;

class Structurer {
 public:
  explicit Structurer(Kernel& kernel) : kernel_(kernel) {}

  void run() {
    for (Region* region : {&kernel_.body, &kernel_.functions}) {
      lift_exit_bodies(*region);
      restructure(*region, region == &kernel_.body ? Labels{kernel_label} : Labels{}, 0);
      dissolve_unused_blocks(*region);
    }
  }

 private:
  using Labels = std::vector<std::uint64_t>;

  /// Expansion puts what a join needs from an exit inside it; here that moves in front.
  void lift_exit_bodies(Region& region) {
    for (const Id id : region) {
      lift_exit_bodies(kernel_[id].body);
      lift_exit_bodies(kernel_[id].otherwise);
    }
    if (region.empty() || kernel_[region.back()].op != Op::Exit) return;
    const Id exit = region.back();
    region.pop_back();
    region.append(std::exchange(kernel_[exit].body, {}));
    region.push_back(exit);
  }

  [[nodiscard]] bool ends_by_exit_to(const Region& region, const Labels& labels) const {
    if (region.empty()) return false;
    const Instruction& last = kernel_[region.back()];
    if (last.op == Op::If) {
      return ends_by_exit_to(last.body, labels) && ends_by_exit_to(last.otherwise, labels);
    }
    return last.op == Op::Exit && std::ranges::count(labels, last.immediate) != 0;
  }

  /// `if (c) { ...; exit; } rest` becomes `if (c) { ...; exit; } else { rest }`.
  bool absorb_rest(Region& region, std::size_t position, Labels at_end) {
    Instruction& branch = kernel_[region[position]];
    std::erase(at_end, kernel_label);  // An early `return` reads well as it is.
    const bool body_leaves = ends_by_exit_to(branch.body, at_end);
    if (!body_leaves && !ends_by_exit_to(branch.otherwise, at_end)) return false;
    Region& staying = body_leaves ? branch.otherwise : branch.body;
    if (!staying.empty() && kernel_[staying.back()].op == Op::Exit) return false;
    staying.append(std::span(region).subspan(position + 1));
    region.truncate(position + 1);
    return true;
  }

  /// `at_end` holds the labels that running off the end of `region` leads to.
  void restructure(Region& region, const Labels& at_end, unsigned added_depth) {
    const auto is_redundant = [&](Id id) {
      return kernel_[id].op == Op::Exit && std::ranges::count(at_end, kernel_[id].immediate) != 0;
    };
    if (!region.empty() && is_redundant(region.back())) region.pop_back();

    for (std::size_t i = 0; i < region.size(); ++i) {
      Instruction& instruction = kernel_[region[i]];
      if (instruction.op == Op::Exit) ++exits_[instruction.immediate];
      if (info(instruction.op).effect != Effect::Controls) continue;
      const bool absorbed = instruction.op == Op::If && i + 1 < region.size() &&
                            added_depth < max_added_depth && absorb_rest(region, i, at_end);
      Labels inner = i + 1 == region.size() && instruction.op != Op::Loop ? at_end : Labels{};
      if (instruction.op == Op::Block) inner.push_back(instruction.immediate);
      restructure(instruction.body, inner, added_depth + (absorbed ? 1 : 0));
      restructure(instruction.otherwise, inner, added_depth + (absorbed ? 1 : 0));
    }
  }

  void dissolve_unused_blocks(Region& region) {
    Region flat;
    for (const Id id : region) {
      Instruction& instruction = kernel_[id];
      dissolve_unused_blocks(instruction.body);
      dissolve_unused_blocks(instruction.otherwise);
      if (instruction.op == Op::Block && !exits_.contains(instruction.immediate)) {
        flat.append(instruction.body);
      } else {
        flat.push_back(id);
      }
    }
    region = std::move(flat);
  }

  Kernel& kernel_;
  std::unordered_map<std::uint64_t, unsigned> exits_;
};

}  // namespace

void structure_exits(Kernel& kernel) { Structurer(kernel).run(); }

}  // namespace cube::detail::ir
