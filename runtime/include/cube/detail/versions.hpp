// The versions of CUDA's parts, such as 13000 for 13.0. Each throws `Error` if its part is missing.
#pragma once

#include <cstdint>

namespace cube::detail::cuda {

std::uint32_t driver_version();
std::uint32_t nvrtc_version();

}  // namespace cube::detail::cuda
