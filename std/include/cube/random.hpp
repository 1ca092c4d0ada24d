// Random numbers that depend on a seed alone, and not on the device or the geometry.
#pragma once

// IWYU pragma: begin_exports
#include "cube/std.hpp"
#include "cube/std/random/distributions.hpp"
#include "cube/std/random/fill.hpp"
// IWYU pragma: end_exports
