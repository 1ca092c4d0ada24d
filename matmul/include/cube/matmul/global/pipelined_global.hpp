#pragma once

#include <cstdint>

#include "cube/kernel/collective.hpp"
#include "cube/matmul/global/line_reader.hpp"

namespace cube::matmul {

/// Every unit both loads and multiplies. Loads run `stages - 1` steps ahead, in a ring of buffers.
template <class Stage>
class PipelinedGlobal {
 public:
  using Stored = typename Stage::Tile::Stored;
  using Operand = LineSource<Stored>;

  static constexpr bool is_persistent = false;

  static std::uint32_t units(const Blueprint& blueprint) {
    return blueprint.teams() * Stage::Tile::units;
  }

  template <class Blocks>
  static void execute(const Operand& lhs, const Operand& rhs, const Destination& destination,
                      const Blocks& blocks, [[cube::comptime]] const Blueprint& blueprint) {
    const auto lhs_stage = Stage::allocate(blueprint, StageIdent::Lhs, lhs.order);
    const auto rhs_stage = Stage::allocate(blueprint, StageIdent::Rhs, rhs.order);
    const std::uint32_t ahead = blueprint.stages - 1;
    // A long step's copies go among its products, so that the tensor cores need not wait for them.
    const bool spreads_copies =
        lhs.is_copied && rhs.is_copied && ahead > 1 && blueprint.partition.m >= 4;

    for (const Block block : blocks) {
      const LineReader<Stored> lhs_reader(lhs, lhs_stage, block.batch, block.row);
      const LineReader<Stored> rhs_reader(rhs, rhs_stage, block.batch, block.column);
      const auto load_around = [&](std::uint32_t step, std::uint32_t buffer, const auto& work) {
        const auto lhs_held = lhs_reader.fetch(block.first_step + step, step < block.steps, buffer);
        const auto rhs_held = rhs_reader.fetch(block.first_step + step, step < block.steps, buffer);
        commit_copies();
        work();
        lhs_reader.publish(lhs_held, buffer);
        rhs_reader.publish(rhs_held, buffer);
      };
      for (std::uint32_t step = 0; step < ahead; ++step) load_around(step, step, [] {});

      Stage stage(blueprint, unit_pos() / Stage::Tile::units);
      std::uint32_t reading = 0;
      std::uint32_t filling = ahead;
#pragma unroll 1
      for (std::uint32_t step = 0; step < block.steps; ++step) {
        // After this, everybody's lines of this step are there, and nobody reads the last one's.
        wait_copies(ahead - 1);
        sync_cube();
        const auto left = lhs_stage.with_buffer_index(reading);
        const auto right = rhs_stage.with_buffer_index(reading);
        const auto copy_part = [&](std::uint32_t part, std::uint32_t parts) {
          const std::uint32_t next = step + ahead;
          lhs_reader.copy(block.first_step + next, next < block.steps, filling, part, parts);
          rhs_reader.copy(block.first_step + next, next < block.steps, filling, part, parts);
        };
        constexpr bool has_parts = requires { stage.multiply(left, right, copy_part); };
        if (!has_parts || !spreads_copies) {
          load_around(step + ahead, filling, [&] { stage.multiply(left, right); });
        } else if constexpr (has_parts) {
          stage.multiply(left, right, copy_part);
          commit_copies();
        }
        stage.wait(0);
        filling = reading;
        reading = reading == ahead ? 0 : reading + 1;
      }
      destination.write(stage.runs(block.row, block.column), block.slot);
      wait_copies();
      sync_cube();
    }
    destination.finish();
  }
};

}  // namespace cube::matmul
