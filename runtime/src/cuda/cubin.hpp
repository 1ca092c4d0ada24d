// Reads a cubin, which is an ELF file, with no driver.
#pragma once

#include <string_view>

#include "client/target.hpp"

namespace cube::detail::cuda {

bool is_cubin(std::string_view image);

/// What the driver would say of its one kernel. Figures that the file lacks are zero.
Resources resources_in(std::string_view cubin);

}  // namespace cube::detail::cuda
