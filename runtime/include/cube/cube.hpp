// Everything that kernels, and the programs that launch them, need.
#pragma once

#if __cplusplus < 202002L
#error "Cube needs C++20 or later: compile with -std=c++20"
#else
// IWYU pragma: begin_exports
#include "cube/array.hpp"
#include "cube/box.hpp"
#include "cube/client.hpp"
#include "cube/cmma.hpp"
#include "cube/collective.hpp"
#include "cube/comptime.hpp"
#include "cube/error.hpp"
#include "cube/expand_element.hpp"
#include "cube/half.hpp"
#include "cube/inspect.hpp"
#include "cube/launch.hpp"
#include "cube/line.hpp"
#include "cube/sequence.hpp"
#include "cube/tensor.hpp"
#include "cube/topology.hpp"
#include "cube/twin.hpp"
// IWYU pragma: end_exports
#endif
