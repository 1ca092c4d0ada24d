// The immediate of the tensor-core ops.
#pragma once

#include <bit>
#include <cstdint>

#include "cube/cmma.hpp"
#include "ir/ir.hpp"

namespace cube::detail::ir {

inline std::uint64_t pack(FragmentForm form) { return std::bit_cast<std::uint64_t>(form); }
inline FragmentForm form_of(const Instruction& instruction) {
  return std::bit_cast<FragmentForm>(instruction.immediate);
}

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

}  // namespace cube::detail::ir
