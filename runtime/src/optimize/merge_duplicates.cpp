#include <algorithm>
#include <numeric>
#include <ranges>

#include "optimize/passes.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {
namespace {

/// A branch that only assigns more than this stays a branch.
constexpr std::size_t max_selected_variables = 4;
constexpr std::size_t max_declaration_distance = 64;

class Deduplicator {
 public:
  Deduplicator(ir::Kernel& kernel, const Survey& survey)
      : kernel_(kernel), survey_(survey), originals_(kernel.instructions.size()) {
    std::iota(originals_.begin(), originals_.end(), 0);
  }

  bool run() {
    merge_in(kernel_.body);
    merge_in(kernel_.functions);
    return has_changed_;
  }

 private:
  /// The last number is the immediate of a pure op, the text of a check, or the epoch of a load.
  using Key = ir::ValueTable::Key;

  void merge_in(ir::Region& region) {
    const std::size_t outer = available_.size();
    ir::Region kept;
    for (const Id id : region) {
      ir::Instruction& instruction = kernel_[id];
      for (Id& operand : instruction.operands) operand = originals_[operand];
      if (only_chooses(instruction, kept)) {
        make_selects(instruction, kept);
        continue;
      }
      if (instruction.op == Op::Loop)
        ir::walk(kernel_, instruction.body, [&](Id inner) { note_effect(inner); });
      note_effect(id);
      if (!instruction.body.empty()) merge_in(instruction.body);
      if (!instruction.otherwise.empty()) merge_in(instruction.otherwise);
      if (!can_merge(id) || is_new(id)) kept.push_back(id);
    }
    has_changed_ |= kept.size() != region.size();
    region = std::move(kept);
    available_.truncate(outer);
  }

  void note_effect(Id id) {
    const Op op = kernel_[id].op;
    if (ir::info(op).effect == ir::Effect::Writes || ir::is_collective(op)) ++epoch_;
  }

  [[nodiscard]] bool can_merge(Id id) const {
    const ir::Instruction& instruction = kernel_[id];
    if (instruction.op != Op::Load && instruction.op != Op::Check)
      return survey_.is_transparent(id);
    return std::ranges::all_of(instruction.operands,
                               [&](Id operand) { return survey_.is_steady(operand); });
  }

  [[nodiscard]] Key key_of(const ir::Instruction& made, ir::Ids operands) const {
    const std::uint64_t rest = made.op == Op::Load    ? epoch_
                               : made.op == Op::Check ? made.text
                                                      : made.immediate;
    // The builder has narrowed what it could of these.
    if (made.op == Op::Less || made.op == Op::Load) {
      for (Id& operand : operands) operand = without_zero_extension(operand);
    }
    return {made.op, made.type, std::move(operands), rest};
  }

  [[nodiscard]] Id without_zero_extension(Id id) const {
    const ir::Instruction& cast = kernel_[id];
    const bool extends = cast.op == Op::Cast && survey_.is_transparent(id) &&
                         cast.type.scalar == Scalar::U64 &&
                         kernel_[cast.operands[0]].type.scalar == Scalar::U32;
    return extends ? cast.operands[0] : id;
  }

  bool is_new(Id id) {
    ir::Instruction& instruction = kernel_[id];
    originals_[id] = available_.find_or_add(key_of(instruction, instruction.operands), id);
    if (originals_[id] != id) return false;
    const auto arms = arms_of(instruction);
    if (!arms) return true;
    if (instruction.op == Op::Check) return false;
    has_changed_ = true;
    instruction.op = Op::Select;
    instruction.operands = {arms->begin(), arms->end()};
    instruction.immediate = 0;
    return true;
  }

  /// Of an op on a choice: the condition, and what the op has already given for each arm.
  [[nodiscard]] std::optional<std::array<Id, 3>> arms_of(const ir::Instruction& made) const {
    const auto choice = std::ranges::find_if(made.operands, [&](Id operand) {
      return kernel_[operand].op == Op::Select && !ir::is_float(kernel_[operand].type.scalar);
    });
    if (choice == made.operands.end() || made.op == Op::Select) return std::nullopt;
    std::array<Id, 3> arms{kernel_[*choice].operands[0]};
    if (!survey_.is_steady(arms[0])) return std::nullopt;
    for (const std::size_t arm : {1, 2}) {
      ir::Ids operands = made.operands;
      for (Id& operand : operands) {
        const ir::Instruction& value = kernel_[operand];
        if (value.op == Op::Select && value.operands[0] == arms[0]) operand = value.operands[arm];
      }
      const auto found = available_.find(key_of(made, std::move(operands)));
      if (!found) return std::nullopt;
      arms[arm] = *found;
    }
    return arms;
  }

  /// Whether it is a branch whose arms do nothing but give values to variables declared just
  /// before.
  [[nodiscard]] bool only_chooses(const ir::Instruction& branch, const ir::Region& in_front) const {
    if (branch.op != Op::If || branch.body.size() > max_selected_variables) return false;
    const auto recent =
        std::span(in_front).last(std::min(in_front.size(), max_declaration_distance));
    return std::ranges::equal(branch.body, branch.otherwise, [&](Id first, Id second) {
      if (kernel_[first].op != Op::Assign || kernel_[second].op != Op::Assign) return false;
      const Id variable = kernel_[first].operands[0];
      return variable == kernel_[second].operands[0] && survey_.assignments(variable) == 2 &&
             survey_.is_steady(variable) && std::ranges::count(recent, variable) != 0;
    });
  }

  void make_selects(const ir::Instruction& branch, ir::Region& in_front) {
    const auto assigned = [&](Id assignment) {
      return originals_[kernel_[assignment].operands[1]];
    };
    for (std::size_t i = 0; i < branch.body.size(); ++i) {
      const Id id = kernel_[branch.body[i]].operands[0];
      const auto latest_first = std::views::reverse(in_front);
      const auto declared = std::ranges::find(latest_first, id);
      std::rotate(latest_first.begin(), declared, declared + 1);
      kernel_[id].op = Op::Select;
      kernel_[id].operands = {branch.operands[0], assigned(branch.body[i]),
                              assigned(branch.otherwise[i])};
    }
  }

  ir::Kernel& kernel_;
  const Survey& survey_;
  std::vector<Id> originals_;
  ir::ValueTable available_;
  /// Counts what may have changed memory.
  std::uint64_t epoch_ = 0;
  bool has_changed_ = false;
};

}  // namespace

bool merge_duplicates(Draft& draft) { return Deduplicator(draft.kernel, draft.survey()).run(); }

}  // namespace cube::detail::optimize
