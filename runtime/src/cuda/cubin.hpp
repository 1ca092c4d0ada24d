// Reads a cubin, which is an ELF file, with no driver.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "client/target.hpp"

namespace cube::detail::cuda {

bool is_cubin(std::string_view image);

/// What the driver would say of its one kernel. Figures that the file lacks are zero.
Resources resources_in(std::string_view cubin);

/// The bytes of stack that each function takes for itself. The kernel is first.
std::vector<std::uint32_t> frame_sizes_in(std::string_view cubin);

}  // namespace cube::detail::cuda
