#pragma once

#include "client/target.hpp"
#include "cuda/image.hpp"

namespace cube::detail::cuda {

/// An architecture of NVIDIA's.
class CudaTarget final : public Target {
 public:
  explicit CudaTarget(const DeviceProperties& properties) : properties_(properties) {}
  /// With the properties of the GPU that stands for it. Throws `Error` for an unknown name.
  explicit CudaTarget(std::string_view name);

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] Resources precompile(const ir::Kernel& kernel,
                                     const ir::Kernel& spare) const override;
  void list(const ir::Kernel& kernel, Listing listing) const override;

 private:
  DeviceProperties properties_;
};

/// What the installed NVRTC is too old to compile. None if there is no NVRTC.
Features features_beyond_nvrtc();

/// Throws `UnsupportedError` if the kernel uses one of those.
void require_within_nvrtc(const ir::Kernel& kernel);

}  // namespace cube::detail::cuda
