#include "cuda/memory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cuda/cuda_queue.hpp"

namespace cube::detail::cuda {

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

MemoryPool::MemoryPool(Context context, int gpu_index) : context_(context) {
  const DriverScope scope(context_);
  const PoolProperties properties{.device = gpu_index};
  driver().MemPoolCreate(&pool_, &properties);
  // By default each sync gives all free memory back, and the next allocation takes milliseconds.
  const std::uint64_t keep_everything = ~std::uint64_t{0};
  driver().MemPoolSetAttribute(pool_, PoolAttribute::ReleaseThreshold, &keep_everything);
  driver().StreamCreate(&idle_stream_, stream_non_blocking);
}

MemoryPool::~MemoryPool() {
  const DriverScope scope(context_);
  driver().StreamSynchronize.unchecked(idle_stream_);
  driver().StreamDestroy.unchecked(idle_stream_);
  driver().MemPoolDestroy.unchecked(pool_);
}

bool MemoryPool::may_hold(std::size_t size) const {
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  const MemoryUsage own = usage();
  if (size <= own.reserved_bytes - own.used_bytes) return true;
  driver().MemGetInfo(&free_bytes, &total_bytes);
  return size <= free_bytes + own.reserved_bytes - own.used_bytes;
}

Address MemoryPool::allocate(std::size_t size, Stream stream) {
  // On its way to failing, the pool would take all that is left from other libraries and processes.
  constexpr std::size_t worth_asking = std::size_t{1} << 30;
  if (size >= worth_asking && !may_hold(size)) return 0;
  Address address = 0;
  const int status = driver().MemAllocFromPoolAsync.unchecked(&address, size, pool_, stream);
  if (status != 0 && status != out_of_memory) throw_driver_error(status, "cuMemAllocFromPoolAsync");
  return status == 0 ? address : 0;
}

Address MemoryPool::allocate_now(std::size_t size) {
  const Address address = allocate(size, idle_stream_);
  driver().StreamSynchronize(idle_stream_);
  return address;
}

Owner MemoryPool::owner_of(Address address) {
  return {std::bit_cast<const void*>(address), [pool = shared_from_this(), address](const void*) {
            const DriverScope scope(pool->context_);
            driver().MemFreeAsync.unchecked(address, pool->idle_stream_);
          }};
}

MemoryUsage MemoryPool::usage() const {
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

void MemoryPool::trim() {
  const DriverScope scope(context_);
  // Memory counts as used until the host has seen its free finish.
  driver().StreamSynchronize(idle_stream_);
  driver().MemPoolTrimTo(pool_, 0);
}

void Reclaimer::add(std::unique_ptr<CudaEvent> end_of_use, std::vector<Owner> owners) {
  const std::scoped_lock lock(mutex_);
  batches_.push_back({std::move(end_of_use), std::move(owners)});
}

void Reclaimer::release(Effort effort) {
  // An owner may run the user's code, so it is released after the lock.
  std::vector<Batch> finished;
  {
    const std::scoped_lock lock(mutex_);
    for (auto batch = batches_.begin(); batch != batches_.end();) {
      if (effort == Effort::Wait || batch->end_of_use->is_done()) {
        finished.push_back(std::move(*batch));
        batch = batches_.erase(batch);
      } else {
        batch = effort == Effort::Oldest ? batches_.end() : batch + 1;
      }
    }
  }
  // Even for those that are done: compute-sanitizer does not take a query as ordering the free.
  for (const Batch& batch : finished) batch.end_of_use->try_sync();
}

CudaAllocation::CudaAllocation(std::shared_ptr<CudaQueue> home, Address address,
                               std::unique_ptr<CudaEvent> ready)
    : Allocation(home->device(), address),
      home_(std::move(home)),
      is_pooled_(true),
      ready_(std::move(ready)) {}

CudaAllocation::CudaAllocation(std::shared_ptr<CudaQueue> home, Address address, Owner owner)
    : Allocation(home->device(), address),
      home_(std::move(home)),
      is_pooled_(false),
      owner_(std::move(owner)) {}

CudaAllocation::~CudaAllocation() {
  if (owner_.use_count() == 0) {
    if (is_pooled_) home_->free(address());
    return;
  }
  for (const auto& guest : guests_) {
    if (const auto queue = guest.lock()) queue->hold(owner_);
  }
  home_->hold(std::move(owner_));
}

Owner CudaAllocation::share() const {
  if (ready_ != nullptr) ready_->sync();
  const std::scoped_lock lock(mutex_);
  if (is_pooled_ && owner_ == nullptr) owner_ = home_->gpu().pool().owner_of(address());
  return owner_;
}

void CudaAllocation::add_guest(CudaQueue& queue) const {
  const std::scoped_lock lock(mutex_);
  const auto is_queue = [&](const auto& guest) { return guest.lock().get() == &queue; };
  if (std::ranges::any_of(guests_, is_queue)) return;
  // Until its home stream gets to the allocation, the memory may be an earlier array's.
  if (ready_ != nullptr) driver().StreamWaitEvent(queue.stream(), ready_->handle(), 0);
  if (is_pooled_ && owner_ == nullptr) owner_ = home_->gpu().pool().owner_of(address());
  std::erase_if(guests_, [](const auto& guest) { return guest.expired(); });
  guests_.push_back(queue.handle());
}

}  // namespace cube::detail::cuda
