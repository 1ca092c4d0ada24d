#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "cube/detail/architectures.hpp"

namespace cube {

/// What a kernel may assume of the device that it is expanded for. Ask it for features and limits,
/// and leave the architecture's number to messages.
struct DeviceProperties {
  /// The compute capability, as in `sm_90`: 90. The host device has 0.
  unsigned architecture = 0;
  /// Those of the host device are its threads.
  unsigned multiprocessors = 0;
  unsigned max_cube_units = 0;
  /// The most that one cube may use.
  std::size_t max_shared_bytes = 0;
  /// Whether it is the CPU: as the host device, or standing in for such a GPU.
  bool is_cpu = false;

  unsigned plane_units = 32;
  unsigned max_cube_dim_z = 64;
  std::array<std::size_t, 3> max_cube_count{0x7fff'ffff, 65'535, 65'535};
  /// The most that one multiprocessor holds at once.
  unsigned max_resident_units = detail::architecture_row(architecture).resident_units;
  unsigned max_resident_cubes = detail::architecture_row(architecture).resident_cubes;
  DeviceRates rates = detail::architecture_row(architecture).rates;

  /// What its architecture has and it cannot use, such as for want of a newer compiler.
  detail::Features __cube_withheld = 0;

  /// The size and number of the host device's vector registers. Other devices have 0.
  unsigned vector_bytes = 0, vector_registers = 0;

  [[nodiscard]] constexpr bool is_host() const { return vector_bytes != 0; }

  [[nodiscard]] constexpr bool has(Feature feature) const {
    const detail::Features lacking = __cube_withheld | (is_cpu ? detail::needs_a_gpu : 0);
    return (detail::architecture_row(architecture).features & ~lacking &
            detail::features(feature)) != 0;
  }

  bool operator==(const DeviceProperties&) const = default;
};

}  // namespace cube
