// Functions of whole rows, and the norms that are written that way. See docs/rows.md.
#pragma once

// IWYU pragma: begin_exports
#include "cube/std.hpp"
#include "cube/std/rows/map_rows.hpp"
#include "cube/std/rows/norms.hpp"
// IWYU pragma: end_exports
