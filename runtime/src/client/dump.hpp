#pragma once

#include "client/target.hpp"

namespace cube::detail {

/// Writes the kernel's IR and the target's listings to `CUBE_DUMP_DIR`, if that is set.
void dump(const ir::Kernel& kernel, const Target& target);

}  // namespace cube::detail
