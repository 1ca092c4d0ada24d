// How the client finds a device by its name. ../devices.cpp has the list.
#pragma once

#include "client/device.hpp"

namespace cube::detail {

// These three throw `Error` if there is no such thing.

/// `origin` says where the name came from, for the error.
std::shared_ptr<Device> open_device(std::string_view name, std::string_view origin = "");
std::shared_ptr<Device> open_first_gpu();
/// Such as "sm_90a".
std::shared_ptr<const Target> find_target(std::string_view name);

unsigned count_gpus();

}  // namespace cube::detail
