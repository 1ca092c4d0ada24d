#include "optimize/optimize.hpp"

#include <algorithm>
#include <utility>

#include "cube/client/error.hpp"
#include "ir/passes.hpp"
#include "optimize/passes.hpp"

namespace cube::detail::optimize {
namespace {

void lighten_checks(ir::Builder& builder) {
  ir::Kernel& kernel = builder.kernel();
  std::uint64_t rank = 0;
  for (ir::Instruction& instruction : kernel.instructions) {
    if (instruction.op == Op::Check) instruction.immediate = rank++;
  }
  if (rank == 0) return;
  const bool has_loops =
      std::ranges::count(kernel.instructions, Op::Loop, &ir::Instruction::op) != 0;
  if (has_loops) hoist_invariants(builder);
  prove_checks(builder);
  ir::remove_dead_code(kernel);
  std::optional<Survey> survey;
  const auto run = [&](auto pass) {
    // Until a pass adds code, none is dead and the survey holds.
    const ir::Id next = builder.next_id();
    pass(builder, survey ? *survey : survey.emplace(kernel));
    if (builder.next_id() == next) return;
    ir::remove_dead_code(kernel);
    survey.reset();
  };
  if (has_loops) run(test_loops_first);
  run(merge_checks);
  run(narrow_checks);
  if (has_loops) run(restart_on_failure);
  if (has_loops) run(defer_reports);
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
  ir::Builder builder(kernel);
  take_high_products(builder);
  nest_conditions(builder);
  ir::remove_dead_code(kernel);
  merge_duplicates(kernel);
  lighten_checks(builder);
  std::vector<ComputedSlot> computed;
  if (slots) computed = multiply_by_reciprocals(builder, *slots);
  ir::remove_dead_code(kernel);
  ir::compact(kernel);
  try {
    ir::verify(kernel);
  } catch (const Error& error) {
    throw InternalError(error.what());
  }
  return {std::move(kernel), std::move(computed)};
}

}  // namespace cube::detail::optimize
