#pragma once

#include <set>
#include <vector>

#include "client/queue.hpp"

namespace cube::detail {

/// Keeps a copy of each array that a thread's work may change, so that the work can be undone.
class Journal {
 public:
  explicit Journal(Queue& queue) : queue_(queue) {}

  /// Calls `work`, and saves the arrays that it uses.
  void watch(Body work);
  /// Before work that may change the array is queued.
  void save(const BufferView& array, std::size_t lane_size);
  /// An array that the work itself allocates has no earlier value to save.
  void ignore(const Queue::Handle& allocation) { new_.insert(allocation); }

  /// Queues the copies back. It may be called any number of times.
  void restore();

 private:
  struct Saved {
    BufferView array, copy;
    std::size_t size;
  };

  Queue& queue_;
  std::vector<Saved> saved_;
  std::set<std::weak_ptr<const Allocation>, std::owner_less<>> new_;
};

}  // namespace cube::detail
