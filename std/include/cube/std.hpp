// Views, layouts and the everyday kernels.
#pragma once

// IWYU pragma: begin_exports
#include "cube/cube.hpp"
#include "cube/std/coords.hpp"
#include "cube/std/copy.hpp"
#include "cube/std/erased.hpp"
#include "cube/std/layout.hpp"
#include "cube/std/map.hpp"
#include "cube/std/memory_layouts.hpp"
#include "cube/std/quantized.hpp"
#include "cube/std/reduce.hpp"
#include "cube/std/reshape.hpp"
#include "cube/std/softmax.hpp"
#include "cube/std/swizzle.hpp"
#include "cube/std/view.hpp"
// IWYU pragma: end_exports
