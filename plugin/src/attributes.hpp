#pragma once

#include "clang.hpp"

namespace cube::plugin {

bool is_kernel(const FunctionDecl* function);
/// Whether it is a kernel, or is marked `[[cube::export]]`.
bool is_for_python(const FunctionDecl* function);
bool is_comptime(const Decl* declaration);

/// Whether a function that has a hand-written twin gives the same results on the host.
bool is_same_on_host(const FunctionDecl* function);

}  // namespace cube::plugin
