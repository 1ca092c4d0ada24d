// How a group's units share a tile.
#pragma once

#include <cstdint>

#include "cube/std/tiles/crew.hpp"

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
    return plane_pos() % 4 * 16 + unit_pos_plane() / 4 + row_step(slot);
  }
  [[nodiscard]] std::uint32_t column(std::uint32_t slot) const {
    return (columns == 1 || is_plain() ? 0 : unit_pos_plane() % 4 * 2) + column_step(slot);
  }
  /// How far those are from the unit's first row and column.
  [[nodiscard]] constexpr std::uint32_t row_step(std::uint32_t slot) const {
    return rows == 1 ? 0 : 8 * slot;
  }
  [[nodiscard]] constexpr std::uint32_t column_step(std::uint32_t slot) const {
    return is_plain() ? slot : slot / 2 * 8 + slot % 2;
  }

  /// A CPU has too few registers for a wide tile, and would take long to compile a copy of the code
  /// for each column. So such a tile is in memory, and loops go over it.
  [[nodiscard]] constexpr bool is_in_memory() const { return is_plain() && columns > 32; }

  /// Calls `visit(row_slot, column_slot)` for each of the unit's numbers. The slots are comptime
  /// unless the tile `is_in_memory`.
  template <class Visit>
  void for_each(const Visit& visit) const {
    if (is_in_memory()) {
#pragma nounroll
      for (std::uint32_t slot = 0; slot < columns; ++slot) visit(0U, slot);
      return;
    }
    for (const std::uint32_t column_slot : unroll(column_slots())) {
      for (const std::uint32_t row_slot : unroll(row_slots())) visit(row_slot, column_slot);
    }
  }

  [[cube::comptime]] Engine engine;
  [[cube::comptime]] std::uint32_t rows, columns;
};

/// One unit's numbers of a tile. Copies are deep.
template <Number T>
class Share {
 public:
  /// The numbers start with no value.
  explicit Share(const Spread& spread) : spread_(spread), line_(T{}) {
    const auto [engine, rows, columns] = spread;
    library::require_comptime(
        (rows == 1 || rows == group_rows) &&
            (columns == 1 || (columns % 8 == 0 && columns - 1 < 256)),
        "a register tile has 64 rows or 1, and a multiple of 8 columns up to 256 or 1, not {}x{}",
        rows, columns);
    if (spread.is_in_memory()) {
      memory_ = LocalArray<T>(columns).as_slice_mut();
    } else {
      line_ = Line<T>::filled(spread.width(), T{});
    }
  }
  Share(const Spread& spread, const Line<T>& line) : spread_(spread), line_(line) {}

  Share(const Share& other) : Share(other.spread_) { *this = other; }
  Share(Share&&) noexcept = default;
  Share& operator=(const Share& other) {  // NOLINT(bugprone-unhandled-self-assignment): it is safe.
    library::require_comptime(
        spread_.rows == other.spread_.rows && spread_.columns == other.spread_.columns,
        "a tile of {} columns cannot be assigned one of {}, or of other rows", spread_.columns,
        other.spread_.columns);
    if (spread_.is_in_memory()) {
      spread_.for_each([&](std::uint32_t row, std::uint32_t column) {
        set(row, column, other.get(row, column));
      });
    } else {
      line_ = other.line_;
    }
    return *this;
  }
  ~Share() = default;

  [[nodiscard]] const Spread& spread() const { return spread_; }
  /// Whichever of these the spread calls for.
  [[nodiscard]] const Line<T>& line() const { return line_; }
  [[nodiscard]] const SliceMut<T>& memory() const { return memory_; }

  [[nodiscard]] T get(std::uint32_t row_slot, std::uint32_t column_slot) const {
    library::drop_checks();
    return spread_.is_in_memory() ? memory_[column_slot]
                                  : line_[spread_.lane(row_slot, column_slot)];
  }
  void set(std::uint32_t row_slot, std::uint32_t column_slot, T number) {
    library::drop_checks();
    (spread_.is_in_memory() ? memory_[column_slot] : line_[spread_.lane(row_slot, column_slot)]) =
        number;
  }

 private:
  Spread spread_;
  Line<T> line_;
  SliceMut<T> memory_;
};

}  // namespace cube::tiles
