// How the activations reach shared memory: as they lie, or gathered.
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

template <class T>
struct Activations {
  /// With a gather, it only has the layout.
  tiles::Source<T> source;
  /// One or none.
  Sequence<Gather> gather;
  Slice<Line<T>> lines;
  std::uint32_t depth;
};

template <class T>
class ActivationRing {
 public:
  ActivationRing(const Activations<T>& given, [[cube::comptime]] const Blueprint& blueprint)
      : given_(given),
        blueprint_(blueprint),
        fetcher_(blueprint.crew, given.source),
        tiles_(given.source.layout(), blueprint.stages) {}

  [[nodiscard]] bool copies_run_on() const {
    return given_.gather.len() != 0 || fetcher_.copies_run_on();
  }

  [[nodiscard]] tiles::SharedTile<T> tile(std::uint32_t stage) const {
    library::drop_checks();
    return tiles_.buffer(stage);
  }

  /// The rows that this loader gathers. Those past the block's end repeat its last.
  [[nodiscard]] Sequence<Spot> spots_of(const Rows& rows) const {
    Sequence<Spot> spots;
    for (const Gather& gather : given_.gather) {
      for (const std::uint32_t turn : unroll(divide_up(blueprint_.rows, rows_in_turn())))
        spots.push(
            gather.row(rows.first + std::min(turn * rows_in_turn() + own_row(), rows.len - 1)));
    }
    return spots;
  }

  void load(std::uint32_t stage, Barrier& full, const Rows& rows, const Sequence<Spot>& spots,
            std::uint32_t column) const {
    library::drop_checks();
    if (given_.gather.len() != 0) return gather(given_.gather[0], tile(stage), rows, spots, column);
    for (const std::uint32_t part : unroll(blueprint_.widths)) {
      const std::uint32_t row = part * blueprint_.grain();
      if (is_used(row, rows))
        fetcher_.start(tile(stage).rows(row, blueprint_.grain()), full, {0, rows.first + row},
                       column);
    }
  }

 private:
  static constexpr std::uint32_t width = tiles::Source<T>::line_width, lines_across = 8;

  [[nodiscard]] std::uint32_t rows_in_turn() const {
    return blueprint_.crew.loaders / lines_across;
  }
  [[nodiscard]] std::uint32_t own_row() const { return blueprint_.crew.loader() / lines_across; }

  /// Whether the products of a block that short read this row.
  [[nodiscard]] bool is_used(std::uint32_t row, const Rows& rows) const {
    return row < blueprint_.grain() || row / blueprint_.grain() * blueprint_.grain() < rows.len;
  }

  void gather(const Gather& gather, const tiles::SharedTile<T>& tile, const Rows& rows,
              const Sequence<Spot>& spots, std::uint32_t first_column) const {
    if (blueprint_.rows < rows_in_turn() && own_row() >= blueprint_.rows) return;
    const std::uint32_t own_column = blueprint_.crew.loader() % lines_across * width;
    const auto line_at = tile.lines_at({own_row(), own_column}, width);
    for (const std::uint32_t box : unroll(blueprint_.depth / (lines_across * width))) {
      const std::uint32_t passed = box * lines_across * width,
                          k = first_column + passed + own_column;
      const Spot column = gather.column(k, rows.matrix);
      for (const std::uint32_t turn : unroll(spots.len())) {
        if (!is_used(turn * rows_in_turn(), rows)) continue;
        bool exists = k < given_.depth;
        for (const std::uint32_t axis : unroll(gather.axes))
          exists &= spots[turn].at[axis] + column.at[axis] < gather.extents[axis];
        copy_async_or_zero(line_at({turn * rows_in_turn(), passed}),
                           given_.lines[spots[turn].line + column.line], exists);
      }
    }
  }

  const Activations<T>& given_;
  [[cube::comptime]] Blueprint blueprint_;
  tiles::Fetcher<T> fetcher_;
  tiles::SharedTile<T> tiles_;
};

}  // namespace cube::products::detail
