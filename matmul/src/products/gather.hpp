// Operands whose rows lie anywhere.
#pragma once

#include <array>

#include "blocks.hpp"

namespace cube::products::detail {

inline constexpr std::uint32_t max_axes = 3;

/// The share of a row, or of a column, in the place of a line. Its numbers may wrap round.
struct Spot {
  std::uint32_t line = 0;
  std::array<std::uint32_t, max_axes> at{};
};

/// A matrix whose lines of 16 bytes lie anywhere: each is at the sum of its row's spot and its
/// column's, and is zeros if that is not within the extents. Rows by index, and the windows of a
/// convolution, are both such.
struct Gather {
  library::Function<Spot(std::uint32_t)> row;
  /// Of a column and the matrix of weights.
  library::Function<Spot(std::uint32_t, std::uint32_t)> column;
  std::array<std::uint32_t, max_axes> extents{};
  [[cube::comptime]] std::uint32_t axes = 0;
};

/// The loaders call its methods together.
template <class T>
struct Gathered {
  /// Those that this loader gathers for a tile of `count` rows. Past the block's end they repeat
  /// its last.
  [[nodiscard]] Sequence<Spot> spots_of(const Rows& rows, std::uint32_t count) const {
    Sequence<Spot> spots;
    for (const std::uint32_t turn : unroll(divide_up(count, rows_in_turn())))
      spots.push(
          gather.row(rows.first + std::min(turn * rows_in_turn() + own_row(), rows.len - 1)));
    return spots;
  }

  /// Fills the rows for which `is_used(row)` holds.
  template <class IsUsed>
  void load(const tiles::SharedTile<T>& tile, const Sequence<Spot>& spots, std::uint32_t matrix,
            std::uint32_t first_column, const IsUsed& is_used) const {
    library::drop_checks();
    if (tile.rows() < rows_in_turn() && own_row() >= tile.rows()) return;
    const std::uint32_t own_column = crew.loader() % lines_across * width;
    const auto line_at = tile.lines_at({own_row(), own_column}, width);
    for (const std::uint32_t box : unroll(tile.columns() / (lines_across * width))) {
      const std::uint32_t passed = box * lines_across * width,
                          k = first_column + passed + own_column;
      const Spot column = gather.column(k, matrix);
      for (const std::uint32_t turn : unroll(spots.len())) {
        if (!is_used(turn * rows_in_turn())) continue;
        bool exists = k < depth;
        for (const std::uint32_t axis : unroll(gather.axes))
          exists &= spots[turn].at[axis] + column.at[axis] < gather.extents[axis];
        copy_async_or_zero(line_at({turn * rows_in_turn(), passed}),
                           lines[spots[turn].line + column.line], exists);
      }
    }
  }

  Gather gather;
  Slice<Line<T>> lines;
  std::uint32_t depth;
  [[cube::comptime]] tiles::Crew crew;

 private:
  static constexpr std::uint32_t width = tiles::Source<T>::line_width, lines_across = 8;

  [[nodiscard]] std::uint32_t rows_in_turn() const { return crew.loaders / lines_across; }
  [[nodiscard]] std::uint32_t own_row() const { return crew.loader() / lines_across; }
};

}  // namespace cube::products::detail
