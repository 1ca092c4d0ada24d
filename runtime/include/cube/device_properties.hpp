#pragma once

#include <cstddef>
#include <cstdint>

namespace cube {

/// What only some devices have. The other built-ins work on all of them.
enum class Feature : std::uint8_t {
  /// `mma::execute` on `e4m3` and `e5m2`.
  Fp8Mma,
  /// `TensorMap`, and barriers that expect bytes.
  TensorMaps,
  StoreMatrices,
  Clusters,
  Wgmma,
  /// `grow_registers` and `shrink_registers`.
  RegisterHandover,
  InlinePtx,
};

/// What a kernel may assume of the device that it is expanded for.
struct DeviceProperties {
  /// The compute capability, as in `sm_90`: 90.
  unsigned architecture = 0;
  unsigned multiprocessors = 0;
  unsigned max_cube_units = 0;
  /// The most that one cube may use.
  std::size_t max_shared_bytes = 0;
  /// Whether it is the CPU, standing in for such a GPU.
  bool is_cpu = false;

  [[nodiscard]] constexpr bool has(Feature feature) const {
    switch (feature) {
      case Feature::Fp8Mma: return architecture >= 89;
      case Feature::TensorMaps:
      case Feature::StoreMatrices:
      case Feature::Clusters: return architecture >= 90;
      case Feature::Wgmma:
      case Feature::RegisterHandover: return architecture == 90;
      case Feature::InlinePtx: return !is_cpu;
    }
    return false;
  }
};

}  // namespace cube
