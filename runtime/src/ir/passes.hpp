#pragma once

#include "ir/ir.hpp"

namespace cube::detail::ir {

/// Drops what has no effect and feeds nothing that has one, variables and branches included.
///
/// Expansion leaves much of this: every field of a struct is loaded and joined, used or not.
void remove_dead_code(Kernel& kernel);

/// Turns exits into plain `if` and `else` where that says the same, and drops unused labels.
///
/// Every inlined `return` and every `continue` starts as an exit. NVRTC does not mind, but
/// whoever reads the CUDA does.
void structure_exits(Kernel& kernel);

/// Makes every unit wait for the stream's previous kernel, as late as leaves the results the same.
///
/// What comes before the wait, such as setting up barriers, runs while that kernel ends. A kernel
/// that has placed its own wait is left alone.
void await_previous_kernel(Kernel& kernel);
bool awaits_previous_kernel(const Kernel& kernel);

/// Renumbers the instructions in text order, and drops those, and the strings, that nothing uses.
void compact(Kernel& kernel);

/// Throws `Error` unless the kernel is compact and well formed: operands, types, labels and
/// memories.
void verify(const Kernel& kernel);

}  // namespace cube::detail::ir
