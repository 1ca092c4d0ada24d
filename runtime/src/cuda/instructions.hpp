#pragma once

#include <span>

#include "cuda/expressions.hpp"

namespace cube::detail::cuda {

/// The code for an op whose accesses count bytes, or whose spelling is PTX. Not for `TensorMap`.
Text instruction_expression(Prelude& prelude, const ir::Kernel& kernel,
                            const ir::Instruction& instruction, std::span<const Text> operands);

inline bool is_spelt_as_ptx(Op op) { return ir::info(op).spelling.find('.') != std::string::npos; }

}  // namespace cube::detail::cuda
