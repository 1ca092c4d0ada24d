// How many registers units have. Each number here is comptime.
#pragma once

#include <cstdint>

#include "cube/twin/expand_element.hpp"

namespace cube {

/// Limits the kernel's registers so that `cubes` cubes fit on one multiprocessor at once.
void launch_bounds(std::uint32_t cubes);
void __expand_launch_bounds(Scope& scope, ExpandElement cubes);

/// Leaves each unit of a group of 128 with `registers`, a multiple of 8 from 24 to 256, and gives
/// the rest back to the cube. The whole group calls it.
void shrink_registers(std::uint32_t registers);
void __expand_shrink_registers(Scope& scope, ExpandElement registers);

/// The reverse. It waits until other groups have given back enough.
void grow_registers(std::uint32_t registers);
void __expand_grow_registers(Scope& scope, ExpandElement registers);

}  // namespace cube
