#include "cube/matmul/batch.hpp"

#include <fmt/format.h>

#include "cube/error.hpp"
#include "numbers.hpp"

namespace cube::matmul {
namespace {

tiles::Schedule cells_of(const Extents& extents, const Blueprint& blueprint) {
  using detail::divide_up;
  constexpr std::uint32_t band_rows = 2048;
  const std::uint32_t height = blueprint.block_m() * blueprint.cluster_m;
  const tiles::Grid grid{std::size_t{extents.batches} * extents.splits,
                         divide_up(extents.m, height),
                         divide_up(extents.n, blueprint.block_n() * blueprint.cluster_n)};
  if (grid.rows * grid.columns > detail::max_extent / blueprint.cluster_cubes() / grid.layers) {
    throw Error(fmt::format("matmul takes up to {} blocks, and this has {} times {}x{}",
                            detail::max_extent, grid.layers, grid.rows, grid.columns));
  }
  return tiles::Schedule::banded(grid, divide_up(band_rows, height));
}

}  // namespace

BandedSchedule::BandedSchedule(const Extents& extents, const Blueprint& blueprint)
    : cells_(cells_of(extents, blueprint)),
      batches_(extents.batches),
      steps_(extents.steps),
      steps_per_split_(extents.steps_per_split) {}

}  // namespace cube::matmul
