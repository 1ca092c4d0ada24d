#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cube/gpu/barrier.hpp"
#include "cube/gpu/cluster.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/std/library.hpp"

namespace cube::tiles {

/// The barriers through which stages go round: they are filled, used, and released. A unit's copy
/// keeps its own place at each end.
class Ring {
 public:
  /// A stage is full after `filling` arrivals, and empty after `releasing`. The whole cube calls
  /// it, and a barrier follows, such as that of `Crew::run`.
  Ring([[cube::comptime]] std::uint32_t stages, std::uint32_t filling, std::uint32_t releasing)
      : full_(stages), empty_(stages), head_{stages}, tail_{stages} {
    library::drop_checks();
    if (unit_pos() < stages) {
      full_[unit_pos()].init(filling);
      empty_[unit_pos()].init(releasing);
    }
  }

  [[nodiscard]] std::uint32_t stages() const { return static_cast<std::uint32_t>(full_.len()); }

  /// Waits until the next stage to fill is empty, and gives its number. It may be called again.
  std::uint32_t reserve() {
    library::drop_checks();
    empty_[head_.stage()].wait(head_.lap() + 1);
    return head_.stage();
  }

  /// Moves on from that stage, and gives the barrier at which to arrive once it is filled.
  Barrier& fill() { return full_[head_.advance()]; }

  /// Waits until the next stage to use is full, and gives its number.
  std::uint32_t take() {
    library::drop_checks();
    full_[tail_.stage()].wait(tail_.lap());
    return tail_.advance();
  }

  /// The stage that `take` will give.
  [[nodiscard]] std::uint32_t next() const { return tail_.stage(); }

  /// The stage that was taken last.
  [[nodiscard]] std::uint32_t taken() const {
    return std::min((tail_.count - 1) % std::bit_ceil(stages()), stages() - 1);
  }

  /// The barriers at which to arrive once a stage has been filled, and once it has been used.
  Barrier& filled(std::uint32_t stage) { return full_[stage]; }
  Barrier& emptied(std::uint32_t stage) { return empty_[stage]; }

  /// These make one arrival for the whole plane, after all that its units have done.
  void publish() { arrive_as_plane(fill()); }
  void release(std::uint32_t stage) {
    // Left to be computed under the condition, an awkward index would make that a branch.
    const bool is_awkward = !std::has_single_bit(stages());
    arrive_as_plane(emptied(is_awkward ? library::opaque(stage) : stage));
  }

  /// The same in every cube of the cluster, for stages that those fill together.
  void release_in_cluster(std::uint32_t stage) {
    if (cluster_dim() == 1) return release(stage);
    library::drop_checks();
    sync_plane();
    if (unit_pos_plane() < cluster_dim()) in_cube(emptied(stage), unit_pos_plane()).arrive();
  }

 private:
  /// Counts stages and laps in one number, with the lap above the stage's bits. That saves a
  /// register at each end of each ring.
  struct Cursor {
    [[nodiscard]] std::uint32_t stage() const { return count % std::bit_ceil(stages); }
    [[nodiscard]] std::uint32_t lap() const { return count / std::bit_ceil(stages); }

    /// Gives the stage that it leaves.
    std::uint32_t advance() {
      const std::uint32_t left = stage();
      count += left + 1 == stages ? std::bit_ceil(stages) - stages + 1 : 1;
      return left;
    }

    [[cube::comptime]] std::uint32_t stages;
    std::uint32_t count = 0;
  };

  static void arrive_as_plane(Barrier& barrier) {
    library::drop_checks();
    sync_plane();
    if (unit_pos_plane() == 0) barrier.arrive();
  }

  SharedMemory<Barrier> full_, empty_;
  Cursor head_, tail_;
};

}  // namespace cube::tiles
