#pragma once

#include <cstddef>

namespace cube {

/// What a kernel may assume of the device that it is expanded for.
struct DeviceProperties {
  /// The compute capability, as in `sm_90`: 90.
  unsigned architecture = 0;
  unsigned multiprocessors = 0;
  unsigned max_cube_units = 0;
  /// The most that one cube may use.
  std::size_t max_shared_bytes = 0;
};

}  // namespace cube
