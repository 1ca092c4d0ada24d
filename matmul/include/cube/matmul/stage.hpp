// The stage level: each team multiplies its partition of what shared memory holds.
#pragma once

#include <cstdint>

#include "cube/matmul/partition_scheduler.hpp"
#include "cube/matmul/tile/tile.hpp"

namespace cube::matmul {

/// One team's sums for one block, which start at zero.
template <class TileLevel>
class PartitionedStage {
 public:
  using Tile = TileLevel;
  using Memory = StridedStage<typename Tile::Staged, typename Tile::Tiling>;

  static Memory allocate([[cube::comptime]] const Blueprint& blueprint,
                         [[cube::comptime]] StageIdent ident,
                         [[cube::comptime]] MatrixOrder order) {
    [[cube::comptime]] const StageMemoryConfig config = Tile::stage_config(blueprint, ident, order);
    return Memory::new_aligned(ident, bank_bytes, config);
  }

  PartitionedStage([[cube::comptime]] const Blueprint& blueprint, std::uint32_t team)
      : tile_(blueprint),
        scheduler_(team / blueprint.teams_n, team % blueprint.teams_n, blueprint.partition,
                   blueprint.scheme),
        tile_size_(blueprint.tile),
        size_(blueprint.partition) {
    for ([[maybe_unused]] const auto i : unroll(size_.m * size_.n)) sums_.push(tile_.zeros());
  }

  /// Starts to add the product of the two stages' current buffers, in equal parts. If there is an
  /// `after`, `after(part, parts)` follows each.
  void multiply(const Memory& lhs, const Memory& rhs, const auto&... after) {
    library::drop_checks();
    tile_.begin();
    for (const std::uint32_t step : unroll(size_.k)) {
      const std::uint32_t k = scheduler_.map_k(step);
      Sequence<typename Tile::Fragment> right;
      for (const std::uint32_t j : unroll(size_.n)) {
        right.push(load(rhs, tile_size_.n, scheduler_.map_n(j), k));
      }
      for (const std::uint32_t i : unroll(size_.m)) {
        const auto left = load(lhs, tile_size_.m, scheduler_.map_m(i), k);
        for (const std::uint32_t j : unroll(size_.n)) {
          tile_.execute(left, right[j], sums_[i * size_.n + j]);
        }
        (after(step * size_.m + i, size_.k * size_.m), ...);
      }
    }
    tile_.commit();
  }

  /// Waits until all but the latest `pending` calls of `multiply` are done with their buffers.
  void wait(std::uint32_t pending) const { tile_.wait(pending); }

  /// This unit's sums, for the block that starts at (`row`, `column`). It follows a `wait(0)`.
  [[nodiscard]] Sequence<Run> runs(std::uint32_t row, std::uint32_t column) const {
    Sequence<Run> all;
    for (const std::uint32_t i : unroll(size_.m)) {
      for (const std::uint32_t j : unroll(size_.n)) {
        tile_.emit(sums_[i * size_.n + j], row + scheduler_.map_m(i) * tile_size_.m,
                   column + scheduler_.map_n(j) * tile_size_.n, all);
      }
    }
    return all;
  }

 private:
  /// All the banks of shared memory, once over.
  static constexpr std::uint32_t bank_bytes = 128;

  /// A fragment of `extent` rows may span several of the stage's own tiles, and gets the first.
  [[nodiscard]] auto load(const Memory& stage, std::uint32_t extent, std::uint32_t index,
                          std::uint32_t k) const {
    const std::uint32_t spanned = extent / stage.config().tile_rows;
    return tile_.load(stage.get_tile({index * spanned, k}), stage.ident());
  }

  Tile tile_;
  PartitionScheduler scheduler_;
  Sequence<typename Tile::Accumulator> sums_;
  [[cube::comptime]] TileSize tile_size_;
  [[cube::comptime]] PartitionSize size_;
};

}  // namespace cube::matmul
