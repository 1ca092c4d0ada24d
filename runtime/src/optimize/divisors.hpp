#pragma once

#include <vector>

#include "ir/builder.hpp"
#include "ir/evaluate.hpp"

namespace cube::detail::optimize {

/// How a launch computes one more slot: `evaluate` of two earlier ones, or else just `constant`.
struct ComputedSlot {
  ir::Evaluator evaluate = nullptr;
  std::array<std::uint32_t, 2> operands = {};
  std::uint64_t constant = 0;
};

/// Turns integer division by a launch's arguments into multiplication, and gives the slots that the
/// launch must then add, from `first_slot` on.
///
/// A GPU has no instruction for it, and every unit would work out the same reciprocal. The method
/// is that of Granlund and Montgomery, "Division by invariant integers using multiplication"
/// (1994).
std::vector<ComputedSlot> multiply_by_reciprocals(ir::Builder& builder, std::uint64_t first_slot);

}  // namespace cube::detail::optimize
