// The immediates of the ops that work on fragments, on tensor maps and on tiles of shared memory.
#pragma once

#include <array>
#include <bit>
#include <cstdint>

#include "cube/detail/forms.hpp"
#include "cube/gpu/swizzle_mode.hpp"
#include "ir/ir.hpp"

namespace cube::detail::ir {

struct TensorMapForm {
  /// One less than each side of the box, outermost first.
  std::array<std::uint8_t, max_tensor_map_rank> last;
  std::uint8_t rank;
  Scalar element;
  SwizzleMode swizzle;

  [[nodiscard]] unsigned box(unsigned axis) const { return last[axis] + 1U; }
  [[nodiscard]] unsigned box_bytes() const {
    unsigned bytes = size_of(element);
    for (unsigned axis = 0; axis < rank; ++axis) bytes *= box(axis);
    return bytes;
  }
};

/// One operand of a group's product. Of A in registers, only `element` counts.
struct TileForm {
  Scalar element;
  wgmma::Major major : 4;
  SwizzleMode swizzle : 4;
  /// The rows of each box: the tile's extent along the axis that is not the major one.
  std::uint16_t box_rows;

  [[nodiscard]] unsigned box_bytes() const { return box_rows * swizzle_span(swizzle); }
};

struct GroupForm {
  TileForm a, b;
};

inline unsigned rows_of(FragmentForm form) { return form.role == cmma::Role::B ? form.k : form.m; }
inline unsigned columns_of(FragmentForm form) {
  return form.role == cmma::Role::A ? form.k : form.n;
}

/// One unit's share. The hardware keeps f16 operands in eight registers whatever their shape.
inline Type type_of(FragmentForm form) {
  const bool padded = form.element == Scalar::F16 && form.role != cmma::Role::Accumulator;
  const unsigned lanes = padded ? 16 : rows_of(form) * columns_of(form) / plane_units;
  return {form.element, static_cast<std::uint16_t>(lanes)};
}

template <class Form>
std::uint64_t pack(Form form) {
  return std::bit_cast<std::uint64_t>(form);
}

template <class Form>
Form unpack(const Instruction& instruction) {
  return std::bit_cast<Form>(instruction.immediate);
}

}  // namespace cube::detail::ir
