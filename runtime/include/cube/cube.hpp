// Everything that kernels, and the programs that launch them, need.
#pragma once

#if __cplusplus < 202002L
#error "Cube needs C++20 or later: compile with -std=c++20"
#else
// IWYU pragma: begin_exports
#include "cube/array.hpp"
#include "cube/atomic.hpp"
#include "cube/barrier.hpp"
#include "cube/box.hpp"
#include "cube/client.hpp"
#include "cube/cluster.hpp"
#include "cube/cmma.hpp"
#include "cube/collective.hpp"
#include "cube/comptime.hpp"
#include "cube/copy_async.hpp"
#include "cube/error.hpp"
#include "cube/expand_element.hpp"
#include "cube/fast.hpp"
#include "cube/for_each.hpp"
#include "cube/inspect.hpp"
#include "cube/launch.hpp"
#include "cube/line.hpp"
#include "cube/mma.hpp"
#include "cube/narrow_float.hpp"
#include "cube/overlap.hpp"
#include "cube/plane_part.hpp"
#include "cube/ptx.hpp"
#include "cube/recursion.hpp"
#include "cube/registers.hpp"
#include "cube/sequence.hpp"
#include "cube/swizzle_mode.hpp"
#include "cube/tensor.hpp"
#include "cube/tensor_map.hpp"
#include "cube/topology.hpp"
#include "cube/twin.hpp"
#include "cube/wgmma.hpp"
// IWYU pragma: end_exports
#endif
