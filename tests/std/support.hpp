// Layouts as a user would write them.
#pragma once

#include <cube/std.hpp>

#include "support/device.hpp"

namespace test {

/// Has only the two members that a layout needs.
struct RowMajor {
  std::size_t rows, columns;

  [[nodiscard]] cube::Coords2d shape() const { return {rows, columns}; }
  [[nodiscard]] std::size_t to_source_pos(cube::Coords2d pos) const {
    const auto [row, column] = pos;
    return row * columns + column;
  }
};

struct Flattened {
  cube::Coords2d source;

  [[nodiscard]] std::size_t shape() const { return source[0] * source[1]; }
  [[nodiscard]] cube::Coords2d to_source_pos(std::size_t i) const {
    return {i / source[1], i % source[1]};
  }
};

struct Transposed {
  cube::Coords2d source;

  [[nodiscard]] cube::Coords2d shape() const { return {source[1], source[0]}; }
  [[nodiscard]] static cube::Coords2d to_source_pos(cube::Coords2d pos) { return {pos[1], pos[0]}; }
};

/// Rejects what lies above the diagonal.
struct LowerTriangle {
  cube::Coords2d source;

  [[nodiscard]] cube::Coords2d shape() const { return source; }
  [[nodiscard]] static cube::Coords2d to_source_pos(cube::Coords2d pos) { return pos; }
  [[nodiscard]] cube::CheckedPos<cube::Coords2d> to_source_pos_checked(cube::Coords2d pos) const {
    return {pos, cube::in_bounds(pos, source) && pos[1] <= pos[0]};
  }
};

}  // namespace test
