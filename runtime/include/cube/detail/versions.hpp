// The versions of CUDA's parts, such as 13000 for 13.0. Each throws `Error` if its part is missing.
#pragma once

#include <cstdint>
#include <string>

namespace cube::detail::cuda {

std::uint32_t driver_version();
std::uint32_t nvrtc_version();

/// Such as "13.0".
std::string version_name(std::uint32_t version);

}  // namespace cube::detail::cuda
