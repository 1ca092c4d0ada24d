#pragma once

#include "client/device.hpp"

namespace cube::detail {

/// Interprets the IR with the model of an sm_90 GPU. It is for finding mistakes, not for speed.
std::shared_ptr<Device> open_cpu_device();

}  // namespace cube::detail
