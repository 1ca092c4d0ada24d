#pragma once

#include "client/device.hpp"

namespace cube::detail {

/// A GPU, in its primary context. Throws `Error` if there is no such GPU.
std::shared_ptr<Device> open_cuda_device(unsigned index);

unsigned cuda_device_count();

}  // namespace cube::detail
