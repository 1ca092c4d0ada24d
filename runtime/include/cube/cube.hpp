// Everything that kernels, and the programs that launch them, need.
#pragma once

#if __cplusplus < 202002L
#error "Cube needs C++20 or later: compile with -std=c++20"
#else
// IWYU pragma: begin_exports
#include "cube/client/client.hpp"
#include "cube/client/error.hpp"
#include "cube/client/for_each.hpp"
#include "cube/client/inspect.hpp"
#include "cube/client/launch.hpp"
#include "cube/data/array.hpp"
#include "cube/data/box.hpp"
#include "cube/data/line.hpp"
#include "cube/data/narrow_float.hpp"
#include "cube/data/sequence.hpp"
#include "cube/data/tensor.hpp"
#include "cube/gpu/barrier.hpp"
#include "cube/gpu/cluster.hpp"
#include "cube/gpu/cmma.hpp"
#include "cube/gpu/copy_async.hpp"
#include "cube/gpu/mma.hpp"
#include "cube/gpu/overlap.hpp"
#include "cube/gpu/ptx.hpp"
#include "cube/gpu/registers.hpp"
#include "cube/gpu/swizzle_mode.hpp"
#include "cube/gpu/tensor_map.hpp"
#include "cube/gpu/wgmma.hpp"
#include "cube/kernel/atomic.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/kernel/comptime.hpp"
#include "cube/kernel/fast.hpp"
#include "cube/kernel/plane_part.hpp"
#include "cube/kernel/recursion.hpp"
#include "cube/kernel/topology.hpp"
#include "cube/twin/expand_element.hpp"
#include "cube/twin/twin.hpp"
// IWYU pragma: end_exports
#endif
