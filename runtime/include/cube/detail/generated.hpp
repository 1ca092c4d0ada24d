// All that generated twins use. Without this header the plugin leaves a file alone.
#pragma once

// IWYU pragma: begin_exports
#include "cube/detail/libc.hpp"
#include "cube/detail/lowering.hpp"
#include "cube/detail/thunks.hpp"
// These use clang's built-ins, and a file that only holds arrays may be GCC's.
#ifdef __clang__
// A twin keeps infinities and NaNs, even under -ffinite-math-only.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wnan-infinity-disabled"
#include "cube/detail/complex.hpp"
#include "cube/detail/int128.hpp"
#include "cube/detail/long_double.hpp"
#include "cube/detail/quad_math.hpp"
#pragma clang diagnostic pop
#endif
// IWYU pragma: end_exports

/// The plugin declares its aliases for the user's types and functions here.
namespace cube::detail::host {}
