// What the devices that run on the host's own processor share: its memory, and queues whose work is
// done before the call that queues it returns.
#pragma once

#include <mutex>

#include "client/live_memory.hpp"
#include "client/queue.hpp"

namespace cube::detail {

class InProcessDevice : public Device {
 public:
  /// Runs a launch to its end, and throws `Error` if it fails. Only one runs at a time.
  virtual void run(const Executable& executable, const Grid& cubes,
                   std::span<const std::uint64_t> slots) = 0;

  [[nodiscard]] int gpu_index() const final { return -1; }
  [[nodiscard]] MemoryUsage memory_usage() const final;
  [[nodiscard]] bool reaches(std::uint64_t address) const final {
    return live_.holds(address, 0, false);
  }
  std::shared_ptr<Queue> new_queue() final;
  std::shared_ptr<Queue> queue_on(void* native_stream) final;

  [[nodiscard]] const LiveMemory& live_memory() const { return live_; }
  /// `counted_size` is what it adds to the figures of usage.
  Queue::Handle allocate(std::size_t size, std::size_t counted_size);
  Queue::Handle adopt(std::uint64_t address, std::size_t size, std::shared_ptr<const void> owner);

  /// Held for each piece of work, so that the queues of all threads take turns.
  std::mutex work_mutex;

 private:
  void count(std::size_t allocated, std::size_t freed);

  mutable std::mutex usage_mutex_;
  MemoryUsage usage_;
  LiveMemory live_;
};

}  // namespace cube::detail
