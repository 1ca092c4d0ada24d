// Copies a batch of matrices between views, a patch for each cube.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cube/gpu/overlap.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/std/detail/patch.hpp"
#include "cube/std/library.hpp"
#include "cube/std/view.hpp"

namespace cube::detail {

template <class Out, class In>
[[cube::kernel]] void copy_patches(const ViewMut<Line<Out>, Coords3d>& target,
                                   const View<Line<In>, Coords3d>& source, const Patches& patches,
                                   [[cube::comptime]] bool transposes,
                                   [[cube::comptime]] bool overlaps) {
  if (overlaps) overlap_launches();
  const PatchLines writes(patches, false, target.vector_size());
  const PatchLines reads(patches, transposes, source.vector_size());
  const Coords3d to = own_patch(patches);
  const Coords3d from = transposes ? Coords3d{to[0], to[2], to[1]} : to;

  LocalArray<Line<In>> held(reads.turns());
  for (const std::uint32_t turn : unroll(reads.turns()))
    held[turn] = source.read_checked(reads.position(from, turn));
  if (!transposes) {
    for (const std::uint32_t turn : unroll(writes.turns()))
      target.write_checked(writes.position(to, turn), Line<Out>(held[turn]));
    return;
  }

  const TurnedPatch<Out> patch(reads, held);
  sync_cube();
  for (const std::uint32_t turn : unroll(writes.turns()))
    target.write_checked(writes.position(to, turn), patch.read(writes, turn));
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
  const detail::Patches patches(client.properties(), rows, columns,
                                std::max(target.vector_size(), source.vector_size()),
                                how.transposes);
  const CubeCount count(batches * patches.count);
  launch_checked_if<detail::copy_patches<Out, In>>(how.checked, client, count, patches.units,
                                                   target, source, patches, how.transposes,
                                                   how.overlaps);
}

}  // namespace cube::library
