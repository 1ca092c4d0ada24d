#pragma once

#include <cstdint>

#include "cube/gpu/cluster.hpp"

namespace cube {
namespace detail {

bool barrier_op(Op op, std::uint64_t* state, std::uint32_t number = 0);
Value __expand_barrier_op(Scope& scope, Value op, Value state, Value number);

}  // namespace detail

/// A barrier at which arriving and waiting are separate, and which copies can complete: PTX's
/// `mbarrier`. It is an item of shared memory, as in `SharedMemory<Barrier> full(stages)`.
///
/// It goes through phases 0, 1, 2 and so on. A phase ends when all its arrivals, and all the bytes
/// that it expects, have come. Whoever waits for it then sees what was done before each of those.
class Barrier {
 public:
  /// Starts phase 0. One unit calls it, and a `sync_cube` or `sync_cluster` follows.
  void init(std::uint32_t arrivals) { detail::barrier_op(Op::BarrierInit, &state_, arrivals); }

  void arrive() { detail::barrier_op(Op::BarrierArrive, &state_); }

  /// Arrives at the same barrier of the cluster's cube `cube`.
  void arrive_in(std::uint32_t cube) { in_cube(*this, cube).arrive(); }

  /// Makes this phase wait for `bytes` more from tensor maps.
  void expect(std::uint32_t bytes) { detail::barrier_op(Op::BarrierExpect, &state_, bytes); }

  void expect_and_arrive(std::uint32_t bytes) {
    detail::barrier_op(Op::BarrierExpectAndArrive, &state_, bytes);
  }

  /// Arrives once every `copy_async` that this unit has made so far is done.
  void arrive_after_copies() { detail::barrier_op(Op::BarrierArriveAfterCopies, &state_); }

  /// Waits until `phase` has ended. Only its lowest bit counts, so it must be the current phase or
  /// the one before; on a new barrier, `wait(1)` returns at once.
  void wait(std::uint32_t phase) { detail::barrier_op(Op::BarrierWait, &state_, phase % 2); }

  /// Whether `wait` would return at once. If so, it counts as that wait.
  [[nodiscard]] bool has_ended(std::uint32_t phase) {
    return detail::barrier_op(Op::BarrierTest, &state_, phase % 2);
  }

 private:
  std::uint64_t state_;
};

}  // namespace cube
