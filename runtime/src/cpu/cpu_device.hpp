#pragma once

#include "client/device.hpp"

namespace cube::detail {

/// Interprets the IR, standing for a device of that kind. It is for finding mistakes, not speed.
std::shared_ptr<Device> open_cpu_device(std::shared_ptr<const Target> target);

}  // namespace cube::detail
