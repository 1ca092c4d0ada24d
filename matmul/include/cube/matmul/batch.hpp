// The batch level: which cube computes which blocks. A batch class has:
//
//   Global             the level below
//   Schedule           a launch argument, made on the host from (extents, blueprint)
//   cube_count(schedule, blueprint, device)
//   execute(lhs, rhs, destination, schedule, blueprint)
#pragma once

#include <cstdint>

#include "cube/gpu/cluster.hpp"
#include "cube/matmul/global/global.hpp"
#include "cube/std/tiles/schedule.hpp"

namespace cube::matmul {

/// The work of one kernel. No split is empty.
struct Extents {
  std::uint32_t batches, m, n;
  /// In units of `Blueprint::block_k`.
  std::uint32_t steps, steps_per_split;
  std::uint32_t splits;
};

/// Numbers the blocks down a band of rows, and then one column on. So the blocks in flight make a
/// near-square, and find one another's operands in the cache.
///
/// A cluster's cubes take neighbouring blocks, and count as one here.
class BandedSchedule {
 public:
  /// Throws `Error` if there are too many blocks to number.
  BandedSchedule(const Extents& extents, const Blueprint& blueprint);

  [[nodiscard]] std::uint32_t len() const { return cells_.len(); }
  [[nodiscard]] const tiles::Schedule& cells() const { return cells_; }

  [[nodiscard]] Block at(std::uint32_t index, [[cube::comptime]] const Blueprint& blueprint) const {
    const auto [slot, cluster_row, column] = cells_.at(index);
    const auto [split, batch] = batches_.split(slot);
    const std::uint32_t own = blueprint.cluster_cubes() == 1 ? 0 : cube_pos_cluster();
    const std::uint32_t first_step = split * steps_per_split_;
    const std::uint32_t steps_left = steps_ - first_step;
    return {
        .batch = batch,
        .slot = slot,
        .row =
            (cluster_row * blueprint.cluster_m + own % blueprint.cluster_m) * blueprint.block_m(),
        .column = (column * blueprint.cluster_n + own / blueprint.cluster_m) * blueprint.block_n(),
        .first_step = first_step,
        .steps = steps_left < steps_per_split_ ? steps_left : steps_per_split_};
  }

 private:
  tiles::Schedule cells_;
  detail::Divisor batches_;
  std::uint32_t steps_, steps_per_split_;
};

/// The clusters take the schedule's blocks in turn.
template <class GlobalLevel>
class StridingBatch {
 public:
  using Global = GlobalLevel;
  using Schedule = BandedSchedule;

  static std::uint32_t cube_count(const Schedule& schedule, const Blueprint& blueprint,
                                  const DeviceProperties& device) {
    if (!Global::is_persistent) return schedule.len() * blueprint.cluster_cubes();
    return schedule.cells().cubes(device, blueprint.resident_cubes, blueprint.cluster_cubes());
  }

  static void execute(const typename Global::Operand& lhs, const typename Global::Operand& rhs,
                      const Destination& destination, const Schedule& schedule,
                      [[cube::comptime]] const Blueprint& blueprint) {
    Global::execute(lhs, rhs, destination, OwnBlocks{schedule, blueprint, destination.relay},
                    blueprint);
  }

 private:
  /// This cube's blocks, as a range that is its own iterator.
  struct OwnBlocks {
    [[nodiscard]] OwnBlocks begin() const { return *this; }
    [[nodiscard]] std::uint32_t end() const { return schedule.len(); }
    bool operator!=(std::uint32_t last) const { return relay.has(index, last); }
    void operator++() { index = relay.after(index); }

    Block operator*() const {
      if (!relay.exists()) return schedule.at(index, blueprint);
      const tiles::Leg leg = relay.at(index);
      const Block all = schedule.at(leg.block, blueprint);
      return {all.batch, all.slot, all.row, all.column, leg.first_step, leg.steps, leg};
    }

    const Schedule& schedule;
    [[cube::comptime]] Blueprint blueprint;
    const tiles::Relay& relay;
    std::uint32_t index = tiles::Relay::taker();
  };
};

}  // namespace cube::matmul
