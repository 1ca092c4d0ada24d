#pragma once

#include <cstdint>

#include "cube/barrier.hpp"
#include "cube/std/library.hpp"

namespace cube::tiles {

/// The barriers through which stages go round: they are filled, used, and released. A unit's copy
/// keeps its own place at each end.
class Ring {
 public:
  /// A stage is full after `filling` arrivals, and empty after `releasing`. The whole cube calls
  /// it, and a barrier follows, such as that of `Crew::run`.
  Ring([[cube::comptime]] std::uint32_t stages, std::uint32_t filling, std::uint32_t releasing)
      : full_(stages), empty_(stages) {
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
    empty_[head_.stage].wait(head_.lap + 1);
    return head_.stage;
  }

  /// Moves on from that stage, and gives the barrier at which to arrive once it is filled.
  Barrier& fill() {
    library::drop_checks();
    return full_[head_.advance(stages())];
  }

  /// Waits until the next stage to use is full, and gives its number.
  std::uint32_t take() {
    library::drop_checks();
    full_[tail_.stage].wait(tail_.lap);
    return tail_.advance(stages());
  }

  /// The stage that was taken last.
  [[nodiscard]] std::uint32_t taken() const {
    return tail_.stage == 0 ? stages() - 1 : tail_.stage - 1;
  }

  /// The barrier at which to arrive once a stage has been used.
  Barrier& emptied(std::uint32_t stage) {
    library::drop_checks();
    return empty_[stage];
  }

 private:
  struct Cursor {
    /// Gives the stage that it leaves.
    std::uint32_t advance(std::uint32_t stages) {
      const std::uint32_t left = stage;
      const bool wraps = left + 1 == stages;
      if (stages != 1) stage = wraps ? 0 : left + 1;
      lap ^= wraps ? 1 : 0;
      return left;
    }

    std::uint32_t stage = 0, lap = 0;
  };

  SharedMemory<Barrier> full_, empty_;
  Cursor head_, tail_;
};

/// One arrival for the whole plane, after all that its units have done.
inline void arrive_as_plane(Barrier& barrier) {
  sync_plane();
  if (unit_pos_plane() == 0) barrier.arrive();
}

}  // namespace cube::tiles
