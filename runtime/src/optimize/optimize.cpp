#include "optimize/optimize.hpp"

#include <utility>

#include "cube/error.hpp"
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
  for (const auto pass : {hoist_invariants, prove_checks, test_loops_first, merge_checks,
                          narrow_checks, restart_on_failure, defer_reports}) {
    pass(builder);
    ir::remove_dead_code(kernel);
  }
}

}  // namespace

Optimized optimized(ir::Kernel kernel, ArrayTraits arrays, std::optional<std::uint64_t> slots) {
  describe_arrays(kernel, arrays);
  ir::Builder builder(kernel);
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
