// Views that read small numbers as `value * scale`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/std/view.hpp"

namespace cube {

/// Two signed numbers of 4 bits, the first in the low bits. Wider words that are packed lowest bits
/// first are the same bytes.
enum class Int4x2 : std::uint8_t {};

/// Each is from -8 to 7.
constexpr Int4x2 pack_int4(int first, int second) {
  return static_cast<Int4x2>((first & 15) | (second & 15) << 4);
}

namespace detail {

/// Both the computation of a quantized view, and the layout that says where it can be read.
template <class Real, class Stored, class Scale, class C>
class Dequantizer {
  static_assert(
      sizeof(Lane<Stored>) == 1,
      "quantized values are std::int8_t, Int4x2, e4m3 or e5m2; upload packed words as those");

 public:
  Dequantizer(const View<Stored, C>& values, const View<Scale, C>& scales, const C& block)
      : values_(values), scales_(scales), block_(block) {
    const C extents = in_numbers(shape());
    const C given = scales.shape();
    const std::size_t rank = axes_of(extents, block).last;
    require_comptime(along(block, rank - 1) % line_width() == 0,
                     "lines of {} values do not divide a block of {}", line_width(),
                     along(block, rank - 1));
    for (const std::size_t axis : axes_of(extents, given)) {
      const std::size_t side = along(block, axis);
      const std::size_t blocks = side == 0 ? 1 : divide_up(along(extents, axis), side);
      require_that(blocks == static_cast<std::size_t>(along(given, axis)),
                   "an axis of {} blocks has {} scales", blocks, along(given, axis));
    }
  }

  [[nodiscard]] std::uint32_t line_width() const { return values_.vector_size() * packed; }

  [[nodiscard]] C shape() const {
    C extents = values_.shape();
    if constexpr (has_axes<C>) extents[extents.size() - 1] *= packed;
    return extents;
  }
  [[nodiscard]] static C to_source_pos(const C& pos) { return pos; }
  [[nodiscard]] bool is_in_bounds(const C& pos) const {
    return in_bounds(pos, shape()) && values_.is_in_bounds(value_pos(pos)) &&
           scales_.is_in_bounds(scale_pos(pos));
  }

  Line<Real> operator()(const C& pos) const {
    using Product = std::conditional_t<std::is_same_v<Real, double>, double, float>;
    const Line<Lane<Stored>> stored = values_.read_unchecked(value_pos(pos));
    const auto scale = static_cast<Product>(scales_.read_unchecked(scale_pos(pos)));
    auto line = Line<Real>::filled(line_width(), Real{});
    for (const std::uint32_t lane : unroll(line_width())) {
      line[lane] = static_cast<Real>(value_of(stored[lane / packed], lane % packed) * scale);
    }
    return line;
  }

 private:
  static constexpr std::uint32_t packed = std::is_same_v<Lane<Stored>, Int4x2> ? 2 : 1;

  static float value_of(Lane<Stored> stored, std::uint32_t part) {
    if constexpr (packed == 1) {
      return static_cast<float>(stored);
    } else {
      return static_cast<float>(((static_cast<int>(stored) >> 4 * part & 15) ^ 8) - 8);
    }
  }

  /// A lone index counts lines, and several axes count numbers.
  [[nodiscard]] C in_numbers(C pos) const {
    if constexpr (!has_axes<C>) pos *= line_width();
    return pos;
  }

  [[nodiscard]] static C value_pos(C pos) {
    if constexpr (has_axes<C>) pos[pos.size() - 1] /= packed;
    return pos;
  }

  [[nodiscard]] C scale_pos(const C& pos) const {
    C index = in_numbers(pos);
    for (const std::size_t axis : unroll(rank_of(index))) {
      const auto side = along(block_, axis);
      along(index, axis) = side == 0 ? 0 : along(index, axis) / side;
    }
    return index;
  }

  View<Stored, C> values_;
  View<Scale, C> scales_;
  [[cube::comptime]] C block_;
};

}  // namespace detail

/// Lines of `Real`: each value times the scale of its block.
///
/// `values` is a tensor, array or view of `std::int8_t`, `Int4x2`, `e4m3` or `e5m2`, or of lines of
/// them. `Int4x2` doubles the last extent and the width. `scales` has one number for each `block`,
/// whose sides count values; a side of 0 stands for the whole axis.
template <Number Real, class C = Coords2d, class Values, class Scales>
  requires(!std::is_same_v<C, int>)
View<Line<Real>, C> quantized_view(const Values& values, const Scales& scales,
                                   [[cube::comptime]] const C& block) {
  const detail::Dequantizer<Real, typename Values::value_type, typename Scales::value_type, C>
      dequantizer(values, scales, block);
  return computed_view(dequantizer.shape(), dequantizer, dequantizer.line_width())
      .unchecked()
      .view(dequantizer);
}

/// The same along one axis, so that the block may be a plain number.
template <Number Real, class Values, class Scales>
View<Line<Real>> quantized_view(const Values& values, const Scales& scales,
                                [[cube::comptime]] int block) {
  return quantized_view<Real>(values, scales, static_cast<Coords1d>(block));
}

/// The same with one scale for all: a number, or an array that holds it.
template <Number Real, class C = Coords1d, class Values, class Scale>
View<Line<Real>, C> quantized_view(const Values& values, const Scale& scale) {
  const View<typename Values::value_type, C> view = values;
  const C whole = detail::zeros_of_rank<C>(detail::rank_of(view.shape()));
  C ones = whole;
  for (const std::size_t axis : unroll(detail::rank_of(ones))) detail::along(ones, axis) = 1;
  if constexpr (Number<Scale>) {
    return quantized_view<Real>(view, computed_view(ones, [scale](const C&) { return scale; }),
                                whole);
  } else {
    detail::require_that(scale.len() == 1, "one scale was expected, and there are {}", scale.len());
    return quantized_view<Real>(view, View(scale, FixedDimLayout<C>(ones, whole)), whole);
  }
}

}  // namespace cube
