#include "optimize/optimize.hpp"

#include <algorithm>
#include <utility>

#include "cube/client/error.hpp"
#include "ir/passes.hpp"
#include "optimize/passes.hpp"

namespace cube::detail::optimize {
namespace {

void lighten_checks(Draft& draft) {
  std::uint64_t rank = 0;
  bool has_loops = false;
  for (ir::Instruction& instruction : draft.kernel.instructions) {
    if (instruction.op == Op::Check) instruction.immediate = rank++;
    has_loops |= instruction.op == Op::Loop;
  }
  if (rank == 0) return;
  if (has_loops) draft.run(hoist_invariants);
  draft.run(prove_checks);
  if (has_loops) draft.run(test_loops_first);
  draft.run(merge_checks);
  draft.run(narrow_checks);
  if (has_loops) draft.run(restart_on_failure);
  if (has_loops) draft.run(defer_reports);
}

}  // namespace

bool is_tuned_by_hand(const ir::Kernel& kernel) {
  const auto is_special = [](Op op) { return ir::has_flag(op, ir::OpInfo::Inline); };
  return std::ranges::any_of(kernel.instructions, is_special, &ir::Instruction::op) &&
         std::ranges::count(kernel.instructions, Op::Check, &ir::Instruction::op) == 0;
}

Optimized optimized(ir::Kernel kernel, ArrayTraits arrays, std::optional<std::uint64_t> slots) {
  if (is_tuned_by_hand(kernel)) return {std::move(kernel), {}};
  describe_arrays(kernel, arrays);
  Draft draft(kernel);
  draft.run(take_high_products);
  draft.run(nest_conditions);
  draft.run(merge_duplicates);
  lighten_checks(draft);
  std::vector<ComputedSlot> computed;
  if (slots) computed = multiply_by_reciprocals(draft.builder, *slots);
  if (!computed.empty()) ir::remove_dead_code(kernel);
  ir::compact(kernel);
  try {
    ir::verify(kernel);
  } catch (const Error& error) {
    throw InternalError(error.what());
  }
  return {std::move(kernel), std::move(computed)};
}

}  // namespace cube::detail::optimize
