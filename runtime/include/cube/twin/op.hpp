#pragma once

#include <cstdint>

namespace cube {

/// The operations of the IR. Their numbers are not stable; their names are.
enum class Op : std::uint8_t {
#define CUBE_OP(name, signature, effect, flags) name,
#include "cube/detail/ops.def"
};

}  // namespace cube
