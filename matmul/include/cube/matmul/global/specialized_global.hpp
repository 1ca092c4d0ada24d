#pragma once

#include <cstdint>

#include "cube/collective.hpp"
#include "cube/matmul/global/box_reader.hpp"
#include "cube/registers.hpp"

namespace cube::matmul {

/// The barriers through which one producer and some teams pass a ring of buffers round. Each role
/// has its own copy, which keeps its place from block to block.
class BufferRing {
 public:
  /// The whole cluster calls it.
  explicit BufferRing([[cube::comptime]] const Blueprint& blueprint)
      : full_(blueprint.stages), empty_(blueprint.stages) {
    cube::detail::drop_checks();
    if (unit_pos() < blueprint.stages) {
      full_[unit_pos()].init(1);
      empty_[unit_pos()].init(blueprint.teams() * cluster_dim());
    }
    if (cluster_dim() == 1) {
      sync_cube();
    } else {
      sync_cluster();
    }
  }

  [[nodiscard]] std::uint32_t buffer() const { return buffer_; }

  /// Waits until every team of the cluster has released this buffer, and gives the barrier that
  /// `bytes` of loads then complete.
  Barrier& acquire(std::uint32_t bytes) {
    empty_[buffer_].wait(lap_ + 1);
    full_[buffer_].expect_and_arrive(bytes);
    return full_[buffer_];
  }

  void wait_until_full() { full_[buffer_].wait(lap_); }

  /// A team calls it, with each unit's place in the team.
  void release(std::uint32_t buffer, std::uint32_t unit) {
    if (unit >= cluster_dim()) return;
    if (cluster_dim() == 1) {
      empty_[buffer].arrive();
    } else {
      empty_[buffer].arrive_in(unit);
    }
  }

  void advance() {
    const bool wraps = buffer_ + 1 == full_.len();
    buffer_ = wraps ? 0 : buffer_ + 1;
    lap_ ^= wraps ? 1 : 0;
  }

 private:
  SharedMemory<Barrier> full_, empty_;
  std::uint32_t buffer_ = 0;
  std::uint32_t lap_ = 0;
};

/// One unit loads through tensor maps, and the teams only multiply. Loads for the next block run
/// while the teams write this one.
template <class Stage>
class SpecializedGlobal {
  using Tile = typename Stage::Tile;

 public:
  using Stored = typename Tile::Stored;
  using Operand = BoxReader<Stored, typename Tile::Staged>;

  static constexpr bool is_persistent = true;

  /// The producer has a team's worth of units too, since registers are handed over by the team.
  static std::uint32_t units(const Blueprint& blueprint) {
    return (blueprint.teams() + 1) * Tile::units;
  }

  template <class Blocks>
  static void execute(const Operand& lhs, const Operand& rhs, const Destination& destination,
                      const Blocks& blocks, [[cube::comptime]] const Blueprint& blueprint) {
    if (unit_pos() == blueprint.teams() * Tile::units) {
      lhs.prefetch();
      rhs.prefetch();
    }
    const Stages stages{Stage::allocate(blueprint, StageIdent::Lhs, lhs.order),
                        Stage::allocate(blueprint, StageIdent::Rhs, rhs.order)};
    const BufferRing ring(blueprint);
    const bool hands_over = blueprint.teams() == 2 && blueprint.resident_cubes == 1;

    // A broadcast and an election tell the GPU that these branches do not diverge.
    const std::uint32_t plane = plane_broadcast(plane_pos());
    const std::uint32_t team = plane / team_planes;
    if (team == blueprint.teams()) {
      if (hands_over) shrink_registers(producer_registers);
      if (plane % team_planes == 0 && plane_elect()) produce(lhs, rhs, stages, ring, blocks);
    } else {
      if (hands_over) grow_registers(team_registers);
      BufferRing own = ring;
      for (const Block block : blocks) {
        Stage stage(blueprint, team);
        accumulate(stage, stages, own, block.steps);
        destination.write(stage.runs(block.row, block.column), block.slot);
      }
      destination.finish();
    }
    // No cube may end while another can still reach its barriers.
    if (cluster_dim() != 1) sync_cluster();
  }

 private:
  static constexpr std::uint32_t team_planes = Tile::units / 32;
  static constexpr std::uint32_t producer_registers = 40;
  static constexpr std::uint32_t team_registers = 232;

  struct Stages {
    typename Stage::Memory lhs, rhs;
  };

  template <class Blocks>
  static void produce(const Operand& lhs, const Operand& rhs, const Stages& stages, BufferRing ring,
                      const Blocks& blocks) {
    cube::detail::drop_checks();
    const std::uint32_t lines =
        stages.lhs.config().buffer_lines() + stages.rhs.config().buffer_lines();
    for (const Block block : blocks) {
#pragma unroll 1
      for (std::uint32_t i = 0; i < block.steps; ++i) {
        Barrier& full = ring.acquire(lines * detail::line_bytes);
        const std::uint32_t step = block.first_step + i;
        lhs.load(full, stages.lhs.with_buffer_index(ring.buffer()), block.batch, block.row, step);
        rhs.load(full, stages.rhs.with_buffer_index(ring.buffer()), block.batch, block.column,
                 step);
        ring.advance();
      }
    }
  }

  /// One step's products stay in flight while the next step's start.
  static void accumulate(Stage& stage, const Stages& stages, BufferRing& ring,
                         std::uint32_t steps) {
    cube::detail::drop_checks();
    const std::uint32_t unit = unit_pos() % Tile::units;
    std::uint32_t previous = 0;
#pragma unroll 1
    for (std::uint32_t step = 0; step < steps; ++step) {
      ring.wait_until_full();
      stage.multiply(stages.lhs.with_buffer_index(ring.buffer()),
                     stages.rhs.with_buffer_index(ring.buffer()));
      stage.wait(1);
      if (step != 0) ring.release(previous, unit);
      previous = ring.buffer();
      ring.advance();
    }
    stage.wait(0);
    ring.release(previous, unit);
  }
};

}  // namespace cube::matmul
