// Which of a problem's plans to follow.
#pragma once

#include <functional>

#include "cube/matmul.hpp"

namespace cube::matmul::detail {

/// The one that the model ranks first.
Plan best_plan(const Problem& problem, const Request& request, const DeviceProperties& device);

/// Follows the one that is fastest, by timing the likeliest if no problem like this has been.
void follow_fastest(const Client& client, const Problem& problem, const Request& request,
                    const std::function<void(const Plan&)>& follow);

}  // namespace cube::matmul::detail
