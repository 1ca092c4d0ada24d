#include "cube/matmul/batch.hpp"

#include <fmt/format.h>

#include "cube/error.hpp"
#include "numbers.hpp"

namespace cube::matmul {

BandedSchedule::BandedSchedule(const Extents& extents, const Blueprint& blueprint)
    : steps_(extents.steps), steps_per_split_(extents.steps_per_split) {
  using detail::divide_up;
  using detail::Divisor;
  constexpr std::size_t band_rows = 2048;
  const std::size_t rows = divide_up(extents.m, blueprint.block_m() * blueprint.cluster_m);
  const std::size_t columns = divide_up(extents.n, blueprint.block_n() * blueprint.cluster_n);
  const std::size_t slots = std::size_t{extents.batches} * extents.splits;
  if (rows * columns > detail::max_extent / blueprint.cluster_cubes() / slots) {
    throw Error(fmt::format("matmul takes up to {} blocks, and this has {} times {}x{}",
                            detail::max_extent, slots, rows, columns));
  }
  const std::size_t height =
      std::min(rows, divide_up(band_rows, blueprint.block_m() * blueprint.cluster_m));
  len_ = slots * rows * columns;
  per_matrix_ = Divisor(rows * columns);
  batches_ = Divisor(extents.batches);
  per_band_ = Divisor(height * columns);
  height_ = Divisor(height);
  last_height_ = Divisor(rows % height);
  whole_bands_ = rows / height;
}

}  // namespace cube::matmul
