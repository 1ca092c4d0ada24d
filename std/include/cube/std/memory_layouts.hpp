// The layouts that lead to an item of memory.
//
// Shapes and strides are given in numbers, and `width` is that of the memory's lines. A layout
// whose position is one index counts lines; `FixedDimLayout` counts numbers on every axis.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/data/tensor.hpp"
#include "cube/std/detail/index_math.hpp"
#include "cube/std/layout.hpp"

namespace cube {
namespace detail {

inline void require_multiple(std::size_t number, std::size_t width) {
  require_comptime(width != 0, "the width of a line must not be 0");
  require_that(number % width == 0, "lines of width {} do not divide the extent or stride {}",
               width, number);
}

/// A line must be contiguous and aligned, wherever it starts.
template <class C>
void require_whole_lines(const C& shape, const C& strides, std::size_t width) {
  const std::size_t rank = axes_of(shape, strides).last;
  if (width == 1) return;
  require_comptime(rank != 0, "lines of width {} need an axis to lie along", width);
  require_that(along(strides, rank - 1) == 1,
               "lines of width {} need a last stride of 1, and it is {}", width,
               along(strides, rank - 1));
  require_multiple(along(shape, rank - 1), width);
  for (const std::size_t axis : unroll(rank - 1)) require_multiple(along(strides, axis), width);
}

}  // namespace detail

/// `count` numbers with no gaps.
class PlainLayout : public LayoutBase<PlainLayout, Coords1d, Coords1d> {
 public:
  explicit PlainLayout(std::size_t count, [[cube::comptime]] std::size_t width = 1)
      : width_(width) {
    detail::require_multiple(count, width);
    lines_ = count / width;
    narrow_ = detail::is_narrow(lines_);
  }

  [[nodiscard]] std::size_t line_width() const { return width_; }
  [[nodiscard]] Coords1d shape() const { return detail::narrowed(lines_, narrow_); }
  [[nodiscard]] static Coords1d to_source_pos(Coords1d pos) { return pos; }

 private:
  std::size_t lines_;
  [[cube::comptime]] std::size_t width_;
  [[cube::comptime]] bool narrow_;
};

/// `rows` rows of `columns` numbers, which start `pitch` apart.
class StridedLayout : public LayoutBase<StridedLayout, Coords1d, Coords1d> {
 public:
  StridedLayout(std::size_t rows, std::size_t columns, std::size_t pitch,
                [[cube::comptime]] std::size_t width = 1)
      : width_(width) {
    detail::require_multiple(columns, width);
    detail::require_multiple(pitch, width);
    lines_ = rows * (columns / width);
    row_ = detail::Divisor(columns / width);
    padding_ = pitch / width - columns / width;
    narrow_ = detail::is_narrow(rows | columns | pitch) &&
              detail::is_narrow(rows * pitch | rows * columns);
  }

  [[nodiscard]] std::size_t line_width() const { return width_; }
  [[nodiscard]] Coords1d shape() const { return detail::narrowed(lines_, narrow_); }

  [[nodiscard]] Coords1d to_source_pos(Coords1d pos) const {
    if (!narrow_) return pos + row_.divide(pos) * padding_;
    const auto line = static_cast<std::uint32_t>(pos);
    return line + row_.divide(line) * static_cast<std::uint32_t>(padding_);
  }

 private:
  std::size_t lines_;
  detail::Divisor row_;
  /// It wraps around if the rows overlap, and so does the sum that it is part of.
  std::size_t padding_;
  [[cube::comptime]] std::size_t width_;
  [[cube::comptime]] bool narrow_;
};

/// Any strides, in the row-major order of a shape.
class PermutedLayout : public LayoutBase<PermutedLayout, Coords1d, Coords1d> {
 public:
  PermutedLayout(const CoordsDyn& shape, const CoordsDyn& strides,
                 [[cube::comptime]] std::size_t width = 1)
      : PermutedLayout(shape, strides, shape, width) {}

  /// In the order of `reference`. Axes of size 1, and missing outer axes, broadcast.
  PermutedLayout(const CoordsDyn& shape, const CoordsDyn& strides, const CoordsDyn& reference,
                 [[cube::comptime]] std::size_t width = 1)
      : rank_(reference.size()), width_(width) {
    detail::require_whole_lines(shape, strides, width);
    detail::require_comptime(shape.size() <= rank_, "a shape of {} axes cannot broadcast to {}",
                             shape.size(), rank_);
    const std::size_t missing = rank_ - shape.size();
    std::size_t all_bits = 0;
    std::size_t reach = 0;
    for (const std::size_t axis : unroll(rank_)) {
      const std::size_t own = axis < missing ? 1 : shape[axis - missing];
      detail::require_that(own == 1 || own == reference[axis],
                           "an extent of {} cannot broadcast to {}", own, reference[axis]);
      const bool is_last = axis + 1 == rank_;
      const std::size_t extent = reference[axis] / (is_last ? width : 1);
      if (axis >= missing && own != 1) {
        strides_[axis] = strides[axis - missing] / (is_last ? 1 : width);
      }
      extents_[axis] = detail::Divisor(extent);
      lines_ *= extent;
      reach += (extent - 1) * strides_[axis];
      all_bits |= extent;
    }
    narrow_ = detail::is_narrow(all_bits | lines_ | reach);
  }

  template <class T>
  explicit PermutedLayout(const Tensor<T>& tensor)
      : PermutedLayout(tensor.shape(), tensor.strides(), tensor.line_width()) {}
  template <class T>
  PermutedLayout(const Tensor<T>& tensor, const CoordsDyn& reference)
      : PermutedLayout(tensor.shape(), tensor.strides(), reference, tensor.line_width()) {}

  [[nodiscard]] std::size_t line_width() const { return width_; }
  [[nodiscard]] Coords1d shape() const { return detail::narrowed(lines_, narrow_); }

  [[nodiscard]] Coords1d to_source_pos(Coords1d pos) const {
    return narrow_ ? offset_of(static_cast<std::uint32_t>(pos)) : offset_of(pos);
  }

 private:
  template <class Index>
  [[nodiscard]] Index offset_of(Index rest) const {
    Index offset = 0;
    for (const std::size_t step : unroll(rank_)) {
      const std::size_t axis = rank_ - 1 - step;
      const Index outer = axis == 0 ? 0 : extents_[axis].divide(rest);
      const Index digit = rest - outer * static_cast<Index>(extents_[axis].value());
      offset += digit * static_cast<Index>(strides_[axis]);
      rest = outer;
    }
    return offset;
  }

  [[cube::comptime]] std::size_t rank_, width_;
  [[cube::comptime]] bool narrow_;
  // These three count lines.
  std::size_t lines_ = 1;
  detail::Divisor extents_[max_rank];
  std::size_t strides_[max_rank]{};
};

/// A tensor in row-major order, by the cheapest layout that fits it. Built in a kernel, where only
/// the device knows the strides, it is always `Permuted`.
class LinearLayout : public LayoutBase<LinearLayout, Coords1d, Coords1d> {
 public:
  enum class Kind : std::uint8_t { Plain, Strided, Permuted };

  LinearLayout(const Dims& shape, const Dims& strides, [[cube::comptime]] std::size_t width = 1)
      : LinearLayout(shape, strides, shape, width) {}

  /// In the order of `reference`. Axes of size 1, and missing outer axes, broadcast.
  LinearLayout(const Dims& shape, const Dims& strides, const Dims& reference,
               [[cube::comptime]] std::size_t width = 1) {
    std::size_t all_bits = 0;
    for (const std::size_t axis : unroll(shape.size())) all_bits |= shape[axis];
    for (const std::size_t axis : unroll(strides.size())) all_bits |= strides[axis];
    for (const std::size_t axis : unroll(reference.size())) all_bits |= reference[axis];
    if (detail::is_known_number(all_bits)) {
      *this = cheapest(shape, strides, reference, width);
    } else {
      permuted_ = PermutedLayout(shape, strides, reference, width);
    }
  }

  template <class T>
  explicit LinearLayout(const Tensor<T>& tensor)
      : LinearLayout(tensor.shape(), tensor.strides(), tensor.line_width()) {}
  template <class T>
  LinearLayout(const Tensor<T>& tensor, const Dims& reference)
      : LinearLayout(tensor.shape(), tensor.strides(), reference, tensor.line_width()) {}

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] std::size_t line_width() const { return permuted_.line_width(); }
  [[nodiscard]] Coords1d shape() const { return permuted_.shape(); }

  [[nodiscard]] Coords1d to_source_pos(Coords1d pos) const {
    if (kind_ == Kind::Plain) return pos;
    return kind_ == Kind::Strided ? strided_.to_source_pos(pos) : permuted_.to_source_pos(pos);
  }

 private:
  LinearLayout() = default;
  static LinearLayout cheapest(const Dims& shape, const Dims& strides, const Dims& reference,
                               std::size_t width);

  [[cube::comptime]] Kind kind_ = Kind::Permuted;
  StridedLayout strided_{0, 0, 0};
  PermutedLayout permuted_{CoordsDyn(), CoordsDyn()};
};

/// `Σ pos[axis] * strides[axis]`. A position in the middle of a line names that line.
template <class C>
class FixedDimLayout : public LayoutBase<FixedDimLayout<C>, C, Coords1d> {
 public:
  FixedDimLayout(const C& shape, const C& strides, [[cube::comptime]] std::size_t width = 1)
      : shape_(shape), strides_(strides), width_(width) {
    detail::require_whole_lines(shape, strides, width);
    std::size_t all_bits = 0;
    for (const std::size_t axis : unroll(detail::rank_of(shape))) {
      all_bits |= static_cast<std::size_t>(detail::along(shape, axis));
      all_bits |= static_cast<std::size_t>(detail::along(strides, axis));
    }
    narrow_ = detail::is_narrow(all_bits);
  }

  template <class T>
  explicit FixedDimLayout(const Tensor<T>& tensor)
      : FixedDimLayout(detail::coords_from<C>(tensor.shape(), tensor.rank()),
                       detail::coords_from<C>(tensor.strides(), tensor.rank()),
                       tensor.line_width()) {}

  [[nodiscard]] std::size_t line_width() const { return width_; }

  [[nodiscard]] C shape() const {
    C shape = shape_;
    for (const std::size_t axis : unroll(detail::rank_of(shape))) {
      detail::along(shape, axis) = detail::narrowed(detail::along(shape, axis), narrow_);
    }
    return shape;
  }

  [[nodiscard]] Coords1d to_source_pos(const C& pos) const {
    std::size_t line = 0;
    for (const std::size_t axis : detail::axes_of(pos, shape_)) {
      const auto coordinate = static_cast<std::size_t>(detail::along(pos, axis));
      const std::size_t stride = detail::narrowed(detail::along(strides_, axis), narrow_);
      const bool is_along_lines = width_ != 1 && axis + 1 == detail::rank_of(pos);
      line += is_along_lines ? coordinate / width_ : coordinate * (stride / width_);
    }
    return line;
  }

 private:
  C shape_;
  C strides_;
  [[cube::comptime]] std::size_t width_;
  [[cube::comptime]] bool narrow_;
};

}  // namespace cube
