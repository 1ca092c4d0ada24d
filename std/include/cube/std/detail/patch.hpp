// A cube's patch of a matrix, which it transposes through shared memory.
#pragma once

#include <cstdint>

#include "cube/std/coords.hpp"
#include "cube/std/detail/plans.hpp"
#include "cube/std/detail/trusted.hpp"

namespace cube::detail {

/// The (batch, row, column) of its first number. Neighbouring cubes write side by side, which
/// memory rewards more than reading so.
inline Coords3d own_patch(const Patches& patches) {
  const auto [row_of_patches, column] = patches.across.split(cube_pos_x());
  const auto [batch, row] = patches.down.split(row_of_patches);
  return {batch, std::size_t{row} * patches.rows, std::size_t{column} * patches.columns};
}

/// This unit's lines of the patch, or of its transpose.
struct PatchLines {
  PatchLines(const Patches& patches, bool is_transposed, std::uint32_t line_width)
      : units(patches.units),
        rows(is_transposed ? patches.columns : patches.rows),
        columns(is_transposed ? patches.rows : patches.columns),
        width(line_width) {}

  [[nodiscard]] std::uint32_t turns() const { return rows * columns / width / units; }
  [[nodiscard]] std::uint32_t row(std::uint32_t turn) const {
    return turn * units * width / columns + unit_pos() * width / columns;
  }
  [[nodiscard]] std::uint32_t column(std::uint32_t turn) const {
    return turn * units * width % columns + unit_pos() * width % columns;
  }
  [[nodiscard]] Coords3d position(const Coords3d& origin, std::uint32_t turn) const {
    return {origin[0], origin[1] + row(turn), origin[2] + column(turn)};
  }

  [[cube::comptime]] std::uint32_t units, rows, columns, width;
};

/// It can be read after a barrier.
template <class T>
class TurnedPatch {
 public:
  template <class From>
  TurnedPatch(const PatchLines& reads, const LocalArray<Line<From>>& held)
      // The padding spreads a column over the banks.
      : pitch_(reads.columns + divide_up(4U, sizeof(T))), numbers_(reads.rows * pitch_) {
    for (const std::uint32_t turn : unroll(reads.turns())) {
      const Line<T> line(held[turn]);
      for (const std::uint32_t lane : unroll(reads.width))
        poke(numbers_, reads.row(turn) * pitch_ + reads.column(turn) + lane, line[lane]);
    }
  }

  [[nodiscard]] Line<T> read(const PatchLines& writes, std::uint32_t turn) const {
    auto line = Line<T>::filled(writes.width, T{});
    for (const std::uint32_t lane : unroll(writes.width))
      line[lane] = peek(numbers_, (writes.column(turn) + lane) * pitch_ + writes.row(turn));
    return line;
  }

 private:
  [[cube::comptime]] std::uint32_t pitch_;
  SharedMemory<T> numbers_;
};

}  // namespace cube::detail
