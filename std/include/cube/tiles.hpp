// The parts of kernels that multiply tiles, on every device. See docs/tiles.md.
#pragma once

// IWYU pragma: begin_exports
#include "cube/cube.hpp"
#include "cube/std/library.hpp"
#include "cube/std/tiles/accumulator.hpp"
#include "cube/std/tiles/crew.hpp"
#include "cube/std/tiles/online_softmax.hpp"
#include "cube/std/tiles/pipeline.hpp"
#include "cube/std/tiles/relay.hpp"
#include "cube/std/tiles/schedule.hpp"
#include "cube/std/tiles/writer.hpp"
// IWYU pragma: end_exports
