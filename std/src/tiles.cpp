// The host's part of the tile layer.
#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cube/client/error.hpp"
#include "cube/std/tiles/matrices.hpp"
#include "cube/std/tiles/schedule.hpp"

namespace cube::tiles {

bool RowIndex::has_lines(const Dims& shape, const Dims& strides, std::uint64_t address,
                         std::size_t element_bytes, std::uint32_t line_width) {
  if (shape.size() == 0) return false;
  const std::size_t last = shape.size() - 1;
  if (library::element_count(shape) == 0) return true;
  bool has = strides[last] == 1 && shape[last] % line_width == 0 &&
             address % (element_bytes * line_width) == 0;
  for (std::size_t axis = 0; axis < last; ++axis)
    has &= shape[axis] == 1 || strides[axis] % line_width == 0;
  return has;
}

RowIndex::RowIndex(const Dims& shape, const Dims& strides, std::uint64_t address,
                   std::size_t element_bytes, std::uint32_t line_width)
    : shape_(shape), strides_(strides) {
  if (shape.size() < 2 || shape.size() > max_tensor_map_rank ||
      std::ranges::max(shape) > Schedule::max_len) {
    throw Error(fmt::format("tiles come from a tensor of 2 to 5 axes, each of up to {}, not {}",
                            Schedule::max_len, shape.to_string()));
  }
  if (!has_lines(shape, strides, address, element_bytes, line_width)) {
    throw Error(
        fmt::format("tiles need rows that are contiguous, with a length, strides and a start that "
                    "are multiples "
                    "of {} numbers, and this tensor has the shape {} and the strides {}",
                    line_width, shape.to_string(), strides.to_string()));
  }
}

Dims RowIndex::box(std::uint32_t rows, std::uint32_t columns) const {
  std::vector<std::size_t> sides(shape_.size() - 2, 1);
  sides.insert(sides.end(), {rows, columns});
  return sides;
}

Schedule::Schedule(const Grid& grid, std::size_t band_rows, bool is_folded)
    : is_folded_(is_folded) {
  const std::size_t len = library::element_count({grid.layers, grid.rows, grid.columns});
  if (len > max_len) {
    throw Error(fmt::format("a schedule takes up to {} blocks, and this has {} times {}x{}",
                            max_len, grid.layers, grid.rows, grid.columns));
  }
  const std::size_t height = std::max<std::size_t>(std::min(grid.rows, band_rows), 1);
  len_ = len;
  per_layer_ = library::Divisor(grid.rows * grid.columns);
  per_band_ = library::Divisor(height * grid.columns);
  height_ = library::Divisor(height);
  last_height_ = library::Divisor(grid.rows % height);
  whole_bands_ = grid.rows / height;
}

std::uint32_t Schedule::cubes(const DeviceProperties& device, std::uint32_t resident,
                              std::uint32_t cluster_cubes) const {
  const std::uint32_t at_once =
      library::divide_up(device.multiprocessors * resident, cluster_cubes);
  return std::min(at_once, library::divide_up(len_, is_folded_ ? 2 : 1)) * cluster_cubes;
}

}  // namespace cube::tiles
