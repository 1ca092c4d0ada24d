// Which cube takes which blocks of the work.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/client/client.hpp"
#include "cube/kernel/atomic.hpp"
#include "cube/std/tiles/crew.hpp"

namespace cube::tiles {

/// How many blocks there are along each axis. Layers suit batches, and the parts of a split.
struct Grid {
  std::size_t layers = 1, rows = 1, columns = 1;
};

struct Cell {
  std::uint32_t layer, row, column;
};

/// Numbers the blocks of a grid, and shares them among cubes that stay on their multiprocessors.
/// It is made on the host. The cubes of a cluster count as one.
class Schedule {
 public:
  static constexpr std::size_t max_len = (std::size_t{1} << 31) - (1U << 16);

  /// Row by row.
  static Schedule plain(const Grid& grid) { return {grid, 1, false}; }
  /// Down a band of rows, and then one column on. The blocks in flight then make a near-square, and
  /// find one another's operands in the cache.
  static Schedule banded(const Grid& grid, std::size_t band_rows) {
    return {grid, band_rows, false};
  }
  /// For work that grows or shrinks along a row: a cube takes a block from each end at a time.
  static Schedule triangle(const Grid& grid) { return {grid, 1, true}; }

  [[nodiscard]] std::uint32_t len() const { return len_; }

  /// How many cubes to launch, of which a multiprocessor holds `resident`.
  [[nodiscard]] std::uint32_t cubes(const DeviceProperties& device, std::uint32_t resident = 1,
                                    std::uint32_t cluster_cubes = 1) const;

  [[nodiscard]] Cell at(std::uint32_t index) const {
    const auto [layer, in_layer] = per_layer_.split(index);
    const auto [band, in_band] = per_band_.split(in_layer);
    if (is_folded_) {
      const auto last = static_cast<std::uint32_t>(per_band_.value()) - 1;
      return {layer, band, in_band % 2 == 0 ? last - in_band / 2 : in_band / 2};
    }
    const auto [column, row] = (band == whole_bands_ ? last_height_ : height_).split(in_band);
    return {layer, band * static_cast<std::uint32_t>(height_.value()) + row, column};
  }

  // A loop over the schedule visits this cube's blocks.

  struct Iterator {
    Cell operator*() const { return schedule.at(index); }
    bool operator!=(std::uint32_t len) const { return index < len; }
    void operator++() {
      const std::uint32_t takers = cube_count_x() / cluster_dim();
      index += !schedule.is_folded_ ? takers : index % 2 == 0 ? 1 : 2 * takers - 1;
    }

    const Schedule& schedule;
    std::uint32_t index;
  };
  [[nodiscard]] Iterator begin() const {
    return {*this, cube_pos_x() / cluster_dim() * (is_folded_ ? 2 : 1)};
  }
  [[nodiscard]] std::uint32_t end() const { return len_; }

 private:
  /// Throws `Error` for more than `max_len` blocks.
  Schedule(const Grid& grid, std::size_t band_rows, bool is_folded);

  std::uint32_t len_;
  library::Divisor per_layer_, per_band_, height_, last_height_;
  std::uint32_t whole_bands_;
  [[cube::comptime]] bool is_folded_;
};

/// Hands a schedule's blocks, in order, to whichever cube is free: for work whose size only the
/// device knows. It serves one launch.
class WorkQueue {
 public:
  /// Cubes take turns, as they do in a loop over a schedule.
  WorkQueue() = default;
  /// `counter` holds one zero.
  explicit WorkQueue(const Array<std::uint32_t>& counter)
      : counter_(counter.as_slice_mut_unsafe()), has_counter_(true) {}

  /// The loaders call it together, and then `visit(cell)` for each block that they get.
  template <class Visit>
  void drain(const Crew& crew, const Schedule& schedule, const Visit& visit) const {
    for (std::uint32_t index = cube_pos_x(); index < schedule.len();) {
      visit(schedule.at(index));
      if (has_counter_) index = crew.in_first_loader([&] { return draw(); });
      index += cube_count_x();
    }
  }

 private:
  [[nodiscard]] std::uint32_t draw() const {
    library::drop_checks();
    return atomic_add(counter_[0], 1U);
  }

  SliceMut<std::uint32_t> counter_;
  [[cube::comptime]] bool has_counter_ = false;
};

/// Numbers the blocks of sequences that lie end to end, with no pass over them. Sequence `i` has
/// the rows from `offsets[i]` up to `offsets[i + 1]`. A few numbers name a block past its end.
struct RaggedBlocks {
  struct Block {
    std::uint32_t sequence, index;
  };

  /// How many numbers there are, for `rows` rows in all.
  [[nodiscard]] std::size_t len(std::size_t rows) const {
    return offsets.len() < 2 ? 0 : rows / block_rows + offsets.len() - 1;
  }

  /// The number of a sequence's first block.
  [[nodiscard]] std::uint32_t first_of(std::uint32_t sequence) const {
    return static_cast<std::uint32_t>(offsets[sequence] - offsets[0]) * scale / block_rows +
           sequence;
  }

  [[nodiscard]] Block at(std::uint32_t number) const {
    std::uint32_t low = 0;
    for (auto high = static_cast<std::uint32_t>(offsets.len() - 1); high - low > 1;) {
      const std::uint32_t middle = low + (high - low) / 2;
      (first_of(middle) <= number ? low : high) = middle;
    }
    return {low, number - first_of(low)};
  }

  Slice<int> offsets;
  [[cube::comptime]] std::uint32_t block_rows;
  /// How many rows each unit of an offset stands for.
  [[cube::comptime]] std::uint32_t scale = 1;
};

}  // namespace cube::tiles
