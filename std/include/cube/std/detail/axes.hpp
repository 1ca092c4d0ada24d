// Planning on the host: shapes and strides, broadcast and merged.
#pragma once

#include <cstddef>

#include "cube/tensor.hpp"

namespace cube::detail {

/// Where the elements of a tensor are.
struct Axes {
  Dims shape;
  Dims strides;
};

/// Throws an `Error` that shows both shapes unless `shape` broadcasts to `target`.
void require_broadcast(const Dims& shape, const Dims& target);

/// The same elements, repeated to fill `target`.
Axes broadcast(const Axes& axes, const Dims& target);

/// The same elements in the same order, on the fewest axes, and at least one.
Axes merged(const Axes& axes);

}  // namespace cube::detail
