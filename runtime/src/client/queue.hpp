#pragma once

#include "client/call_site.hpp"
#include "client/device.hpp"
#include "client/profile.hpp"

namespace cube::detail {

/// What is behind an `Event`.
class Marker {
 public:
  virtual ~Marker() = default;

  [[nodiscard]] virtual bool is_done() const = 0;
  virtual void sync() const = 0;
  /// Both are done, and of one device.
  [[nodiscard]] virtual double seconds_since(const Marker& start) const = 0;

  /// Only to compare: a marker does not keep its device alive.
  const Device* device = nullptr;
  bool is_on_gpu = false;
  /// Then it is an edge of a graph, which never happens by itself.
  bool is_captured = false;
  /// Expires once that capture is known to have ended.
  std::weak_ptr<void> capture;
};

struct Launch {
  const Executable& executable;
  Grid cubes;
  /// What the kernel's parameters and global memories name.
  std::span<const std::uint64_t> slots;
  /// Every array among the arguments that has an allocation.
  std::span<const BufferView* const> arrays;
  CallSite call_site = {};
};

/// An ordered queue of work on one device: what the copies of a `Client` share.
///
/// The client has checked the arguments. Sizes are in bytes and are not zero. Every function may
/// be called from any thread.
class Queue {
 public:
  using Handle = std::shared_ptr<const Allocation>;

  explicit Queue(Device& device) : device_(device) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue() = default;

  [[nodiscard]] Device& device() const { return device_; }
  [[nodiscard]] virtual void* native_stream() const = 0;
  LaunchTimes& launch_times() { return launch_times_; }

  /// At a multiple of `allocation_alignment`.
  virtual Handle allocate(std::size_t size) = 0;
  virtual Handle allocate_pinned(std::size_t size) = 0;
  /// Memory that will hold what these bytes are now, for the work that is queued next.
  virtual Handle upload(std::span<const std::byte> bytes) = 0;
  virtual Handle adopt(std::uint64_t address, std::size_t size,
                       std::shared_ptr<const void> owner) = 0;
  /// As `adopt`, with no check, for memory that another library vouches for and keeps.
  virtual Handle borrow(std::uint64_t address, std::size_t size) {
    return adopt(address, size, nullptr);
  }
  /// Frees what another library's destroyed graphs held, as every allocation does first.
  virtual void release_graphs() {}
  /// Notes that work which is not Cube's will use the array on this queue.
  virtual void expose(const BufferView& view) = 0;
  virtual void trim_memory() = 0;

  virtual void launch(const Launch& launch) = 0;
  virtual void copy(const BufferView& target, const BufferView& source, std::size_t size) = 0;
  virtual void clear(const BufferView& target, std::size_t size) = 0;
  virtual std::shared_ptr<const Marker> record() = 0;
  virtual void wait(const Marker& marker) = 0;

  // These three wait for the queue, and are not called during a capture.
  virtual void write(const BufferView& target, std::span<const std::byte> bytes) = 0;
  virtual void read(const BufferView& source, std::span<std::byte> bytes) = 0;
  /// Throws `Error` for the first check that has failed since the last call.
  virtual void sync() = 0;

  [[nodiscard]] virtual bool is_capturing() const = 0;
  virtual Handle capture(Body work) = 0;
  virtual void replay(const Handle& graph) = 0;

 private:
  Device& device_;
  LaunchTimes launch_times_;
};

/// What a thread's new arrays come from, such as another library's allocator.
class Lender {
 public:
  /// Null for a queue that it does not serve.
  virtual Queue::Handle lend(Queue& queue, std::size_t size) = 0;

 protected:
  ~Lender() = default;
};

}  // namespace cube::detail
