#pragma once

#include <string>

#include "cuda/prelude.hpp"

namespace cube::detail::cuda {

/// Defines the function that runs a tensor-core op on this kind of memory, and gives its name.
std::string fragment_function(Prelude& prelude, const ir::Kernel& kernel,
                              const ir::Instruction& instruction);

}  // namespace cube::detail::cuda
