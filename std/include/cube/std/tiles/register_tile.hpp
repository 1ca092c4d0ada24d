// A matrix in the registers of a group.
#pragma once

#include <algorithm>
#include <cstdint>
#include <type_traits>

#include "cube/gpu/mma.hpp"
#include "cube/std/tiles/shared_tile.hpp"
#include "cube/std/tiles/spread.hpp"

namespace cube::tiles {

/// It has 64 rows or 1, and a multiple of 8 columns up to 256, or 1. An axis of extent 1
/// broadcasts.
template <Number T>
class RegisterTile {
 public:
  /// For tensor cores: `numbers` are this unit's, in their order.
  RegisterTile(const Spread& spread, const Line<T>& numbers) : share_(spread, numbers) {}

  /// Converts each number as C++ does.
  template <class From>
  explicit RegisterTile(const RegisterTile<From>& other)
      : RegisterTile(other.spread().is_in_memory()
                         ? by_slots(other.spread(),
                                    [&](auto row, auto column) { return other.own(row, column); })
                         : RegisterTile(other.spread(), Line<T>(other.numbers()))) {}

  /// A tile of `function(position)`.
  template <class Function>
  static RegisterTile generated(const Spread& spread, const Function& function) {
    return by_slots(spread, [&](std::uint32_t row, std::uint32_t column) {
      return function(Position{spread.row(row), spread.column(column)});
    });
  }
  static RegisterTile filled(const Spread& spread, T value) {
    return by_slots(spread, [&](std::uint32_t /*row*/, std::uint32_t /*column*/) { return value; });
  }
  /// A tile of `function(row_slot, column_slot)`.
  template <class Function>
  static RegisterTile by_slots(const Spread& spread, const Function& function) {
    RegisterTile tile(spread);
    spread.for_each([&](std::uint32_t row, std::uint32_t column) {
      tile.set(row, column, static_cast<T>(function(row, column)));
    });
    return tile;
  }

  [[nodiscard]] const Spread& spread() const { return share_.spread(); }
  [[nodiscard]] std::uint32_t rows() const { return spread().rows; }
  [[nodiscard]] std::uint32_t columns() const { return spread().columns; }
  [[nodiscard]] const Share<T>& share() const { return share_; }
  [[nodiscard]] const Line<T>& numbers() const { return share_.line(); }

  /// This unit's number in those slots.
  [[nodiscard]] T own(std::uint32_t row_slot, std::uint32_t column_slot) const {
    return share_.get(row_slot, column_slot);
  }
  void set(std::uint32_t row_slot, std::uint32_t column_slot, T number) {
    share_.set(row_slot, column_slot, number);
  }

  /// The `count` columns from `first` on. Both are comptime, and multiples of 8.
  [[nodiscard]] RegisterTile columns(std::uint32_t first, std::uint32_t count) const {
    library::require_comptime(first % 8 == 0 && first + count <= columns(),
                              "a tile of {} columns has no part from {} on of that size", columns(),
                              first);
    const Spread part{spread().engine, rows(), count};
    const std::uint32_t passed = spread().is_plain() ? first : first / 4;
    return by_slots(
        part, [&](std::uint32_t row, std::uint32_t column) { return own(row, passed + column); });
  }

  /// Sets each number to `function(number, position)`.
  template <class Function>
  void map(const Function& function) {
    spread().for_each([&](std::uint32_t row, std::uint32_t column) {
      const Position at{spread().row(row), spread().column(column)};
      set(row, column, static_cast<T>(function(own(row, column), at)));
    });
  }

  /// Calls `visit(number, position)` once for each position, in one of the units that hold it.
  template <class Visit>
  void for_each(const Visit& visit) const {
    const Spread whole{spread().engine, group_rows, 8};
    if ((rows() == 1 && whole.row(0) != 0) || (columns() == 1 && whole.column(0) != 0)) return;
    spread().for_each([&](std::uint32_t row, std::uint32_t column) {
      visit(own(row, column), Position{spread().row(row), spread().column(column)});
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
    return by_slots({spread().engine, rows(), 1}, [&](std::uint32_t row, std::uint32_t /*column*/) {
      // One chain would wait for each of its results.
      constexpr std::uint32_t most_chains = 4;
      const std::uint32_t chains = std::min(spread().column_slots(), most_chains);
      T parts[most_chains];
      for (const std::uint32_t column : unroll(spread().column_slots())) {
        T& part = parts[column % chains];
        part = column < chains ? own(row, column) : static_cast<T>(op(part, own(row, column)));
      }
      for (const std::uint32_t i : unroll(1U, chains))
        parts[0] = static_cast<T>(op(parts[0], parts[i]));
      return parts[0];
    });
  }
  template <class Op>
  [[nodiscard]] RegisterTile join_rows(const Op& op) const {
    return spread().is_plain() ? *this : joined(op, 0, 2);
  }

  /// A row, with each column combined by `op`. The whole group calls it.
  template <class Op>
  [[nodiscard]] RegisterTile reduce_columns(const Group& group, const Op& op) const {
    auto totals =
        by_slots({spread().engine, 1, columns()}, [&](std::uint32_t /*row*/, std::uint32_t column) {
          return spread().row_slots() == 1 ? own(0, column)
                                           : static_cast<T>(op(own(0, column), own(1, column)));
        });
    if (rows() == 1) return totals;
    totals = totals.joined(op, spread().is_plain() ? 0 : 2, 5);

    const std::uint32_t planes = group.units() / plane_units;
    SharedMemory<T> by_plane(cube_dim() / plane_units * columns());
    if (unit_pos_plane() < (spread().is_plain() || columns() == 1 ? 1 : 4)) {
      totals.map([&](T total, Position at) {
        return by_plane[plane_pos() * columns() + at.column] = total;
      });
    }
    group.sync();
    totals.map([&](T /*own*/, Position at) {
      const std::uint32_t first = group.index * planes * columns() + at.column;
      T total = by_plane[first];
      for (const std::uint32_t i : unroll(1U, planes))
        total = static_cast<T>(op(total, by_plane[first + i * columns()]));
      return total;
    });
    group.sync();
    return totals;
  }

 private:
  explicit RegisterTile(const Spread& spread) : share_(spread) {}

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

  Share<T> share_;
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
    spread = {spread.engine, std::max(spread.rows, other.rows),
              std::max(spread.columns, other.columns)};
  };
  (widen(rest.spread()), ...);
  return RegisterTile<Result>::by_slots(spread, [&](std::uint32_t row, std::uint32_t column) {
    return function(first.own(row, column), rest.own(row, column)...);
  });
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

/// The numbers of rows and columns are less than this, which lets neighbours share their checks.
inline constexpr std::uint32_t number_limit = 1U << 30;

/// A column of `first`, `first + 1` and so on.
inline RegisterTile<int> row_numbers(const Group& group, std::uint32_t first = 0) {
  return RegisterTile<int>::generated({group.engine, group_rows, 1},
                                      [&](Position at) { return first + at.row; });
}

/// A row of `count` such numbers.
inline RegisterTile<int> column_numbers(const Group& group, std::uint32_t count,
                                        std::uint32_t first = 0) {
  const Spread spread{group.engine, 1, count};
  const std::uint32_t own = library::opaque(first + spread.column(0)) % number_limit;
  return RegisterTile<int>::by_slots(spread, [&](std::uint32_t /*row*/, std::uint32_t slot) {
    return own + spread.column_step(slot);
  });
}

}  // namespace cube::tiles
