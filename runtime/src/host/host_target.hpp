#pragma once

#include "client/target.hpp"
#include "host/emit.hpp"

namespace cube::detail::host {

class HostTarget final : public Target {
 public:
  /// For such an instruction set, or with none for the processor at hand.
  explicit HostTarget(std::string_view set);

  [[nodiscard]] std::string name() const override;
  [[nodiscard]] const DeviceProperties& properties() const override { return properties_; }
  [[nodiscard]] Resources precompile(const ir::Kernel& kernel,
                                     const ir::Kernel& spare) const override;
  void list(const ir::Kernel& kernel, Listing listing) const override;

  [[nodiscard]] const Processor& processor() const { return processor_; }

  struct Object {
    std::string bytes;
    bool from_disk;
  };
  /// From the disk cache, or else compiled and kept there.
  [[nodiscard]] Object find_object(const Source& source) const;

 private:
  Processor processor_;
  DeviceProperties properties_;
};

}  // namespace cube::detail::host
