#pragma once

#include <cstdint>

#include "cube/gpu/overlap.hpp"
#include "cube/matmul/global/box_reader.hpp"
#include "cube/std/tiles/crew.hpp"
#include "cube/std/tiles/ring.hpp"

namespace cube::matmul {

/// A `tiles::Ring` between one producer and the teams of a cluster. Each role has its own copy,
/// which keeps its place from block to block.
class BufferRing {
 public:
  /// The whole cluster calls it.
  explicit BufferRing([[cube::comptime]] const Blueprint& blueprint)
      : BufferRing(tiles::Ring(blueprint.stages, 1, blueprint.teams() * cluster_dim())) {
    tiles::sync_all();
  }
  /// A barrier must follow.
  explicit BufferRing(const tiles::Ring& ring) : ring_(ring) {}

  [[nodiscard]] std::uint32_t buffer() const { return buffer_; }

  /// Waits until every team of the cluster has released this buffer, and gives the barrier that
  /// `bytes` of loads then complete.
  Barrier& acquire(std::uint32_t bytes) {
    ring_.emptied(buffer_).wait(lap_ + 1);
    ring_.filled(buffer_).expect_and_arrive(bytes);
    return ring_.filled(buffer_);
  }

  void wait_until_full() { ring_.filled(buffer_).wait(lap_); }

  /// A team calls it, with each unit's place in the team.
  void release(std::uint32_t buffer, std::uint32_t unit) {
    if (unit >= cluster_dim()) return;
    (cluster_dim() == 1 ? ring_.emptied(buffer) : in_cube(ring_.emptied(buffer), unit)).arrive();
  }

  void advance() {
    const bool wraps = buffer_ + 1 == ring_.stages();
    buffer_ = wraps ? 0 : buffer_ + 1;
    lap_ ^= wraps ? 1 : 0;
  }

 private:
  tiles::Ring ring_;
  /// The ring's own count would take four more instructions before each wait.
  std::uint32_t buffer_ = 0, lap_ = 0;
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

  static std::uint32_t units(const Blueprint& blueprint) { return crew_of(blueprint).units(); }

  template <class Blocks>
  static void execute(const Operand& lhs, const Operand& rhs, const Destination& destination,
                      const Blocks& blocks, [[cube::comptime]] const Blueprint& blueprint) {
    if (unit_pos() == blueprint.teams() * Tile::units) {
      lhs.prefetch();
      rhs.prefetch();
    }
    const Stages stages{Stage::allocate(blueprint, StageIdent::Lhs, lhs.order),
                        Stage::allocate(blueprint, StageIdent::Rhs, rhs.order)};
    BufferRing ring(tiles::Ring(blueprint.stages, 1, blueprint.teams() * cluster_dim()));
    const auto multiply = [&](const tiles::Group& team) {
      for (const Block block : blocks) {
        Stage stage(blueprint, team.index);
        accumulate(stage, stages, ring, block.steps, blueprint.promotes ? 0 : 1);
        destination.write(stage.runs(block.row, block.column), block);
      }
      if (!destination.is_partial) admit_next_launch();
      destination.finish();
    };
    crew_of(blueprint).run([&] { produce(lhs, rhs, stages, ring, blocks); }, multiply);
  }

 private:
  static tiles::Crew crew_of(const Blueprint& blueprint) {
    const bool hands_over = blueprint.teams() == 2 && blueprint.resident_cubes == 1;
    return {.engine = tiles::Engine::Wgmma,
            .groups = blueprint.teams(),
            .loader_registers = hands_over ? 40U : 0U,
            .group_units = Tile::units};
  }

  struct Stages {
    typename Stage::Memory lhs, rhs;
  };

  template <class Blocks>
  static void produce(const Operand& lhs, const Operand& rhs, const Stages& stages, BufferRing ring,
                      const Blocks& blocks) {
    library::drop_checks();
    const std::uint32_t lines =
        stages.lhs.config().buffer_lines() + stages.rhs.config().buffer_lines();
    for (const Block block : blocks) {
#pragma unroll 1
      for (std::uint32_t i = 0; i < block.steps; ++i) {
        const std::uint32_t buffer = ring.buffer(), step = block.first_step + i;
        Barrier& full = ring.acquire(lines * detail::line_bytes);
        lhs.load(full, stages.lhs.with_buffer_index(buffer), block.batch, block.row, step);
        rhs.load(full, stages.rhs.with_buffer_index(buffer), block.batch, block.column, step);
        ring.advance();
      }
    }
  }

  /// With `pending` of 1, one step's products stay in flight while the next step's start.
  static void accumulate(Stage& stage, const Stages& stages, BufferRing& ring, std::uint32_t steps,
                         [[cube::comptime]] std::uint32_t pending) {
    library::drop_checks();
    const std::uint32_t unit = unit_pos() % Tile::units;
    std::uint32_t previous = 0;
#pragma unroll 1
    for (std::uint32_t step = 0; step < steps; ++step) {
      ring.wait_until_full();
      stage.multiply(stages.lhs.with_buffer_index(ring.buffer()),
                     stages.rhs.with_buffer_index(ring.buffer()));
      stage.wait(pending);
      if (step >= pending) ring.release(pending == 0 ? ring.buffer() : previous, unit);
      previous = ring.buffer();
      ring.advance();
    }
    stage.wait(0);
    if (pending != 0) ring.release(previous, unit);
  }
};

}  // namespace cube::matmul
