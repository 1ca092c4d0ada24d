// A matrix in shared memory, whose swizzle is stated once for all who touch it.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cube/std/swizzle.hpp"
#include "cube/std/tiles/crew.hpp"

namespace cube::tiles {

struct Position {
  std::uint32_t row, column;
};

/// A run of boxes, each of all the rows and `box_columns` columns. A box is row-major, and then
/// swizzled within its rows.
struct TileLayout {
  /// What the engine needs. Rows are a multiple of 8, and each has a multiple of 32 bytes.
  template <Number T>
  static TileLayout of(Engine engine, std::uint32_t rows, std::uint32_t columns) {
    const std::uint32_t bytes = columns * sizeof(T);
    library::require_comptime(rows != 0 && rows % 8 == 0 && bytes != 0 && bytes % 32 == 0,
                              "a tile needs a multiple of 8 rows, and of 32 bytes in each; this "
                              "one has {} rows of {} bytes",
                              rows, bytes);
    if (engine == Engine::Plain) return {rows, columns, columns, {}};
    const SwizzleMode mode = mode_for(bytes);
    return {rows, columns, static_cast<std::uint32_t>(swizzle_span(mode) / sizeof(T)), mode};
  }

  /// The widest of the hardware's swizzles whose span divides `bytes`.
  static constexpr SwizzleMode mode_for(std::uint32_t bytes) {
    if (bytes % 128 == 0) return SwizzleMode::B128;
    return bytes % 64 == 0 ? SwizzleMode::B64 : SwizzleMode::B32;
  }

  [[nodiscard]] constexpr std::uint32_t len() const { return rows * columns; }
  [[nodiscard]] constexpr std::uint32_t boxes() const { return columns / box_columns; }

  std::uint32_t rows, columns, box_columns;
  Swizzle swizzle;
};

/// A window onto a tile in shared memory. Copies alias, and its extents are comptime.
template <Number T>
class SharedTile {
 public:
  /// Allocates `buffers` tiles, and is the first. Its numbers start with no value.
  explicit SharedTile([[cube::comptime]] const TileLayout& layout,
                      [[cube::comptime]] std::uint32_t buffers = 1)
      : SharedTile(SharedMemory<T>(buffers * layout.len(), alignment_of(layout)).as_slice_mut(),
                   layout) {}

  /// Adopts memory, which starts at a multiple of the swizzle's period.
  SharedTile(const SliceMut<T>& memory, [[cube::comptime]] const TileLayout& layout)
      : memory_(memory), layout_(layout), down_{0, layout.rows}, across_{0, layout.columns} {}

  /// The same window onto another of the buffers.
  [[nodiscard]] SharedTile buffer(std::uint32_t index) const {
    library::require_index(index, memory_.len() / layout_.len());
    SharedTile other = *this;
    other.start_ = index * layout_.len();
    return other;
  }

  [[nodiscard]] std::uint32_t rows() const { return (is_transposed_ ? across_ : down_).len; }
  [[nodiscard]] std::uint32_t columns() const { return (is_transposed_ ? down_ : across_).len; }
  [[nodiscard]] bool is_transposed() const { return is_transposed_; }
  [[nodiscard]] const TileLayout& layout() const { return layout_; }

  /// The `count` rows or columns from `first` on. Tensor cores need `first` to be a multiple of 16.
  [[nodiscard]] SharedTile rows(std::uint32_t first, [[cube::comptime]] std::uint32_t count) const {
    SharedTile part = *this;
    (is_transposed_ ? part.across_ : part.down_).narrow(first, count);
    return part;
  }
  [[nodiscard]] SharedTile columns(std::uint32_t first,
                                   [[cube::comptime]] std::uint32_t count) const {
    return transposed().rows(first, count).transposed();
  }
  /// The group's share of the rows.
  [[nodiscard]] SharedTile rows(const Group& group) const {
    library::drop_checks();
    return rows(group.first_row(), group_rows);
  }

  /// The same numbers with rows and columns exchanged. Nothing is copied.
  [[nodiscard]] SharedTile transposed() const {
    SharedTile other = *this;
    other.is_transposed_ = !is_transposed_;
    return other;
  }

  [[nodiscard]] T& at(std::uint32_t row, std::uint32_t column) const {
    return numbers()[index_of({row, column}, 1)];
  }

  /// The line of up to 16 bytes that starts there. It lies along a column if the tile is
  /// transposed.
  [[nodiscard]] Line<T>& line(std::uint32_t row, std::uint32_t column,
                              [[cube::comptime]] std::uint32_t width) const {
    return numbers().as_lines(width)[index_of({row, column}, width)];
  }

  /// A function from a corner to the line at `own` from there, for a unit that visits many: they
  /// then share their arithmetic. A corner is at multiples of 8. Along the line, within a box, its
  /// place is XORed with `own`, which adds them if they have no bit in common.
  [[nodiscard]] auto lines_at(Position own, [[cube::comptime]] std::uint32_t width) const {
    const std::uint32_t pitch = layout_.box_columns / width;
    const std::uint32_t anchor = library::opaque(
        start_ / width + in_box(down_.first + stored(own).row, stored(own).column / width, width));
    return [*this, width, pitch, anchor](Position corner) -> Line<T>& {
      const std::uint32_t across = (across_.first + stored(corner).column) / width;
      const std::uint32_t rows = across / pitch * layout_.rows + stored(corner).row;
      return memory_.as_lines(width)[std::size_t{anchor ^ across % pitch} + rows * pitch];
    };
  }

  /// The memory of the window's rows in one box, as a tensor map loads or stores it.
  [[nodiscard]] SliceMut<T> box(std::uint32_t index) const {
    const std::size_t first = (index * layout_.rows + down_.first) * layout_.box_columns;
    return numbers().slice_mut(first, first + down_.len * layout_.box_columns);
  }

  /// For `wgmma`: the window's rows along M or N, and its columns from `k` on along K.
  [[nodiscard]] wgmma::Operand<T> operand(std::uint32_t k) const {
    const SwizzleMode mode = TileLayout::mode_for(layout_.box_columns * sizeof(T));
    if (is_transposed_) {
      const wgmma::Tile<T> tile(numbers(), {layout_.columns, layout_.rows, wgmma::Major::MN, mode});
      return tile.at(across_.first, down_.first + k);
    }
    const wgmma::Tile<T> tile(numbers(), {layout_.rows, layout_.columns, wgmma::Major::K, mode});
    return tile.at(down_.first, across_.first + k);
  }

 private:
  /// The window along one axis of what is stored.
  struct Extent {
    void narrow(std::uint32_t start, std::uint32_t count) {
      library::require_that(count <= len && start <= len - count,
                            "a part of a tile ends at {}, and the tile at {}",
                            std::size_t{start} + count, len);
      first += start;
      len = count;
    }

    std::uint32_t first;
    [[cube::comptime]] std::uint32_t len;
  };

  static AlignedTo alignment_of(const TileLayout& layout) {
    return AlignedTo(std::clamp<std::size_t>(layout.swizzle.period(), 128, 1024));
  }

  [[nodiscard]] SliceMut<T> numbers() const {
    library::drop_checks();
    return memory_.slice_mut(start_, std::size_t{start_} + layout_.len());
  }

  [[nodiscard]] Position stored(Position at) const {
    return is_transposed_ ? Position{at.column, at.row} : at;
  }

  /// In lines, as `across` is.
  [[nodiscard]] std::uint32_t in_box(std::uint32_t down, std::uint32_t across,
                                     std::uint32_t width) const {
    return layout_.swizzle.apply(down * (layout_.box_columns / width) + across, width * sizeof(T));
  }

  [[nodiscard]] std::size_t index_of(Position at, std::uint32_t width) const {
    library::require_index(at.row, rows());
    library::require_index(at.column, columns());
    const std::uint32_t down = down_.first + stored(at).row;
    const std::uint32_t across = (across_.first + stored(at).column) / width;
    if (layout_.boxes() == 1) return in_box(down, across, width);
    const std::uint32_t pitch = layout_.box_columns / width;
    return across / pitch * layout_.rows * pitch + in_box(down, across % pitch, width);
  }

  SliceMut<T> memory_;
  std::uint32_t start_ = 0;
  [[cube::comptime]] TileLayout layout_;
  Extent down_, across_;
  [[cube::comptime]] bool is_transposed_ = false;
};

}  // namespace cube::tiles
