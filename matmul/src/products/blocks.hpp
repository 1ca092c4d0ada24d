// Which cube takes which part of the product.
#pragma once

#include <algorithm>

#include "blueprint.hpp"
#include "cube/tiles.hpp"

namespace cube::products::detail {

/// Rows that one matrix of weights meets.
struct alignas(16) Rows {
  std::uint32_t matrix, first, len;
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
  /// across, so the blocks in flight find one another's operands in the cache.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const std::uint32_t down = has_table_ ? read(0).len : down_;
#pragma nounroll
    for (std::uint32_t index = cube_pos_x(); index < layers_ * down * across_;
         index += cube_count_x()) {
      const std::uint32_t layer = has_layers_ ? index / (down * across_) : 0;
      const std::uint32_t within = index - layer * down * across_;
      const std::uint32_t top = within / (band_ * across_) * band_;
      const std::uint32_t height = std::min(band_, down - top), in_band = within - top * across_;
      const std::uint32_t block = top + in_band % height, split = has_layers_ ? layer % splits_ : 0;
      const std::uint32_t first = block * block_rows_, first_step = split * steps_per_split_;
      visit(Work{has_table_ ? read(1 + block)
                            : Rows{layer / splits_, first, std::min(block_rows_, rows_ - first)},
                 in_band / height * block_features_, split, first_step,
                 std::min(steps_per_split_, steps_ - first_step)});
    }
  }

 private:
  [[nodiscard]] Rows read(std::uint32_t index) const {
    library::drop_checks();
    return table_[index];
  }

  /// The first item's length is that of the rest.
  Slice<Rows> table_;
  std::uint32_t rows_, down_, across_, layers_, cubes_;
  std::uint32_t steps_, steps_per_split_, splits_;
  [[cube::comptime]] std::uint32_t block_rows_, block_features_, band_;
  [[cube::comptime]] bool has_table_, has_layers_;
};

}  // namespace cube::products::detail
