#include "client/in_process.hpp"

#include <fmt/format.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "cube/client/error.hpp"

namespace cube::detail {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

/// Work is done before the call that queues it returns, so memory can go as soon as it is dropped.
class InProcessAllocation final : public Allocation {
 public:
  InProcessAllocation(Device& device, LiveMemory& live, std::uint64_t address, std::size_t size,
                      std::shared_ptr<const void> owner)
      : Allocation(device, address),
        device_(device.shared_from_this()),
        live_(live),
        owner_(std::move(owner)) {
    live.add(*this, size);
  }
  InProcessAllocation(const InProcessAllocation&) = delete;
  InProcessAllocation& operator=(const InProcessAllocation&) = delete;
  ~InProcessAllocation() override { live_.remove(*this); }

 private:
  std::shared_ptr<Device> device_;
  LiveMemory& live_;
  std::shared_ptr<const void> owner_;
};

}  // namespace

MemoryUsage InProcessDevice::memory_usage() const {
  const std::scoped_lock lock(usage_mutex_);
  return usage_;
}

std::shared_ptr<Queue> InProcessDevice::queue_on(void* /*native_stream*/) {
  throw Error("the CPU device cannot run on a CUDA stream");
}

Queue::Handle InProcessDevice::allocate(std::size_t size, std::size_t counted_size) {
  // Huge pages spare a large array most of its page faults.
  const bool is_large = size >= 2 * huge_page_bytes;
  const std::align_val_t alignment{is_large ? huge_page_bytes : allocation_alignment};
  void* memory = operator new(size, alignment, std::nothrow);
  if (memory == nullptr) throw Error(fmt::format("cannot allocate {} bytes: out of memory", size));
  if (is_large) madvise(memory, size, MADV_HUGEPAGE);
  count(counted_size, 0);
  std::shared_ptr<const void> owner(memory, [this, counted_size, alignment](void* freed) {
    operator delete(freed, alignment);
    count(0, counted_size);
  });
  return adopt(std::bit_cast<std::uintptr_t>(memory), size, std::move(owner));
}

Queue::Handle InProcessDevice::adopt(std::uint64_t address, std::size_t size,
                                     std::shared_ptr<const void> owner) {
  return std::make_shared<InProcessAllocation>(*this, live_, address, size, std::move(owner));
}

void InProcessDevice::count(std::size_t allocated, std::size_t freed) {
  const std::scoped_lock lock(usage_mutex_);
  usage_.reserved_bytes = usage_.used_bytes += allocated - freed;
  usage_.peak_used_bytes = std::max(usage_.peak_used_bytes, usage_.used_bytes);
}

}  // namespace cube::detail
