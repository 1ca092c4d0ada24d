#include "client/temporaries.hpp"

namespace cube {
namespace detail {
namespace {

struct Lease {
  void operator()(const Allocation* /*same*/) { memory.reset(); }

  Queue::Handle memory;
};

}  // namespace

Queue::Handle TemporaryPool::lend(Queue& queue, std::size_t size) {
  if (&queue != &captured_) return nullptr;
  auto block = std::ranges::find_if(
      blocks_, [&](const Block& one) { return one.size >= size && one.lease.expired(); });
  if (block == blocks_.end()) {
    block = blocks_.insert(std::ranges::upper_bound(blocks_, size, {}, &Block::size),
                           {queue.allocate(size), size, {}});
  }
  Queue::Handle lease(block->memory.get(), Lease{block->memory});
  block->lease = lease;
  return lease;
}

Queue::Handle without_lease(const Queue::Handle& handle) {
  const Lease* lease = std::get_deleter<Lease>(handle);
  return lease == nullptr ? handle : lease->memory;
}

}  // namespace detail

Temporaries::Temporaries(const Client& client)
    : thread_(client.__cube_queue().device().thread_state()), before_(thread_.lender) {
  if (thread_.pool_of_capture != nullptr) thread_.lender = thread_.pool_of_capture;
}

Temporaries::~Temporaries() { thread_.lender = before_; }

}  // namespace cube
