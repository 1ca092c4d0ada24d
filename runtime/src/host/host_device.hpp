// The device that compiles kernels to the processor's own vector code, and runs them on every core.
#pragma once

#include "client/device.hpp"

namespace cube::detail {

// `set` is such as "avx2", or empty for the processor at hand. Both throw `Error` with no LLVM.

std::shared_ptr<Device> open_host_device(std::string_view set);
std::shared_ptr<const Target> find_host_target(std::string_view set);

}  // namespace cube::detail
