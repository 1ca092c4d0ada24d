// How each algorithm divides its work. Plans are made on the host, and are launch arguments.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/client/device_properties.hpp"
#include "cube/std/detail/axes.hpp"
#include "cube/std/detail/index_math.hpp"

namespace cube::detail {

/// A shape as `[outer, len, inner]`. One with no axes has a `len` of 1.
struct Axis {
  Axis(const Dims& shape, int axis);

  [[nodiscard]] std::size_t rows() const { return outer * inner; }
  [[nodiscard]] std::size_t count() const { return rows() * len; }

  std::size_t outer = 1, len = 1, inner = 1;
};

/// The same elements, with an axis moved to the end.
Axes with_last(const Axes& axes, int axis);

/// A cube takes a tile, of which a unit holds `each` items, in runs of `run` neighbours.
struct Tiling {
  [[nodiscard]] std::uint32_t size() const { return units * each; }
  [[nodiscard]] std::size_t tiles(std::size_t len) const { return divide_up(len, size()); }

  [[cube::comptime]] std::uint32_t units, each, run = 1;
  /// How many cubes a multiprocessor should have room for, or 0.
  [[cube::comptime]] std::uint32_t resident = 0;
};

/// Items of `item_bytes` become totals of `total_bytes`.
Tiling scan_tiling(std::size_t len, std::size_t item_bytes, std::size_t total_bytes,
                   const DeviceProperties& device);
Tiling select_tiling(std::size_t len, std::size_t item_bytes, const DeviceProperties& device);

/// Cubes take tiles in turn. Each counts in `copies` sets of bins in shared memory, so that units
/// do not meet in a bank. With none, the bins are too many, and it counts in global memory.
struct HistogramPlan {
  HistogramPlan(std::size_t len, std::size_t item_bytes, std::size_t all_bins,
                const DeviceProperties& device);

  Tiling tiling;
  std::size_t cubes, bins;
  /// The bins that a copy has room for.
  [[cube::comptime]] std::uint32_t room = 0, copies = 0;
};

/// A pass takes one launch for each portion, so that its counts fit in a tagged word.
struct RadixPlan {
  RadixPlan(std::size_t all, std::size_t key_bytes, std::size_t value_bytes,
            const DeviceProperties& device, std::size_t most_in_portion = std::size_t{1} << 28);

  static constexpr std::uint32_t digit_bits = 8, digits = 1 << digit_bits;

  Tiling tiling;
  std::size_t len, portions;
  /// Of each portion.
  std::uint32_t tiles;
  /// How many an index has.
  [[cube::comptime]] std::uint32_t count_words;
};

/// Batches are sorted apart. One is a long row, or as many short rows as fit in a tile. Its tiles
/// are sorted, and then merged in pairs, pass after pass.
struct MergePlan {
  MergePlan(std::size_t all, std::size_t row, std::size_t entry_bytes,
            const DeviceProperties& device);

  [[nodiscard]] std::size_t tiles() const { return divide_up(len, batch) * batch_tiles; }
  [[nodiscard]] std::uint32_t merges() const;

  Tiling tiling;
  std::size_t len, batch;
  std::uint32_t batch_tiles;
  /// How many units search for one tile's start together.
  [[cube::comptime]] std::uint32_t searchers;
};

/// Whether it is better to sort whole rows than to seek their top `k`.
bool sorts_for_top_k(std::size_t rows, std::size_t len, std::size_t k, std::size_t item_bytes);
/// Otherwise, a cube keeps the best `k` of a tile.
Tiling top_k_tiling(std::size_t len, std::size_t k, std::size_t item_bytes);

// Each of these throws `Error`.
void require_indexable(std::size_t len, std::uint64_t greatest_index);
void require_same_shape(const char* first, const Dims& a, const char* second, const Dims& b);
void require_one_axis(const char* what, const Dims& shape);
void require_apart(bool is_same_memory, const char* algorithm);

/// Of what `indices` pick from `shape`. With one axis they lie along `axis`; others broadcast.
Dims picked_shape(const Dims& indices, const Dims& shape, int axis);

}  // namespace cube::detail
