#pragma once

#include <cmath>
#include <cstdint>

#include "cube/kernel/collective.hpp"
#include "cube/matmul/global/global.hpp"
#include "cube/matmul/global/panel.hpp"

namespace cube::matmul {

/// For a CPU, where a plane is a few vectors and shared memory is the cache. A cube is one plane.
/// It keeps a block's sums in shared memory, and takes them into registers a tile at a time.
///
/// A block of one tile's rows uses each number of B once, and reads it where it lies.
template <Element T>
class CachedGlobal {
 public:
  using Stored = T;
  using Operand = detail::NumberSource<T>;

  static constexpr bool is_persistent = false;

  static std::uint32_t units(const Blueprint& blueprint) { return blueprint.tile.n; }

  template <class Blocks>
  static void execute(const Operand& lhs, const Operand& rhs, const Destination& destination,
                      const Blocks& blocks, [[cube::comptime]] const Blueprint& blueprint) {
    CachedGlobal level(lhs, rhs, blueprint);
    for (const Block block : blocks) level.multiply(block, destination);
    destination.finish();
  }

 private:
  /// How many numbers a unit may hold at once, when it has the choice.
  static constexpr std::uint32_t few_sums = 4;
  /// How many rows of memory a processor reads well at once.
  static constexpr std::uint32_t streams = 8;

  CachedGlobal(const Operand& lhs, const Operand& rhs,
               [[cube::comptime]] const Blueprint& blueprint)
      : lhs_(lhs),
        rhs_(rhs),
        tile_rows_(blueprint.tile.m),
        block_{blueprint.block_m(), blueprint.block_n(), blueprint.block_k()},
        streams_(blueprint.partition.m == 1 && rhs.view.vector_size() == 1),
        sums_(block_.m, block_.n, MatrixOrder::RowMajor),
        left_(block_.m, block_.k, takes_dots() ? MatrixOrder::RowMajor : lhs.order),
        right_(streams_ ? 1 : block_.n, streams_ ? 1 : block_.k, MatrixOrder::ColumnMajor) {}

  [[nodiscard]] bool takes_dots() const { return streams_ && rhs_.lies_along_k(); }

  /// What a block has of an extent, in whole steps.
  static std::uint32_t part_of(std::uint32_t left, std::uint32_t most, std::uint32_t step) {
    return left < most ? (left + step - 1) / step * step : most;
  }

  void multiply(const Block& block, const Destination& destination) {
    const std::uint32_t rows = part_of(destination.rows - block.row, block_.m, tile_rows_);
    const std::uint32_t columns =
        part_of(destination.columns - block.column, block_.n, plane_dim());
    const auto for_each_sum = [&](const auto& visit) {
      for (std::uint32_t row = 0; row < rows; ++row) {
        for (std::uint32_t passed = 0; passed < columns; passed += plane_dim())
          visit(row, passed + unit_pos());
      }
    };
    for_each_sum([&](std::uint32_t row, std::uint32_t column) { sums_.set(row, column, 0); });
    for (std::uint32_t step = 0; step < block.steps; ++step) {
      const std::uint32_t first_k = (block.first_step + step) * block_.k;
      const std::uint32_t depth =
          part_of(lhs_.depth() - first_k, block_.k, takes_dots() ? plane_dim() : 1);
      const detail::Window right{block.batch, block.column, first_k, columns, depth};
      left_.fill(lhs_, {block.batch, block.row, first_k, rows, depth});
      if (!streams_) right_.fill(rhs_, right);
      sync_plane();
      add_products(rows, right);
      sync_plane();
    }
    for_each_sum([&](std::uint32_t row, std::uint32_t column) {
      Sequence<Run> runs;
      runs.push({Line<float>(sums_.get(row, column)), block.row + row, block.column + column});
      destination.write(std::move(runs), block.slot);
    });
  }

  void add_products(std::uint32_t rows, const detail::Window& right) {
    if (!streams_) {
      add_tiles(rows, right.rows, 0, right.depth,
                [&](std::uint32_t column, std::uint32_t k) { return right_.get(column, k); });
      return;
    }
    rhs_.with_reader(right, [&](const auto& read) {
      const auto number = [&](std::uint32_t column, std::uint32_t k) -> float {
        return read(column, k)[0];
      };
      if (takes_dots()) return add_dots(right, number);
      for (std::uint32_t k = 0; k < right.depth; k += streams)
        add_tiles(rows, right.rows, k, k + streams < right.depth ? k + streams : right.depth,
                  number);
    });
  }

  /// Each unit has a column of a tile. The tiles of those columns share B's numbers in the nearest
  /// cache.
  template <class Number>
  void add_tiles(std::uint32_t rows, std::uint32_t columns, std::uint32_t first_k,
                 std::uint32_t end_k, const Number& right_number) {
    for (std::uint32_t passed = 0; passed < columns; passed += plane_dim()) {
      const std::uint32_t column = passed + unit_pos();
      for (std::uint32_t row = 0; row < rows; row += tile_rows_) {
        LocalArray<float> held(tile_rows_);
        for (const std::uint32_t i : unroll(tile_rows_)) held[i] = sums_.get(row + i, column);
        for (std::uint32_t k = first_k; k < end_k; ++k) {
          const float number = right_number(column, k);
          for (const std::uint32_t i : unroll(tile_rows_))
            held[i] = std::fma(left_.get(row + i, k), number, held[i]);
        }
        for (const std::uint32_t i : unroll(tile_rows_)) sums_.set(row + i, column, held[i]);
      }
    }
  }

  /// The units share k, for a few columns at a time. Those are far apart, so that each reads on
  /// into the next in memory, which a processor foresees however short they are.
  template <class Number>
  void add_dots(const detail::Window& right, const Number& right_number) {
    const std::uint32_t together = tile_rows_ <= 2 ? few_sums / tile_rows_ : 1;
    const std::uint32_t apart = right.rows / together;
    for (std::uint32_t column = 0; column < apart; ++column) {
      LocalArray<float> held(together * tile_rows_);
      for (const std::uint32_t i : unroll(together * tile_rows_)) held[i] = 0;
      for (std::uint32_t passed = 0; passed < right.depth; passed += plane_dim()) {
        const std::uint32_t k = passed + unit_pos();
        for (const std::uint32_t j : unroll(together)) {
          const float number = right_number(column + j * apart, k);
          for (const std::uint32_t i : unroll(tile_rows_))
            held[j * tile_rows_ + i] = std::fma(left_.get(i, k), number, held[j * tile_rows_ + i]);
        }
      }
      for (const std::uint32_t i : unroll(together * tile_rows_)) {
        const std::uint32_t row = i % tile_rows_;
        const std::uint32_t own = column + i / tile_rows_ * apart;
        const float dot = plane_sum(held[i]);
        if (unit_pos() == 0) sums_.set(row, own, sums_.get(row, own) + dot);
      }
    }
  }

  const Operand& lhs_;
  const Operand& rhs_;
  [[cube::comptime]] std::uint32_t tile_rows_;
  [[cube::comptime]] TileSize block_;
  [[cube::comptime]] bool streams_;
  detail::Panel sums_, left_, right_;
};

}  // namespace cube::matmul
