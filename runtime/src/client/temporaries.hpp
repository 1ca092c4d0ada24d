// The memory that the temporaries of one graph share.
#pragma once

#include <vector>

#include "client/queue.hpp"

namespace cube::detail {

class TemporaryPool final : public Lender {
 public:
  explicit TemporaryPool(const Queue& captured) : captured_(captured) {}

  /// Leases the smallest block that is free and large enough, or else a new one.
  Queue::Handle lend(Queue& queue, std::size_t size) override;

 private:
  struct Block {
    Queue::Handle memory;
    std::size_t size;
    std::weak_ptr<const Allocation> lease;
  };

  const Queue& captured_;
  std::vector<Block> blocks_;
};

/// What a graph holds to keep the memory alive. Were it to hold a lease, that would never end.
Queue::Handle without_lease(const Queue::Handle& handle);

}  // namespace cube::detail
