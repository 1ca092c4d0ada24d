#pragma once

#include <span>

#include "cuda/expressions.hpp"

namespace cube::detail::cuda {

/// Whether the op is spelt as PTX, or takes an address in shared memory.
bool is_instruction(Op op);

/// The code for such an op.
Text instruction_expression(Prelude& prelude, const ir::Kernel& kernel,
                            const ir::Instruction& instruction, std::span<const Text> operands);

}  // namespace cube::detail::cuda
