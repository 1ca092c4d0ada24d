// When a GPU's memory may be used again.
//
// An array that only one stream has used is freed in that stream's order, which costs no waiting.
// Anything else gets an `Owner`, which each stream and graph that has used it holds until done.
#pragma once

#include <deque>
#include <mutex>
#include <vector>

#include "cuda/cuda_event.hpp"
#include "cuda/heap.hpp"

namespace cube::detail::cuda {

class CudaQueue;

/// Holds owners until the work that uses them has finished.
class Reclaimer {
 public:
  void add(std::unique_ptr<CudaEvent> end_of_use, std::vector<Owner> owners);

  enum class Effort : std::uint8_t {
    /// Stops at the first that is still in use.
    Oldest,
    All,
    /// Waits for those that are still in use.
    Wait,
  };
  void release(Effort effort);

 private:
  struct Batch {
    std::unique_ptr<CudaEvent> end_of_use;
    std::vector<Owner> owners;
  };

  std::mutex mutex_;
  std::deque<Batch> batches_;
};

class CudaAllocation final : public Allocation {
 public:
  /// From the pool. Other streams wait for `ready`, unless it is null, before they use it.
  CudaAllocation(std::shared_ptr<CudaQueue> home, Address address,
                 std::unique_ptr<CudaEvent> ready);
  /// Of anything else. `owner` may be null.
  CudaAllocation(std::shared_ptr<CudaQueue> home, Address address, Owner owner);
  CudaAllocation(const CudaAllocation&) = delete;
  CudaAllocation& operator=(const CudaAllocation&) = delete;
  ~CudaAllocation() override;

  [[nodiscard]] const CudaQueue& home() const { return *home_; }

  /// Before each use by a queue that is not being captured.
  void use_on(CudaQueue& queue) const {
    if (&queue != home_.get()) add_guest(queue);
  }
  /// Before a use by a graph, which may then run on any stream, and must hold the result.
  [[nodiscard]] Owner share() const;

 private:
  void add_guest(CudaQueue& queue) const;

  std::shared_ptr<CudaQueue> home_;
  bool is_pooled_;
  std::unique_ptr<CudaEvent> ready_;
  mutable std::mutex mutex_;
  mutable Owner owner_;
  /// Weak, since a queue finishes its work before it goes.
  mutable std::vector<std::weak_ptr<CudaQueue>> guests_;
};

inline const CudaAllocation& allocation_of(const BufferView& view) {
  return static_cast<const CudaAllocation&>(*view.allocation);
}

}  // namespace cube::detail::cuda
