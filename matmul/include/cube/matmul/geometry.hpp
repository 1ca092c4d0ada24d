// Where the numbers of a batch of matrices are, apart from their type.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/data/sequence.hpp"
#include "cube/matmul/plan.hpp"
#include "cube/std/layout.hpp"

namespace cube::matmul::detail {

/// The matrices as they are stored, which is with the last axis contiguous if either is.
struct Geometry {
  /// Each throws `Error` for fewer than two axes.
  static Geometry of_tensor(const Dims& shape, const Dims& strides, std::uint64_t address,
                            std::uint32_t element_bytes);
  static Geometry of_view(const Dims& shape, std::uint32_t line_width);

  [[nodiscard]] std::size_t rank() const { return shape.size(); }
  [[nodiscard]] std::size_t stored_rows() const { return shape[rank() - 2]; }
  [[nodiscard]] std::size_t stored_columns() const { return shape[rank() - 1]; }
  [[nodiscard]] bool is_row_major() const { return storage.order == MatrixOrder::RowMajor; }

  [[nodiscard]] std::size_t rows() const { return shape[rank() - (is_row_major() ? 2 : 1)]; }
  [[nodiscard]] std::size_t columns() const { return shape[rank() - (is_row_major() ? 1 : 2)]; }
  [[nodiscard]] Dims batch_shape() const { return std::span(shape.begin(), rank() - 2); }
  /// The batch shape, the rows and the columns.
  [[nodiscard]] Dims logical_shape() const;

  void transpose() {
    storage.order = is_row_major() ? MatrixOrder::ColumnMajor : MatrixOrder::RowMajor;
  }

  Dims shape;
  /// In numbers. Those of a view count its matrices.
  Dims strides;
  Storage storage;
};

/// One axis along which a batch's matrices differ.
struct BatchAxis {
  [[nodiscard]] std::uint32_t coordinate(std::uint32_t batch) const {
    return extent.split(repeats.divide(batch)).remainder;
  }

  /// How many batches in a row have the same coordinate.
  Divisor repeats;
  Divisor extent;
  std::size_t stride = 0;
};

/// Finds the matrix for each batch of the result, counted in row-major order.
struct BatchAxes {
  /// Merges what axes it can, and leaves out those that broadcast to `batch_shape`.
  BatchAxes(const Geometry& geometry, const Dims& batch_shape);

  [[nodiscard]] std::size_t offset(std::size_t batch) const {
    std::size_t sum = 0;
    for (const BatchAxis& axis : axes) {
      sum += axis.coordinate(static_cast<std::uint32_t>(batch)) * axis.stride;
    }
    return sum;
  }

  /// Outermost first.
  Sequence<BatchAxis> axes;
};

/// What a tensor map is made from.
struct BoxedShape {
  Dims shape, strides, box;
};

BoxedShape box_shape(const Geometry& geometry, const BatchAxes& batch_axes, std::size_t box_rows,
                     std::size_t box_columns);

/// A tensor map takes far longer over a missing row than over one that it reads. So a box of `rows`
/// that reaches past the last is loaded in a few pieces of this many.
constexpr std::uint32_t piece_of(std::uint32_t rows) {
  for (const std::uint32_t count : {4, 3, 5, 2}) {
    if (rows % (8 * count) == 0 && rows / count >= 16) return rows / count;
  }
  return rows;
}

/// From (batch, stored row, stored column) to a line of memory.
class MatrixLayout : public LayoutBase<MatrixLayout, Coords3d, Coords1d> {
 public:
  MatrixLayout(const Geometry& geometry, const Dims& batch_shape, std::uint32_t width);

  [[nodiscard]] Coords3d shape() const { return {batches_, rows_, columns_}; }

  /// The batch is never out of range.
  [[nodiscard]] bool is_in_bounds(const Coords3d& pos) const {
    return static_cast<std::uint32_t>(pos[1]) < rows_ &&
           static_cast<std::uint32_t>(pos[2]) < columns_;
  }

  [[nodiscard]] Coords1d to_source_pos(const Coords3d& pos) const {
    const std::size_t along = is_contiguous_ ? pos[2] / width_ : pos[2] * column_stride_;
    return batch_axes_.offset(pos[0]) / width_ + pos[1] * row_lines_ + along;
  }

 private:
  BatchAxes batch_axes_;
  std::uint32_t batches_, rows_, columns_;
  std::size_t row_lines_, column_stride_;
  [[cube::comptime]] std::uint32_t width_;
  [[cube::comptime]] bool is_contiguous_;
};

}  // namespace cube::matmul::detail
