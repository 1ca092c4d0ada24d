// Shared memory that holds the tiles of a matrix.
#pragma once

#include <cstdint>

#include "cube/kernel/topology.hpp"
#include "cube/matmul/plan.hpp"
#include "cube/std/tiles/shared_tile.hpp"

namespace cube::matmul {

enum class StageIdent : std::uint8_t { Lhs, Rhs, Acc, Out };

/// One of a stage's buffers. Any index converts: `StageBuffer{2}`.
enum class StageBuffer : std::uint32_t { A, B };

/// A stage is `buffers` buffers, each `rows_of_tiles` × `columns_of_tiles` tiles.
struct StageMemoryConfig {
  std::uint32_t tile_rows = 0, tile_columns = 0;
  std::uint32_t rows_of_tiles = 1, columns_of_tiles = 1;
  std::uint32_t buffers = 1;
  std::uint32_t line_width = 1;
  MatrixOrder order = MatrixOrder::RowMajor;
  Swizzle swizzle;
  std::uint32_t loading_planes = 1;

  [[nodiscard]] constexpr bool is_row_major() const { return order == MatrixOrder::RowMajor; }
  [[nodiscard]] constexpr std::uint32_t rows() const { return rows_of_tiles * tile_rows; }
  [[nodiscard]] constexpr std::uint32_t columns() const { return columns_of_tiles * tile_columns; }
  [[nodiscard]] constexpr std::uint32_t buffer_lines() const {
    return rows() * columns() / line_width;
  }

  // The extents along which numbers are adjacent, of a tile and of a buffer.
  [[nodiscard]] constexpr std::uint32_t tile_span() const {
    return is_row_major() ? tile_columns : tile_rows;
  }
  [[nodiscard]] constexpr std::uint32_t span() const { return is_row_major() ? columns() : rows(); }
};

struct TileIndex {
  std::uint32_t row, column;
};

/// A tile starts at line `leaps * leap + rest` of its buffer.
struct TilePlacement {
  std::uint32_t leaps;
  [[cube::comptime]] std::uint32_t leap;
  std::uint32_t rest;
  /// The lines from one row of the tile to the next, or one column if it is column-major.
  [[cube::comptime]] std::uint32_t stride;
};

/// Each tile has no gaps, and the tiles follow one another in `TileOrder`.
template <MatrixOrder TileOrder>
struct ContiguousTiling {
  static TilePlacement place(TileIndex tile, [[cube::comptime]] const StageMemoryConfig& config) {
    const std::uint32_t rank = TileOrder == MatrixOrder::RowMajor
                                   ? tile.row * config.columns_of_tiles + tile.column
                                   : tile.column * config.rows_of_tiles + tile.row;
    return {rank, config.tile_rows * config.tile_columns / config.line_width, 0,
            config.tile_span() / config.line_width};
  }
};

/// A buffer is one matrix, and tiles are windows onto it.
struct StridedTiling {
  static TilePlacement place(TileIndex tile, [[cube::comptime]] const StageMemoryConfig& config) {
    const std::uint32_t stride = config.span() / config.line_width;
    const std::uint32_t tile_lines = config.tile_span() / config.line_width;
    if (config.is_row_major()) {
      return {tile.row, config.tile_rows * stride, tile.column * tile_lines, stride};
    }
    return {tile.column, config.tile_columns * stride, tile.row * tile_lines, stride};
  }
};

/// One tile of a stage. `Lines` is a `Slice` of lines, or a `SliceMut` for a tile to write.
template <class ES, class Lines = Slice<Line<ES>>>
class StridedTile {
 public:
  StridedTile(const Lines& buffer, const TilePlacement& placement,
              [[cube::comptime]] MatrixOrder order, const Swizzle& swizzle)
      : buffer_(buffer), placement_(placement), order_(order), swizzle_(swizzle) {}

  /// Line `j` of row `i`, or of column `i` if the tile is column-major.
  [[nodiscard]] auto& get_line(std::uint32_t i, std::uint32_t j) const {
    const std::uint32_t line_bytes = buffer_.line_width() * sizeof(ES);
    const std::uint32_t leaps = placement_.leaps * placement_.leap;
    const std::uint32_t rest = placement_.rest + i * stride() + j;
    // Whole periods need no swizzling, so tiles share the rest of their address arithmetic.
    if (placement_.leap * line_bytes % swizzle_.period() == 0) {
      return buffer_[std::size_t{leaps} + swizzle_.apply(rest, line_bytes)];
    }
    return buffer_[swizzle_.apply(leaps + rest, line_bytes)];
  }

  /// The whole buffer, in which the tile starts at `start()` before swizzling.
  [[nodiscard]] const Lines& slice() const { return buffer_; }
  [[nodiscard]] std::uint32_t start() const {
    return placement_.leaps * placement_.leap + placement_.rest;
  }

  // These are comptime.
  [[nodiscard]] std::uint32_t stride() const { return placement_.stride; }
  [[nodiscard]] MatrixOrder order() const { return order_; }
  [[nodiscard]] const Swizzle& swizzle() const { return swizzle_; }

 private:
  Lines buffer_;
  TilePlacement placement_;
  [[cube::comptime]] MatrixOrder order_;
  Swizzle swizzle_;
};

template <class ES>
using StridedTileMut = StridedTile<ES, SliceMut<Line<ES>>>;

/// Buffers of tiles in shared memory, one of which is current. Copies alias.
template <class ES, class TilingLayout>
class StridedStage {
 public:
  using Memory = SharedMemory<Line<ES>>;

  /// The numbers start with no value.
  StridedStage([[cube::comptime]] StageIdent ident,
               [[cube::comptime]] const StageMemoryConfig& config)
      : StridedStage(new_aligned(ident, 1, config)) {}

  /// Every buffer starts at a multiple of `alignment` bytes, and of the swizzle's period.
  static StridedStage new_aligned([[cube::comptime]] StageIdent ident,
                                  [[cube::comptime]] std::uint32_t alignment,
                                  [[cube::comptime]] const StageMemoryConfig& config) {
    const std::uint32_t boundary = boundary_for(alignment, config);
    const std::uint32_t pitch = pitch_for(boundary, config);
    return {Memory(lines_for(pitch, config), config.line_width, AlignedTo{boundary}), ident, config,
            pitch};
  }

  static StridedStage new_with_smem(const Memory& smem, [[cube::comptime]] StageIdent ident,
                                    [[cube::comptime]] const StageMemoryConfig& config) {
    using library::require_comptime;
    const std::uint32_t boundary = boundary_for(1, config);
    const std::uint32_t pitch = pitch_for(boundary, config);
    require_comptime(smem.line_width() == config.line_width,
                     "the stage has lines of width {}, and the shared memory of width {}",
                     config.line_width, smem.line_width());
    require_comptime(smem.len() >= lines_for(pitch, config),
                     "the stage needs {} lines, and the shared memory has {}",
                     lines_for(pitch, config), smem.len());
    const std::size_t alignment = library::shared_alignment(smem.begin());
    require_comptime(alignment >= boundary,
                     "the stage must be aligned to {} bytes, and the shared memory is to {}",
                     boundary, alignment);
    return {smem, ident, config, pitch};
  }

  [[nodiscard]] StridedStage with_buffer_index(std::uint32_t buffer) const {
    StridedStage other = *this;
    other.buffer_ = buffer;
    return other;
  }

  [[nodiscard]] StridedTile<ES> get_tile(TileIndex tile) const {
    return {lines(), place(tile), config_.order, config_.swizzle};
  }
  [[nodiscard]] StridedTileMut<ES> get_tile_mut(TileIndex tile) const {
    return {lines(), place(tile), config_.order, config_.swizzle};
  }

  /// The current buffer, as lines of a comptime width.
  [[nodiscard]] Slice<Line<ES>> as_slice(std::uint32_t width) const { return as_slice_mut(width); }
  [[nodiscard]] SliceMut<Line<ES>> as_slice_mut(std::uint32_t width) const {
    return lines().as_lines(width);
  }

  /// The current buffer's column `column` of tiles, which must follow one another.
  [[nodiscard]] tiles::SharedTile<ES> column_of_tiles(std::uint32_t column) const
    requires std::is_same_v<TilingLayout, ContiguousTiling<MatrixOrder::ColumnMajor>>
  {
    const std::uint32_t rows = config_.rows(), depth = config_.tile_columns;
    const auto numbers =
        lines().as_scalars().slice_mut(column * rows * depth, (column + 1) * rows * depth);
    if (config_.is_row_major()) return {numbers, {rows, depth, depth, config_.swizzle}};
    return tiles::SharedTile<ES>(numbers, {depth, rows, config_.tile_rows, config_.swizzle})
        .transposed();
  }

  /// The loading planes, which are the cube's first, write zeros together. No barrier follows.
  void clear_all() const {
    for (const std::uint32_t buffer : unroll(config_.buffers)) clear_stage(StageBuffer{buffer});
  }
  void clear_stage(StageBuffer buffer) const {
    const auto target = with_buffer_index(static_cast<std::uint32_t>(buffer)).lines();
    const std::uint32_t units = config_.loading_planes * plane_dim();
    library::require_comptime(units != 0 && units <= cube_dim(),
                              "a stage cannot have {} loading units in a cube of {}", units,
                              cube_dim());
    if (unit_pos() >= units) return;
    for (std::uint32_t i = unit_pos(); i < config_.buffer_lines(); i += units) target[i] = ES{};
  }

  /// Lets later allocations reuse the memory, after a barrier. Any further use is an error.
  void free() const { smem_.free(); }

  [[nodiscard]] const Memory& smem() const { return smem_; }
  [[nodiscard]] StageIdent ident() const { return ident_; }
  [[nodiscard]] const StageMemoryConfig& config() const { return config_; }

 private:
  /// Shared memory aligns to no more, and no swizzle that the hardware applies is longer.
  static constexpr std::uint32_t longest_boundary = 1024;

  StridedStage(const Memory& smem, StageIdent ident, const StageMemoryConfig& config,
               std::uint32_t pitch)
      : smem_(smem), ident_(ident), config_(config), pitch_(pitch) {}

  static std::uint32_t boundary_for(std::uint32_t alignment, const StageMemoryConfig& config) {
    const auto period = static_cast<std::uint32_t>(config.swizzle.period());
    const std::uint32_t needed = period < longest_boundary ? period : longest_boundary;
    return alignment > needed ? alignment : needed;
  }

  /// The lines from one buffer to the next.
  static std::uint32_t pitch_for(std::uint32_t boundary, const StageMemoryConfig& config) {
    library::require_comptime(config.line_width != 0 && config.tile_span() % config.line_width == 0,
                              "lines of width {} do not divide a tile's contiguous extent of {}",
                              config.line_width, config.tile_span());
    const std::uint32_t step = detail::divide_up(boundary, config.line_width * sizeof(ES));
    return detail::divide_up(config.buffer_lines(), step) * step;
  }

  static std::uint32_t lines_for(std::uint32_t pitch, const StageMemoryConfig& config) {
    library::require_comptime(config.buffers != 0, "a stage needs at least one buffer");
    return (config.buffers - 1) * pitch + config.buffer_lines();
  }

  [[nodiscard]] TilePlacement place(TileIndex tile) const {
    library::require_index(tile.row, config_.rows_of_tiles);
    library::require_index(tile.column, config_.columns_of_tiles);
    return TilingLayout::place(tile, config_);
  }

  [[nodiscard]] SliceMut<Line<ES>> lines() const {
    library::require_index(buffer_, config_.buffers);
    const std::size_t first = buffer_ * pitch_;
    return smem_.slice_mut_unsafe(first, first + config_.buffer_lines());
  }

  Memory smem_;
  std::uint32_t buffer_ = 0;
  [[cube::comptime]] StageIdent ident_;
  [[cube::comptime]] StageMemoryConfig config_;
  [[cube::comptime]] std::uint32_t pitch_;
};

}  // namespace cube::matmul
