#pragma once

#include "client/device.hpp"

namespace cube::detail {

/// Interprets the IR with the model of a GPU such as "sm_90". It is for finding mistakes, not
/// speed.
std::shared_ptr<Device> open_cpu_device(std::string_view architecture);

}  // namespace cube::detail
