// Which cube takes which part of the product.
#pragma once

#include <algorithm>

#include "blueprint.hpp"
#include "cube/tiles.hpp"

namespace cube::products::detail {

/// Rows that one matrix of weights meets.
struct Rows {
  std::uint32_t matrix, first, len;
};

/// A row of blocks, with how many rows its band has before it, and in all.
struct alignas(16) Entry {
  Rows rows;
  std::uint16_t above, height;
};

struct Work {
  Rows rows;
  std::uint32_t first_feature, split, first_step, steps;
};

class Blocks {
 public:
  /// With offsets it queues a kernel, which cuts the groups into blocks.
  Blocks(const Client& client, const Problem& problem, const Choice& choice,
         const Options& options);

  [[nodiscard]] std::uint32_t cubes() const { return cubes_; }
  /// None is empty.
  [[nodiscard]] std::uint32_t splits() const { return splits_; }

  /// Calls `visit(work)` for each of this cube's blocks. Cubes go down a band of rows and then
  /// across, so the blocks in flight find one another's operands in the cache. Those of a cluster
  /// take blocks side by side, and count as one.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const std::uint32_t len = across_ * (has_table_ ? read(0).rows.len : layers_ * down_);
#pragma nounroll
    for (std::uint32_t index = cube_pos_x() / cluster_dim(); index < len;
         index += cube_count_x() / cluster_dim())
      visit(has_table_ ? in_table(index) : in_grid(index));
  }

 private:
  [[nodiscard]] Work in_grid(std::uint32_t index) const {
    const std::uint32_t layer = has_layers_ ? index / (down_ * across_) : 0;
    const std::uint32_t within = index - layer * down_ * across_;
    const std::uint32_t top = within / (band_ * across_) * band_;
    const std::uint32_t height = std::min(band_, down_ - top), in_band = within - top * across_;
    const std::uint32_t first = (top + in_band % height) * block_rows_;
    const std::uint32_t split = has_layers_ ? layer % splits_ : 0,
                        first_step = split * steps_per_split_;
    return {{layer / splits_, first, std::min(block_rows_, rows_ - first)},
            in_band / height * block_features_,
            split,
            first_step,
            std::min(steps_per_split_, steps_ - first_step)};
  }

  [[nodiscard]] Work in_table(std::uint32_t index) const {
    const Entry near = read(1 + index / across_);
    const std::uint32_t top = index / across_ - near.above, in_band = index - top * across_;
    const std::uint32_t column =
        in_band / near.height * cluster_dim() + (cluster_dim() == 1 ? 0 : cube_pos_cluster());
    return {read(1 + top + in_band % near.height).rows, column * block_features_, 0, 0, steps_};
  }

  [[nodiscard]] Entry read(std::uint32_t index) const {
    library::drop_checks();
    return table_[index];
  }

  /// The first item's length is that of the rest.
  Slice<Entry> table_;
  std::uint32_t rows_, down_, across_, layers_, cubes_;
  std::uint32_t steps_, steps_per_split_, splits_;
  [[cube::comptime]] std::uint32_t block_rows_, block_features_, band_;
  [[cube::comptime]] bool has_table_, has_layers_;
};

}  // namespace cube::products::detail
