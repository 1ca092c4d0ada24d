#pragma once

#include <vector>

#include "cube/matmul/plan.hpp"

namespace cube::matmul::detail {

/// The plans of the host family, with the fastest first.
std::vector<Plan> host_plans(const Problem& problem, const DeviceProperties& device);

}  // namespace cube::matmul::detail
