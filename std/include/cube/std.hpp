// Views, layouts and the everyday kernels.
#pragma once

// IWYU pragma: begin_exports
#include "cube/cube.hpp"
#include "cube/std/coords.hpp"
#include "cube/std/erased.hpp"
#include "cube/std/layout.hpp"
#include "cube/std/memory_layouts.hpp"
#include "cube/std/swizzle.hpp"
#include "cube/std/view.hpp"
// IWYU pragma: end_exports
