#pragma once

#include <cstdint>

#include "cube/twin/expand_element.hpp"

namespace cube {

/// Lets the kernel's recursive calls nest `depth` deep, which is comptime and at most 65,536.
///
/// Without it they can nest 64 deep on every device, and up to 1,024 where their frames are small.
void recursion_limit(std::uint32_t depth);
void __expand_recursion_limit(Scope& scope, ExpandElement depth);

}  // namespace cube
