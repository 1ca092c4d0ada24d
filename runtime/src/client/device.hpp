// What the client needs from a device. Every function may be called from any thread.
#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "client/call_site.hpp"
#include "client/kernel_table.hpp"
#include "client/rankings.hpp"
#include "client/target.hpp"
#include "cube/client/client.hpp"
#include "cube/client/error.hpp"
#include "expand/host_inputs.hpp"
#include "ir/ir.hpp"

namespace cube::detail {

using Grid = std::array<std::uint32_t, 3>;

/// A kernel in the form that the queues of one device run.
class Executable {
 public:
  virtual ~Executable() = default;

  [[nodiscard]] virtual Resources resources() const { return {}; }
};

class Journal;
class Lender;
struct Preparation;

/// What a thread is within, which changes what its calls do.
struct ThreadState {
  Preparation* preparation = nullptr;
  Journal* journal = nullptr;
  Lender* lender = nullptr;
  Lender* pool_of_capture = nullptr;
  CallSite call_site = {};
};

/// One processor: the memory and the kernels that its queues share.
class Device : public AddressSpace, public std::enable_shared_from_this<Device> {
 public:
  virtual ~Device() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual const DeviceProperties& properties() const = 0;
  /// What its kernels are compiled for, or would be on the device that it stands for.
  [[nodiscard]] virtual const Target& target() const = 0;
  /// -1 if it is not a GPU.
  [[nodiscard]] virtual int gpu_index() const = 0;
  /// Whether it runs kernels as they are expanded, with the checks of an unchecked launch too.
  [[nodiscard]] virtual bool always_checks() const { return false; }
  /// Whether a launch may be given pointers to memory that the device has not been told of.
  [[nodiscard]] virtual bool takes_host_pointers() const { return false; }
  [[nodiscard]] virtual MemoryUsage memory_usage() const = 0;

  virtual std::shared_ptr<Queue> new_queue() = 0;
  virtual std::shared_ptr<Queue> queue_on(void* native_stream) = 0;
  virtual std::unique_ptr<Executable> compile(std::shared_ptr<const ir::Kernel> kernel) = 0;

  /// Waits for all that any library has queued on the device, and touches no stream of theirs.
  virtual void sync_borrowed() {}
  /// A check that is known by now to have failed on such a stream, or in such a library's graph.
  virtual std::optional<std::string> take_borrowed_failure() { return std::nullopt; }

  /// Virtual, so that shared libraries with their own copies of the runtime all get the same one.
  [[nodiscard]] virtual ThreadState& thread_state() const;
  [[nodiscard]] bool is_preparing() const { return thread_state().preparation != nullptr; }

  KernelTable& kernels() { return kernels_; }
  Rankings& rankings() { return rankings_; }

 private:
  KernelTable kernels_;
  Rankings rankings_;
};

inline constexpr std::size_t allocation_alignment = 256;

/// Something that queued work uses: device memory, pinned memory or a graph. It keeps its device
/// alive. Dropping it takes effect only after the work that uses it.
class Allocation {
 public:
  Allocation(const Device& device, std::uint64_t address) : device_(&device), address_(address) {}
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;
  virtual ~Allocation() = default;

  [[nodiscard]] const Device* device() const { return device_; }
  [[nodiscard]] std::uint64_t address() const { return address_; }

  [[nodiscard]] bool is_read_only() const { return is_read_only_; }
  /// For memory that another library lends on those terms. No other thread may have it yet.
  void make_read_only() const { is_read_only_ = true; }

 private:
  const Device* device_;
  std::uint64_t address_;
  mutable bool is_read_only_ = false;
};

class ReadOnlyError : public Error {
 public:
  ReadOnlyError(const std::string& message, const BufferView& view)
      : Error(message), allocation(view.allocation.get()) {}

  /// Only to compare.
  const Allocation* allocation;
};

/// What an item must start at a multiple of: kernels move it in the widest pieces that fit.
constexpr std::size_t item_alignment(std::size_t size) {
  return std::min<std::size_t>(size & (0 - size), 16);
}

/// The message for a `Check` that failed with these two numbers.
std::string describe_failure(const ir::Kernel& kernel, ir::Id check, std::uint64_t first,
                             std::uint64_t second);

}  // namespace cube::detail
