// What the client needs from a device.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>

#include "cube/device_properties.hpp"
#include "ir/ir.hpp"

namespace cube::detail {

using Grid = std::array<std::uint32_t, 3>;

class Executable {
 public:
  virtual ~Executable() = default;

  /// Queues the kernel. `slots` holds what its parameters and global memories name.
  virtual void launch(const Grid& cubes, std::span<const std::uint64_t> slots) = 0;
};

/// An ordered queue of work on one processor. Every function may be called from any thread.
class Device {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  [[nodiscard]] virtual void* native_stream() const { return nullptr; }
  /// Whether it makes the checks of an unchecked launch too.
  [[nodiscard]] virtual bool always_checks() const { return false; }

  /// At a multiple of `allocation_alignment`. `size` is not zero.
  virtual std::uint64_t allocate(std::size_t size) = 0;
  /// Takes effect after the work that is queued.
  virtual void free(std::uint64_t address) noexcept = 0;
  virtual void write(std::uint64_t address, std::span<const std::byte> bytes) = 0;
  virtual void read(std::uint64_t address, std::span<std::byte> bytes) = 0;
  /// Waits for the queue. Throws `Error` for the first check that has failed since the last call.
  virtual void sync() = 0;

  virtual std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) = 0;
};

inline constexpr std::size_t allocation_alignment = 256;

/// The message for a `Check` that failed with these two numbers.
std::string describe_failure(const ir::Kernel& kernel, ir::Id check, std::uint64_t first,
                             std::uint64_t second);

/// The properties of a GPU with an architecture such as "sm_90a". Throws `Error` for other text.
DeviceProperties properties_of(std::string_view architecture);

class Allocation {
 public:
  Allocation(std::shared_ptr<Device> device, std::size_t size)
      : device_(std::move(device)), address_(size == 0 ? 0 : device_->allocate(size)) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  ~Allocation() {
    if (address_ != 0) device_->free(address_);
  }

  [[nodiscard]] const Device* device() const { return device_.get(); }
  [[nodiscard]] std::uint64_t address() const { return address_; }

 private:
  std::shared_ptr<Device> device_;
  std::uint64_t address_;
};

}  // namespace cube::detail
