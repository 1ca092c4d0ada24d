#include "cube/matmul/batch.hpp"

namespace cube::matmul {
namespace {

tiles::Schedule cells_of(const Extents& extents, const Blueprint& blueprint) {
  using detail::divide_up;
  constexpr std::uint32_t band_rows = 2048;
  const std::uint32_t height = blueprint.block_m() * blueprint.cluster_m;
  const tiles::Grid grid{std::size_t{extents.batches} * extents.splits,
                         divide_up(extents.m, height),
                         divide_up(extents.n, blueprint.block_n() * blueprint.cluster_n)};
  // Cubes that read the same part of the larger operand are much faster if they are neighbours.
  const bool is_tall = extents.n < extents.m && extents.n <= band_rows;
  return tiles::Schedule::banded(grid, is_tall ? 1 : divide_up(band_rows, height));
}

}  // namespace

BandedSchedule::BandedSchedule(const Extents& extents, const Blueprint& blueprint)
    : cells_(cells_of(extents, blueprint)),
      batches_(extents.batches),
      steps_(extents.steps),
      steps_per_split_(extents.steps_per_split) {}

}  // namespace cube::matmul
