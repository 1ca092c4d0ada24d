// The tile level: one team multiplies a tile of A by a tile of B.
//
// Both operands are kept with k as their columns, so a tile of B is n × k. A tile class has:
//
//   Stored, Staged     the type of number in global memory, and in shared memory
//   Tiling             the tiling layout of its stages
//   units              the size of a team
//   stage_config(blueprint, ident, order)    how it wants an operand's stage
//   Tile(blueprint)
//   zeros()                                  an `Accumulator`
//   load(strided_tile, ident)                a `Fragment`
//   begin(), execute(lhs, rhs, sums), commit()     one batch of products, which may run on
//   wait(pending)                            until all but `pending` batches are done
//   emit(sums, row, column, runs)            adds this unit's sums to `runs`
#pragma once

#include <cstdint>
#include <type_traits>

#include "cube/data/narrow_float.hpp"
#include "cube/data/sequence.hpp"
#include "cube/matmul/geometry.hpp"
#include "cube/matmul/strided_stage.hpp"

namespace cube::matmul {

/// Sums that one unit holds, and that lie side by side in a row of the result.
struct Run {
  Line<float> sums;
  std::uint32_t row, column;
};

/// What tensor cores multiply when they are given `T`.
template <class T>
using TensorCoreType = std::conditional_t<std::is_same_v<T, float>, tf32, T>;

/// For tiles whose products are done when `execute` returns.
struct SynchronousTile {
  static void begin() {}
  static void commit() {}
  static void wait(std::uint32_t /*pending*/) {}
};

/// A stage of the blueprint's tiles for one operand, in the widest lines and with no swizzle.
template <class Staged>
StageMemoryConfig plain_stage_config(const Blueprint& blueprint, StageIdent ident,
                                     MatrixOrder order) {
  const bool is_lhs = ident == StageIdent::Lhs;
  const std::uint32_t tile_rows = is_lhs ? blueprint.tile.m : blueprint.tile.n;
  return {.tile_rows = tile_rows,
          .tile_columns = blueprint.tile.k,
          .rows_of_tiles = (is_lhs ? blueprint.block_m() : blueprint.block_n()) / tile_rows,
          .columns_of_tiles = blueprint.partition.k,
          .buffers = blueprint.stages,
          .line_width = detail::line_bytes / sizeof(Staged),
          .order = order,
          .loading_planes = blueprint.teams()};
}

}  // namespace cube::matmul
