#pragma once

#include "client/device.hpp"

namespace cube::detail {

/// A GPU, in its primary context. Throws `Error` if there is no such GPU.
std::shared_ptr<Device> open_cuda_device(unsigned index);

unsigned cuda_device_count();

/// Throws `Error` unless it names an architecture, as "sm_90a" does.
std::shared_ptr<const Target> find_cuda_target(std::string_view name);

}  // namespace cube::detail
