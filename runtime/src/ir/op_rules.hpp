#pragma once

#include "ir/ir.hpp"

namespace cube::detail::ir {

/// Whether an instruction that fits its signature also keeps the rules that a signature cannot say:
/// its immediate, the spaces of its memories, and the types that devices have instructions for.
bool keeps_rules_of_op(const Kernel& kernel, const Instruction& instruction);

}  // namespace cube::detail::ir
