#pragma once

#include <span>

#include "client/device.hpp"
#include "cpu/program.hpp"

namespace cube::detail::cpu {

/// Runs a launch, one cube after another and always in the same order.
///
/// Throws `Error` at the end if a check failed, and at once if units wait for one another in vain.
void interpret(const ir::Kernel& kernel, const Program& program, const Grid& cubes,
               std::span<const std::uint64_t> slots);

}  // namespace cube::detail::cpu
