// Between shared tiles and registers.
#pragma once

#include <cstdint>

#include "cube/std/tiles/register_tile.hpp"

namespace cube::tiles {

/// In a square of 16 rows by two lines of `width`, where the line starts that this unit names to
/// `mma::load_matrices` or `store_matrices`. The square's quarters go down and then across, as an
/// operand A has them, or else across first, as two operands B have them. `is_transposed` lines lie
/// along the columns.
inline Position quarter_line(bool goes_down, bool is_transposed, std::uint32_t width = 8) {
  const std::uint32_t quarter = unit_pos_plane() / 8;
  const std::uint32_t line = unit_pos_plane() % 8;
  const std::uint32_t row = 8 * (goes_down ? quarter % 2 : quarter / 2);
  const std::uint32_t column = width * (goes_down ? quarter / 2 : quarter % 2);
  return is_transposed ? Position{row, column + line} : Position{row + line, column};
}

namespace detail {

template <class T>
bool moves_in_squares(Engine engine, const SharedTile<T>& tile) {
  library::require_comptime(tile.rows() == group_rows, "a group holds 64 rows of a tile, not {}",
                            tile.rows());
  return engine != Engine::Plain && sizeof(T) == 2 && tile.columns() % 16 == 0;
}

/// A function from a column to this unit's line of the plane's square there.
template <class T>
auto squares_of(const SharedTile<T>& tile) {
  constexpr std::uint32_t width = library::line_bytes / sizeof(T);
  const auto lines = tile.rows(plane_pos() % 4 * 16, 16)
                         .lines_at(quarter_line(true, tile.is_transposed(), width), width);
  return [lines](std::uint32_t column) -> Line<T>& { return lines({0, column}); };
}

/// Of 4-byte numbers, neighbouring rows would meet in the same banks, so every other row starts
/// in the other half of its box.
template <class T>
void store_pairs(const RegisterTile<T>& tile, const SharedTile<T>& shared) {
  const Spread& spread = tile.spread();
  const bool staggers =
      sizeof(T) == 4 && shared.layout().box_columns == 32 && tile.columns() % 32 == 0;
  const bool swaps = staggers && spread.row(0) % 2 != 0;
  const auto lines = shared.lines_at({spread.row(0), spread.column(0) + (swaps ? 16 : 0)}, 2);
  spread.for_each([&](std::uint32_t row, std::uint32_t column) {
    if (column % 2 != 0) return;
    const auto pair = [&](std::uint32_t slot) {
      return mma::part(tile.numbers(), spread.lane(row, slot), 2);
    };
    lines({8 * row, 4 * column}) =
        select(Line<bool>(swaps), pair(staggers ? column ^ 4 : column), pair(column));
  });
}

}  // namespace detail

/// The numbers of a shared tile of 64 rows.
template <class T>
RegisterTile<T> load(const Group& group, const SharedTile<T>& shared) {
  library::drop_checks();
  const Spread spread{group.engine, group_rows, shared.columns()};
  if (!detail::moves_in_squares(group.engine, shared)) {
    return RegisterTile<T>::generated(spread,
                                      [&](Position at) { return shared.at(at.row, at.column); });
  }
  auto numbers = Line<T>::filled(spread.width(), T{});
  const auto line_at = detail::squares_of(shared);
  for (const std::uint32_t square : unroll(shared.columns() / 16)) {
    const Line<T> part = mma::load_matrices(line_at(16 * square), 4, shared.is_transposed());
    for (const std::uint32_t lane : unroll(8U)) numbers[8 * square + lane] = part[lane];
  }
  return {spread, numbers};
}

/// The reverse. Other units see the numbers after a barrier, and `wgmma` or a tensor map only if
/// `fence_async_shared` comes before that.
template <class T>
void store(const RegisterTile<T>& tile, const SharedTile<T>& shared) {
  library::drop_checks();
  library::require_comptime(tile.rows() == group_rows && tile.columns() == shared.columns(),
                            "a tile of {} columns cannot be stored in one of {}", tile.columns(),
                            shared.columns());
  const Spread& spread = tile.spread();
  if (detail::moves_in_squares(spread.engine, shared) &&
      device_properties().has(Feature::StoreMatrices)) {
    const auto line_at = detail::squares_of(shared);
    for (const std::uint32_t square : unroll(tile.columns() / 16)) {
      mma::store_matrices(line_at(16 * square), mma::part(tile.numbers(), 8 * square, 8),
                          shared.is_transposed());
    }
  } else if (spread.is_plain() || shared.is_transposed()) {
    spread.for_each([&](std::uint32_t row, std::uint32_t column) {
      shared.at(spread.row(row), spread.column(column)) = tile.own(row, column);
    });
  } else {
    detail::store_pairs(tile, shared);
  }
}

}  // namespace cube::tiles
