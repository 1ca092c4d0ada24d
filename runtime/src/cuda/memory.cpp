#include "cuda/memory.hpp"

#include <algorithm>

#include "cuda/cuda_queue.hpp"

namespace cube::detail::cuda {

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
  if (is_pooled_ && owner_ == nullptr) owner_ = home_->gpu().heap().owner_of(address());
  return owner_;
}

void CudaAllocation::add_guest(CudaQueue& queue) const {
  const std::scoped_lock lock(mutex_);
  const auto is_queue = [&](const auto& guest) { return guest.lock().get() == &queue; };
  if (std::ranges::any_of(guests_, is_queue)) return;
  // Until its home stream gets to the allocation, the memory may be an earlier array's.
  if (ready_ != nullptr) driver().StreamWaitEvent(queue.stream(), ready_->handle(), 0);
  if (is_pooled_ && owner_ == nullptr) owner_ = home_->gpu().heap().owner_of(address());
  std::erase_if(guests_, [](const auto& guest) { return guest.expired(); });
  guests_.push_back(queue.handle());
}

}  // namespace cube::detail::cuda
