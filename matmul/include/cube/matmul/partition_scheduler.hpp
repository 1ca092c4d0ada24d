// Which tiles of a stage one team of units multiplies, and in what order.
#pragma once

#include <cstdint>

#include "cube/kernel/comptime.hpp"

namespace cube::matmul {

/// How many tiles a partition has along each axis.
struct PartitionSize {
  std::uint32_t m = 1, n = 1, k = 1;

  bool operator==(const PartitionSize&) const = default;
};

enum class PartitionSchedulerScheme : std::uint8_t {
  /// Every partition visits its tiles from first to last.
  Naive,
  /// Partitions start at different tiles, which spreads their reads of shared memory.
  Offset,
};

/// Visits the `len` tiles from `first` on, starting `rotation` tiles in and wrapping around.
class AxisScheduler {
 public:
  AxisScheduler(std::uint32_t first, std::uint32_t rotation, [[cube::comptime]] std::uint32_t len)
      : first_(first), rotation_(rotation), len_(len) {}

  [[nodiscard]] std::uint32_t map(std::uint32_t i) const { return first_ + (i + rotation_) % len_; }

 private:
  std::uint32_t first_;
  std::uint32_t rotation_;
  [[cube::comptime]] std::uint32_t len_;
};

/// Maps a partition's own tile indices to those of the stage. Loads and the final write must use
/// the same scheduler.
struct PartitionScheduler {
  /// For the partition at (`index_m`, `index_n`).
  PartitionScheduler(std::uint32_t index_m, std::uint32_t index_n,
                     [[cube::comptime]] PartitionSize size,
                     [[cube::comptime]] PartitionSchedulerScheme scheme)
      : m(index_m * size.m, rotation(scheme, index_n / size.k), size.m),
        n(index_n * size.n, rotation(scheme, index_m / size.k), size.n),
        k(0, rotation(scheme, index_m + index_n), size.k) {}

  [[nodiscard]] std::uint32_t map_m(std::uint32_t i) const { return m.map(i); }
  [[nodiscard]] std::uint32_t map_n(std::uint32_t i) const { return n.map(i); }
  [[nodiscard]] std::uint32_t map_k(std::uint32_t i) const { return k.map(i); }

  AxisScheduler m, n, k;

 private:
  static std::uint32_t rotation(PartitionSchedulerScheme scheme, std::uint32_t offset) {
    return scheme == PartitionSchedulerScheme::Offset ? offset : 0;
  }
};

}  // namespace cube::matmul
