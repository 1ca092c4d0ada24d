#pragma once

#include <span>

#include "client/device.hpp"
#include "client/live_memory.hpp"
#include "cpu/program.hpp"

namespace cube::detail::cpu {

/// Runs a launch, and checks it on the way. One seed always gives the same order, and with 0 that
/// is the order of the cubes.
///
/// Throws `Error` at the end if a check failed, and at once for any other fault.
void interpret(const ir::Kernel& kernel, const Program& program, const DeviceProperties& device,
               const LiveMemory& memory, const Grid& cubes, std::span<const std::uint64_t> slots,
               std::uint32_t seed = 0);

}  // namespace cube::detail::cpu
