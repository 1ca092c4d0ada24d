#pragma once

#include <span>

#include "client/device.hpp"
#include "client/live_memory.hpp"
#include "cpu/program.hpp"

namespace cube::detail::cpu {

/// Runs a launch, always in the same order, and checks it on the way.
///
/// Throws `Error` at the end if a check failed, and at once for any other fault.
void interpret(const ir::Kernel& kernel, const Program& program, const DeviceProperties& device,
               const LiveMemory& memory, const Grid& cubes, std::span<const std::uint64_t> slots);

}  // namespace cube::detail::cpu
