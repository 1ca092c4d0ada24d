#pragma once

#include "client/device.hpp"

namespace cube::detail {

/// A stream of its own in the GPU's primary context. Throws `Error` if there is no such GPU.
std::shared_ptr<Device> open_cuda_device(unsigned ordinal);

}  // namespace cube::detail
