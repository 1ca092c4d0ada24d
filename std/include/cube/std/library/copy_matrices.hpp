// Copies a batch of matrices between views, a patch for each cube.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cube/collective.hpp"
#include "cube/overlap.hpp"
#include "cube/std/library.hpp"
#include "cube/std/view.hpp"

namespace cube::detail {

/// This unit's lines of a patch with rows of `columns` numbers.
struct PatchLines {
  [[nodiscard]] std::uint32_t turns() const { return numbers / width / Patches::units; }
  [[nodiscard]] std::uint32_t row(std::uint32_t turn) const {
    return turn * Patches::units * width / columns + unit_pos() * width / columns;
  }
  [[nodiscard]] std::uint32_t column(std::uint32_t turn) const {
    return turn * Patches::units * width % columns + unit_pos() * width % columns;
  }
  [[nodiscard]] Coords3d position(const Coords3d& origin, std::uint32_t turn) const {
    return {origin[0], origin[1] + row(turn), origin[2] + column(turn)};
  }

  [[cube::comptime]] std::uint32_t numbers, columns, width;
};

template <class Out, class In>
[[cube::kernel]] void copy_patches(const ViewMut<Line<Out>, Coords3d>& target,
                                   const View<Line<In>, Coords3d>& source, const Patches& patches,
                                   [[cube::comptime]] bool transposes,
                                   [[cube::comptime]] bool overlaps) {
  if (overlaps) overlap_launches();
  const std::uint32_t numbers = patches.rows * patches.columns;
  const PatchLines writes{numbers, patches.columns, target.vector_size()};
  const PatchLines reads{numbers, transposes ? patches.rows : patches.columns,
                         source.vector_size()};
  // Neighbouring cubes write side by side, which memory rewards more than reading so.
  const std::uint32_t row_of_patches = cube_pos_x() / patches.across;
  const Coords3d to{row_of_patches / patches.down,
                    std::size_t{row_of_patches % patches.down} * patches.rows,
                    std::size_t{cube_pos_x() % patches.across} * patches.columns};
  const Coords3d from = transposes ? Coords3d{to[0], to[2], to[1]} : to;

  LocalArray<Line<In>> held(reads.turns());
  for (const std::uint32_t turn : unroll(reads.turns()))
    held[turn] = source.read_checked(reads.position(from, turn));
  if (!transposes) {
    for (const std::uint32_t turn : unroll(writes.turns()))
      target.write_checked(writes.position(to, turn), Line<Out>(held[turn]));
    return;
  }

  // The padding spreads a column over the banks.
  const std::uint32_t pitch = reads.columns + divide_up(4U, sizeof(Out));
  SharedMemory<Out> patch(patches.columns * pitch);
  for (const std::uint32_t turn : unroll(reads.turns())) {
    const Line<Out> line(held[turn]);
    for (const std::uint32_t lane : unroll(reads.width))
      patch[reads.row(turn) * pitch + reads.column(turn) + lane] = line[lane];
  }
  sync_cube();
  for (const std::uint32_t turn : unroll(writes.turns())) {
    auto line = Line<Out>::filled(writes.width, Out{});
    for (const std::uint32_t lane : unroll(writes.width))
      line[lane] = patch[(writes.column(turn) + lane) * pitch + writes.row(turn)];
    target.write_checked(writes.position(to, turn), line);
  }
}

}  // namespace cube::detail

namespace cube::library {

struct Copying {
  bool transposes = false, checked = false;
  /// Whether its launch overlaps those around it, which suits a copy between short kernels.
  bool overlaps = false;
};

/// Fills `target` with `source` or its transpose, and with zeros where that has no number.
///
/// Both are by (batch, row, column), which count numbers, and have lines whose widths are powers of
/// two. Those are equal unless it transposes.
template <class Out, class In>
void copy_matrices(const Client& client, const ViewMut<Line<Out>, Coords3d>& target,
                   const View<Line<In>, Coords3d>& source, const Copying& how) {
  const auto [batches, rows, columns] = target.shape();
  const detail::Patches patches(rows, columns, std::max(target.vector_size(), source.vector_size()),
                                how.transposes);
  const CubeCount count(batches * patches.down * patches.across);
  launch_checked_if<detail::copy_patches<Out, In>>(how.checked, client, count,
                                                   detail::Patches::units, target, source, patches,
                                                   how.transposes, how.overlaps);
}

}  // namespace cube::library
