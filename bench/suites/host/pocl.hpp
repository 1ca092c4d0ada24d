// Runs OpenCL kernels on PoCL, in the caller's memory.
#pragma once

#include <variant>

#include "contests.hpp"

namespace bench::host {

using OpenClArgument = std::variant<cube::Slice<float>, int>;

/// One launch of the kernel `run`, and the wait for it.
Work bind_pocl_launch(unsigned threads, const char* source, std::size_t groups,
                      std::size_t group_size, const std::vector<OpenClArgument>& arguments);

}  // namespace bench::host
