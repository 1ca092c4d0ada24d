#include "cuda/heap.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <unordered_map>

namespace cube::detail::cuda {
namespace {

/// Whether an allocation found room. Any other failure throws.
bool found_room(int status, const char* function) {
  if (status != 0 && status != out_of_memory) throw_driver_error(status, function);
  return status == 0;
}

Address allocate_plainly(std::size_t size) {
  Address address = 0;
  return found_room(driver().MemAlloc.unchecked(&address, size), "cuMemAlloc") ? address : 0;
}

class Pool final : public Heap {
 public:
  Pool(Context context, int gpu_index) : Heap(context) {
    const DriverScope scope(context_);
    const PoolProperties properties{.device = gpu_index};
    driver().MemPoolCreate(&pool_, &properties);
    // By default each sync gives all free memory back, and the next allocation takes milliseconds.
    const std::uint64_t keep_everything = ~std::uint64_t{0};
    driver().MemPoolSetAttribute(pool_, PoolAttribute::ReleaseThreshold, &keep_everything);
    driver().StreamCreate(&idle_stream_, stream_non_blocking);
  }

  ~Pool() override {
    const DriverScope scope(context_);
    driver().StreamSynchronize.unchecked(idle_stream_);
    driver().StreamDestroy.unchecked(idle_stream_);
    driver().MemPoolDestroy.unchecked(pool_);
  }

  [[nodiscard]] bool is_stream_ordered() const override { return true; }

  Address allocate(std::size_t size, Stream stream) override {
    // On its way to failing, a pool takes all that is left from other libraries and processes.
    constexpr std::size_t worth_asking = std::size_t{1} << 30;
    if (size >= worth_asking && !may_hold(size)) return 0;
    Address address = 0;
    const int status = driver().MemAllocFromPoolAsync.unchecked(
        &address, size, pool_, stream == nullptr ? idle_stream_ : stream);
    if (!found_room(status, "cuMemAllocFromPoolAsync")) return 0;
    if (stream == nullptr) driver().StreamSynchronize(idle_stream_);
    return address;
  }

  [[nodiscard]] MemoryUsage usage() const override {
    const DriverScope scope(context_);
    const auto attribute = [&](PoolAttribute which) {
      std::uint64_t bytes = 0;
      driver().MemPoolGetAttribute(pool_, which, &bytes);
      return bytes;
    };
    return {.used_bytes = attribute(PoolAttribute::Used),
            .peak_used_bytes = attribute(PoolAttribute::PeakUsed),
            .reserved_bytes = attribute(PoolAttribute::Reserved)};
  }

  void trim() override {
    const DriverScope scope(context_);
    // Memory counts as used until the host has seen its free finish.
    driver().StreamSynchronize(idle_stream_);
    driver().MemPoolTrimTo(pool_, 0);
  }

 private:
  void free(Address address) noexcept override {
    driver().MemFreeAsync.unchecked(address, idle_stream_);
  }

  [[nodiscard]] bool may_hold(std::size_t size) const {
    const MemoryUsage own = usage();
    const std::size_t spare = own.reserved_bytes - own.used_bytes;
    if (size <= spare) return true;
    std::size_t free_bytes = 0;
    std::size_t total_bytes = 0;
    driver().MemGetInfo(&free_bytes, &total_bytes);
    if (size - spare <= free_bytes) return true;
    // Where the GPU shares the host's memory, that figure leaves out the page cache, which would
    // give way. A plain allocation finds out, and takes nothing if it fails.
    const Address trial = allocate_plainly(size - spare);
    if (trial != 0) driver().MemFree(trial);
    return trial != 0;
  }

  PoolHandle pool_ = nullptr;
  /// For allocating and freeing outside the order of any queue. It never has anything to wait for.
  Stream idle_stream_ = nullptr;
};

class PlainHeap final : public Heap {
 public:
  using Heap::Heap;

  [[nodiscard]] bool is_stream_ordered() const override { return false; }

  Address allocate(std::size_t size, Stream /*stream*/) override {
    const Address address = allocate_plainly(size);
    if (address == 0) return 0;
    const std::scoped_lock lock(mutex_);
    sizes_[address] = size;
    usage_.reserved_bytes = usage_.used_bytes += size;
    usage_.peak_used_bytes = std::max(usage_.peak_used_bytes, usage_.used_bytes);
    return address;
  }

  [[nodiscard]] MemoryUsage usage() const override {
    const std::scoped_lock lock(mutex_);
    return usage_;
  }

  void trim() override {}

 private:
  void free(Address address) noexcept override {
    {
      const std::scoped_lock lock(mutex_);
      usage_.reserved_bytes = usage_.used_bytes -= sizes_.extract(address).mapped();
    }
    driver().MemFree.unchecked(address);
  }

  mutable std::mutex mutex_;
  std::unordered_map<Address, std::size_t> sizes_;
  MemoryUsage usage_;
};

}  // namespace

std::shared_ptr<void> pinned_memory(Context context, std::size_t size) {
  const DriverScope scope(context);
  void* memory = nullptr;
  try {
    driver().MemHostAlloc(&memory, size, host_memory_portable_and_mapped);
  } catch (const Error& error) {
    throw Error(fmt::format("cannot allocate {} bytes of pinned memory: {}", size, error.what()));
  }
  return {memory, [context](void* pinned) {
            const DriverScope freeing(context);
            driver().MemFreeHost.unchecked(pinned);
          }};
}

Owner Heap::owner_of(Address address) {
  return {std::bit_cast<const void*>(address), [heap = shared_from_this(), address](const void*) {
            const DriverScope scope(heap->context_);
            heap->free(address);
          }};
}

std::shared_ptr<Heap> make_pool(Context context, int gpu_index) {
  return std::make_shared<Pool>(context, gpu_index);
}

std::shared_ptr<Heap> make_plain_heap(Context context) {
  return std::make_shared<PlainHeap>(context);
}

}  // namespace cube::detail::cuda
