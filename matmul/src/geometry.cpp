#include "cube/matmul/geometry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "cube/client/error.hpp"
#include "numbers.hpp"

namespace cube::matmul::detail {
namespace {

void require_matrices(const Dims& shape) {
  if (shape.size() >= 2) return;
  throw Error(fmt::format("matmul takes matrices, with at least 2 axes, and one shape is {}",
                          shape.to_string()));
}

/// An axis of one number is contiguous whatever its stride, but the other makes longer lines.
bool is_better_transposed(const Dims& shape, const Dims& strides) {
  const std::size_t last = shape.size() - 1;
  const auto run = [&](std::size_t axis) {
    return strides[axis] == 1 ? shape[axis] : std::size_t{shape[axis] == 1};
  };
  return run(last - 1) > run(last);
}

std::uint32_t alignment_of(const Geometry& geometry, std::uint64_t address,
                           std::uint32_t element_bytes) {
  const std::size_t last = geometry.rank() - 1;
  if (geometry.strides[last] != 1 || geometry.strides[last - 1] == 0) return 0;
  std::uint64_t bits = address | row_bytes;
  for (std::size_t axis = 0; axis < last; ++axis) {
    if (geometry.shape[axis] != 1) bits |= geometry.strides[axis] * element_bytes;
  }
  return 1U << std::countr_zero(bits);
}

}  // namespace

Geometry Geometry::of_tensor(const Dims& shape, const Dims& strides, std::uint64_t address,
                             std::uint32_t element_bytes) {
  require_matrices(shape);
  const std::size_t last = shape.size() - 1;
  Geometry geometry{shape, strides};
  if (is_better_transposed(shape, strides)) {
    geometry = {with_matrix(shape, shape[last], shape[last - 1]),
                with_matrix(strides, strides[last], strides[last - 1])};
    geometry.transpose();
  }
  // Strides that are never used take the values that suit every kernel.
  geometry.strides = with_matrix(
      geometry.strides, geometry.stored_rows() == 1 ? row_bytes : geometry.strides[last - 1],
      geometry.stored_columns() == 1 ? 1 : geometry.strides[last]);

  Storage& storage = geometry.storage;
  storage.alignment = alignment_of(geometry, address, element_bytes);
  const std::uint32_t widest = std::min(storage.alignment, line_bytes) / element_bytes;
  storage.line_width = std::gcd(std::max(widest, 1U), geometry.stored_columns());
  return geometry;
}

Geometry Geometry::of_view(const Dims& shape, std::uint32_t line_width) {
  require_matrices(shape);
  if (!std::has_single_bit(line_width) || shape[shape.size() - 1] % line_width != 0) {
    throw Error(fmt::format(
        "the lines of a view of shape {} must have a width that is a power of two and divides its "
        "rows, not {}",
        shape.to_string(), line_width));
  }
  return {shape,
          library::compact_strides(with_matrix(shape, 1, 1)),
          {.line_width = line_width, .is_view = true}};
}

Dims Geometry::logical_shape() const { return with_matrix(shape, rows(), columns()); }

BatchAxes::BatchAxes(const Geometry& geometry, const Dims& batch_shape) {
  struct Plain {
    std::size_t repeats, extent, stride;
  };
  std::array<Plain, max_rank> inner_first{};
  std::size_t count = 0;
  std::size_t repeats = 1;
  const std::size_t own_rank = geometry.rank() - 2;
  for (std::size_t back = 1; back <= std::min(own_rank, batch_shape.size()); ++back) {
    const Plain axis{repeats, geometry.shape[own_rank - back], geometry.strides[own_rank - back]};
    repeats *= batch_shape[batch_shape.size() - back];
    if (axis.extent == 1 || axis.stride == 0) continue;
    if (count != 0) {
      Plain& inner = inner_first[count - 1];
      if (axis.repeats == inner.repeats * inner.extent &&
          axis.stride == inner.stride * inner.extent) {
        inner.extent *= axis.extent;
        continue;
      }
    }
    inner_first[count++] = axis;
  }
  while (count-- != 0) {
    const Plain& axis = inner_first[count];
    axes.push({Divisor(axis.repeats), Divisor(axis.extent), axis.stride});
  }
}

BoxedShape box_shape(const Geometry& geometry, const BatchAxes& batch_axes, std::size_t box_rows,
                     std::size_t box_columns) {
  std::array<std::size_t, max_rank> shape{};
  std::array<std::size_t, max_rank> strides{};
  std::array<std::size_t, max_rank> box{};
  std::size_t rank = 0;
  const auto add = [&](std::size_t extent, std::size_t stride, std::size_t side) {
    shape[rank] = extent;
    strides[rank] = stride;
    box[rank++] = side;
  };
  for (const BatchAxis& axis : batch_axes.axes) add(axis.extent.value(), axis.stride, 1);
  add(geometry.stored_rows(), geometry.strides[geometry.rank() - 2], box_rows);
  add(geometry.stored_columns(), 1, box_columns);
  const auto first = [&](const auto& numbers) { return Dims(std::span(numbers).first(rank)); };
  return {first(shape), first(strides), first(box)};
}

MatrixLayout::MatrixLayout(const Geometry& geometry, const Dims& batch_shape, std::uint32_t width)
    : batch_axes_(geometry, batch_shape),
      batches_(library::element_count(batch_shape)),
      rows_(geometry.stored_rows()),
      columns_(geometry.stored_columns()),
      row_lines_(geometry.strides[geometry.rank() - 2] / width),
      column_stride_(geometry.strides[geometry.rank() - 1]),
      width_(width),
      is_contiguous_(column_stride_ == 1) {}

}  // namespace cube::matmul::detail
