// What is to be multiplied, and the ways to do it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "cube/client/device_properties.hpp"
#include "cube/data/scalar.hpp"
#include "cube/matmul/partition_scheduler.hpp"
#include "cube/std/library.hpp"

namespace cube::matmul {
namespace detail {
using library::divide_up;
using library::Divisor;
using library::launch_checked_if;
using library::line_bytes;
using library::round_up;
}  // namespace detail

enum class MatrixOrder : std::uint8_t { RowMajor, ColumnMajor };

/// The kinds of kernel. A team is the units that multiply one tile together.
enum class Family : std::uint8_t {
  /// Tensor maps and `wgmma`, with one unit that loads. A team is a group of four planes.
  Hopper,
  /// `copy_async` and `mma`. A team is a plane.
  Ampere,
  /// `copy_async` and plain arithmetic on floats. A team is a plane.
  Registers,
  /// Plain arithmetic in floats, on blocks that suit the caches of a CPU. A cube is one plane.
  Host,
};

/// In numbers.
struct TileSize {
  std::uint32_t m = 0, n = 0, k = 0;

  bool operator==(const TileSize&) const = default;
};

/// The shape of a kernel, which is comptime in it. A cube computes one block of the result at a
/// time, as `teams_m` × `teams_n` partitions of tiles.
struct Blueprint {
  Family family = Family::Registers;
  TileSize tile;
  PartitionSize partition;
  std::uint32_t teams_m = 1, teams_n = 1;
  /// How many steps along k shared memory holds.
  std::uint32_t stages = 2;
  /// How many cubes are to fit on a multiprocessor at once.
  std::uint32_t resident_cubes = 1;
  /// Hopper: the cubes along each axis that share their loads.
  std::uint32_t cluster_m = 1, cluster_n = 1;
  /// Adds each tile's product to the sums outside the tensor cores, which may lose bits on fp8. The
  /// ampere family also does so wherever the device needs it, short of `fast_accumulation`.
  bool promotes = false;
  PartitionSchedulerScheme scheme = PartitionSchedulerScheme::Naive;
  /// Hopper: cubes that the last turn would leave idle take part of k from the others.
  bool relays = false;

  [[nodiscard]] constexpr std::uint32_t block_m() const { return teams_m * partition.m * tile.m; }
  [[nodiscard]] constexpr std::uint32_t block_n() const { return teams_n * partition.n * tile.n; }
  [[nodiscard]] constexpr std::uint32_t block_k() const { return partition.k * tile.k; }
  [[nodiscard]] constexpr std::uint32_t teams() const { return teams_m * teams_n; }
  [[nodiscard]] constexpr std::uint32_t cluster_cubes() const { return cluster_m * cluster_n; }

  bool operator==(const Blueprint&) const = default;
};

/// One way to do a multiplication.
struct Plan {
  Blueprint blueprint;
  /// Up to this many cubes share each block's k. A second kernel adds their sums, in order.
  std::uint32_t splits = 1;
  /// Multiplies Bᵀ × Aᵀ, so that m becomes a tile's n, which comes in finer sizes.
  bool transposes = false;

  /// Such as "hopper 128x256x64 of 64x256x64 by 2x1 teams, 4 stages".
  [[nodiscard]] std::string to_string() const;

  bool operator==(const Plan&) const = default;
};

/// How a matrix is kept, as far as that bears on speed.
struct Storage {
  MatrixOrder order = MatrixOrder::RowMajor;
  /// The bytes, up to 128, that every row (or column) starts at a multiple of. It is 0 for a view,
  /// and for a tensor with no contiguous axis.
  std::uint32_t alignment = 0;
  /// The most numbers that can be read or written as one line.
  std::uint32_t line_width = 1;
  bool is_view = false;

  bool operator==(const Storage&) const = default;
};

/// `batches` products of an m × k matrix and a k × n matrix, with a row-major result.
struct Problem {
  /// What is multiplied. It is `TF32` for floats that may be rounded.
  Scalar element = Scalar::F32;
  std::uint32_t element_bytes = 4, result_bytes = 4;
  std::size_t batches = 1, m = 0, n = 0, k = 0;
  /// Of A, and of Bᵀ: both are row-major if k is contiguous.
  Storage lhs, rhs;
  Storage out;
  bool fast_accumulation = false;

  bool operator==(const Problem&) const = default;
};

/// The plans that suit the problem and the device, with the fastest first by a model of both.
std::vector<Plan> plans_for(const Problem& problem, const DeviceProperties& device);

}  // namespace cube::matmul
