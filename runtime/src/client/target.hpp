#pragma once

#include <string>
#include <string_view>

#include "cube/client/device_properties.hpp"
#include "cube/twin/twin.hpp"
#include "ir/ir.hpp"

namespace cube::detail {

/// What a compiled kernel takes, and where it came from.
struct Resources {
  unsigned registers = 0;
  /// For each unit: arrays that are indexed by device values, and spilled registers.
  std::size_t local_bytes = 0;
  bool from_disk = false;
};

/// A kind of device, which kernels can be compiled for when no such device is at hand.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;

  /// Puts the kernel's code in the disk cache, where such a device will look for it. `spare` is
  /// its variant for any arrays, which serves the other launches of a machine with no compiler.
  [[nodiscard]] virtual Resources precompile(const ir::Kernel& kernel,
                                             const ir::Kernel& spare) const = 0;

  /// Gives each form of the kernel that people read, with the extension for its file.
  using Listing = FunctionRef<void(std::string_view extension, std::string_view text)>;
  virtual void list(const ir::Kernel& kernel, Listing listing) const = 0;
};

}  // namespace cube::detail
