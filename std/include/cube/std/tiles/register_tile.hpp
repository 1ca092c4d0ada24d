// A matrix in the registers of a group.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cube/mma.hpp"
#include "cube/std/tiles/shared_tile.hpp"

namespace cube::tiles {

/// Which numbers of a tile each unit holds: some rows, by some columns. Those count as *slots*.
/// An axis of extent 1 has one slot in every unit.
struct Spread {
  [[nodiscard]] constexpr bool is_plain() const { return engine == Engine::Plain; }
  [[nodiscard]] constexpr std::uint32_t row_slots() const {
    return rows == 1 || is_plain() ? 1 : 2;
  }
  [[nodiscard]] constexpr std::uint32_t column_slots() const {
    return columns == 1 || is_plain() ? columns : columns / 4;
  }
  [[nodiscard]] constexpr std::uint32_t width() const { return row_slots() * column_slots(); }

  /// In the order that tensor cores use. An axis of extent 1 takes any slot.
  [[nodiscard]] constexpr std::uint32_t lane(std::uint32_t row_slot,
                                             std::uint32_t column_slot) const {
    if (columns == 1) return row_slot % row_slots();
    return row_slots() == 1 ? column_slot : column_slot / 2 * 4 + row_slot * 2 + column_slot % 2;
  }

  [[nodiscard]] std::uint32_t row(std::uint32_t slot) const {
    if (rows == 1) return 0;
    if (is_plain()) return unit_pos() % group_rows;
    return plane_pos() % 4 * 16 + unit_pos_plane() / 4 + 8 * slot;
  }
  [[nodiscard]] std::uint32_t column(std::uint32_t slot) const {
    return (columns == 1 || is_plain() ? 0 : unit_pos_plane() % 4 * 2) + column_step(slot);
  }
  /// How far that is from the unit's first column.
  [[nodiscard]] constexpr std::uint32_t column_step(std::uint32_t slot) const {
    return is_plain() ? slot : slot / 2 * 8 + slot % 2;
  }

  /// Calls `visit(row_slot, column_slot)` for each of the unit's numbers.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for (const std::uint32_t column_slot : unroll(column_slots())) {
      for (const std::uint32_t row_slot : unroll(row_slots())) visit(row_slot, column_slot);
    }
  }

  [[cube::comptime]] Engine engine;
  [[cube::comptime]] std::uint32_t rows, columns;
};

/// It has 64 rows or 1, and a multiple of 8 columns up to 256, or 1. An axis of extent 1 broadcasts.
template <Number T>
class RegisterTile {
 public:
  /// `numbers` are this unit's.
  RegisterTile(const Spread& spread, const Line<T>& numbers) : spread_(spread), numbers_(numbers) {
    const auto [engine, rows, columns] = spread;
    library::require_comptime(
        (rows == 1 || rows == group_rows) && (columns == 1 || (columns % 8 == 0 && columns - 1 < 256)),
        "a register tile has 64 rows or 1, and a multiple of 8 columns up to 256 or 1, not {}x{}",
        rows, columns);
  }

  /// Converts each number as C++ does.
  template <class From>
  explicit RegisterTile(const RegisterTile<From>& other)
      : spread_(other.spread()), numbers_(other.numbers()) {}

  /// A tile of `function(position)`.
  template <class Function>
  static RegisterTile generated(const Spread& spread, const Function& function) {
    RegisterTile tile = filled(spread, T{});
    spread.for_each([&](std::uint32_t row, std::uint32_t column) {
      tile.own(row, column) = static_cast<T>(function(Position{spread.row(row), spread.column(column)}));
    });
    return tile;
  }
  static RegisterTile filled(const Spread& spread, T value) {
    return {spread, Line<T>::filled(std::clamp(spread.width(), 1U, 256U), value)};
  }

  [[nodiscard]] std::uint32_t rows() const { return spread_.rows; }
  [[nodiscard]] std::uint32_t columns() const { return spread_.columns; }
  [[nodiscard]] const Spread& spread() const { return spread_; }
  [[nodiscard]] const Line<T>& numbers() const { return numbers_; }

  /// This unit's number in those slots, which are comptime.
  [[nodiscard]] T own(std::uint32_t row_slot, std::uint32_t column_slot) const {
    return numbers_[spread_.lane(row_slot, column_slot)];
  }
  T& own(std::uint32_t row_slot, std::uint32_t column_slot) {
    return numbers_[spread_.lane(row_slot, column_slot)];
  }

  /// The `count` columns from `first` on. Both are comptime, and multiples of 8.
  [[nodiscard]] RegisterTile columns(std::uint32_t first, std::uint32_t count) const {
    const Spread part{spread_.engine, rows(), count};
    return {part, mma::part(numbers_, first / 8 * (part.width() * 8 / count), part.width())};
  }

  /// Sets each number to `function(number, position)`.
  template <class Function>
  void map(const Function& function) {
    spread_.for_each([&](std::uint32_t row, std::uint32_t column) {
      const Position at{spread_.row(row), spread_.column(column)};
      own(row, column) = static_cast<T>(function(own(row, column), at));
    });
  }

  /// A column, with each row combined by `op`, which is associative and commutative.
  template <class Op>
  [[nodiscard]] RegisterTile reduce_rows(const Op& op) const {
    return fold_rows(op).join_rows(op);
  }

  /// The two halves of `reduce_rows`. The first combines only what each unit holds, so a running
  /// total can put off the second.
  template <class Op>
  [[nodiscard]] RegisterTile fold_rows(const Op& op) const {
    // One chain would wait for each of its results.
    constexpr std::uint32_t most_chains = 4;
    const std::uint32_t chains = std::min(spread_.column_slots(), most_chains);
    RegisterTile totals = filled({spread_.engine, rows(), 1}, T{});
    for (const std::uint32_t row : unroll(spread_.row_slots())) {
      T parts[most_chains];
      for (const std::uint32_t column : unroll(spread_.column_slots())) {
        T& part = parts[column % chains];
        part = column < chains ? own(row, column) : static_cast<T>(op(part, own(row, column)));
      }
      for (const std::uint32_t i : unroll(1U, chains)) parts[0] = static_cast<T>(op(parts[0], parts[i]));
      totals.own(row, 0) = parts[0];
    }
    return totals;
  }
  template <class Op>
  [[nodiscard]] RegisterTile join_rows(const Op& op) const {
    return spread_.is_plain() ? *this : joined(op, 0, 2);
  }

  /// A row, with each column combined by `op`. The whole group calls it.
  template <class Op>
  [[nodiscard]] RegisterTile reduce_columns(const Group& group, const Op& op) const {
    const Spread row{spread_.engine, 1, columns()};
    RegisterTile totals = filled(row, T{});
    spread_.for_each([&](std::uint32_t slot, std::uint32_t column) {
      T& total = totals.own(0, column);
      total = slot == 0 ? own(0, column) : static_cast<T>(op(total, own(slot, column)));
    });
    if (rows() == 1) return totals;
    totals = totals.joined(op, spread_.is_plain() ? 0 : 2, 5);

    const std::uint32_t planes = group.units() / plane_units;
    SharedMemory<T> by_plane(cube_dim() / plane_units * columns());
    if (unit_pos_plane() < (spread_.is_plain() || columns() == 1 ? 1 : 4)) {
      totals.map([&](T total, Position at) { return by_plane[plane_pos() * columns() + at.column] = total; });
    }
    group.sync();
    totals.map([&](T /*own*/, Position at) {
      const std::uint32_t first = group.index * planes * columns() + at.column;
      T total = by_plane[first];
      for (const std::uint32_t i : unroll(1U, planes)) total = static_cast<T>(op(total, by_plane[first + i * columns()]));
      return total;
    });
    group.sync();
    return totals;
  }

 private:
  /// Combines the units of a plane that differ in these bits of their place.
  template <class Op>
  [[nodiscard]] RegisterTile joined(const Op& op, std::uint32_t first_bit,
                                    std::uint32_t end_bit) const {
    RegisterTile totals = *this;
    for (const std::uint32_t bit : unroll(first_bit, end_bit)) {
      totals.map([&](T x, Position /*at*/) { return op(x, plane_shuffle_xor(x, 1U << bit)); });
    }
    return totals;
  }

  Spread spread_;
  Line<T> numbers_;
};

/// The tile of `function(numbers...)`, with the tiles broadcast to one shape.
template <class Function, class First, class... Rest>
auto map(const Function& function, const RegisterTile<First>& first,
         const RegisterTile<Rest>&... rest) {
  using Result = std::remove_cvref_t<std::invoke_result_t<const Function&, First, Rest...>>;
  Spread spread = first.spread();
  [[maybe_unused]] const auto widen = [&](const Spread& other) {
    library::require_comptime(
        other.columns == spread.columns || other.columns == 1 || spread.columns == 1,
        "tiles of {} and of {} columns do not broadcast", spread.columns, other.columns);
    spread = {spread.engine, std::max(spread.rows, other.rows), std::max(spread.columns, other.columns)};
  };
  (widen(rest.spread()), ...);
  auto result = RegisterTile<Result>::filled(spread, Result{});
  spread.for_each([&](std::uint32_t row, std::uint32_t column) {
    result.own(row, column) = function(first.own(row, column), rest.own(row, column)...);
  });
  return result;
}

#define CUBE_DETAIL_TILE_OPERATOR(symbol)                                               \
  template <class T>                                                                    \
  RegisterTile<T> operator symbol(const RegisterTile<T>& a, const RegisterTile<T>& b) { \
    return map([](T x, T y) { return static_cast<T>(x symbol y); }, a, b);              \
  }
CUBE_DETAIL_TILE_OPERATOR(+)
CUBE_DETAIL_TILE_OPERATOR(-)
CUBE_DETAIL_TILE_OPERATOR(*)
CUBE_DETAIL_TILE_OPERATOR(/)
#undef CUBE_DETAIL_TILE_OPERATOR

/// A column of `first`, `first + 1` and so on.
inline RegisterTile<int> row_numbers(const Group& group, int first = 0) {
  return RegisterTile<int>::generated({group.engine, group_rows, 1},
                                      [&](Position at) { return first + static_cast<int>(at.row); });
}

/// A row of `count` such numbers.
inline RegisterTile<int> column_numbers(const Group& group, std::uint32_t count, int first = 0) {
  const Spread spread{group.engine, 1, count};
  const std::uint32_t own = library::opaque(first + spread.column(0));
  auto numbers = RegisterTile<int>::filled(spread, 0);
  for (const std::uint32_t slot : unroll(spread.column_slots()))
    numbers.own(0, slot) = static_cast<int>(own + spread.column_step(slot));
  return numbers;
}

}  // namespace cube::tiles
