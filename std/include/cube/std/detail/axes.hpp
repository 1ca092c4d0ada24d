// Planning on the host: shapes and strides, broadcast and merged.
#pragma once

#include <cstddef>

#include "cube/data/tensor.hpp"

namespace cube::detail {

/// Where the elements of a tensor are.
struct Axes {
  Dims shape;
  Dims strides;
};

bool broadcasts_to(const Dims& shape, const Dims& target);
/// Throws an `Error` that shows both shapes unless it does.
void require_broadcast(const Dims& shape, const Dims& target);

/// The shape that both broadcast to. Throws an `Error` that shows them if there is none.
Dims common_shape(const Dims& a, const Dims& b);

/// The same elements, repeated to fill `target`.
Axes broadcast(const Axes& axes, const Dims& target);

/// The same elements in the same order, on the fewest axes, and at least one.
Axes merged(const Axes& axes);

/// Throws `Error` unless `order` names each axis once.
Axes permuted(const Axes& axes, const Dims& order);

Dims with_extent(const Dims& shape, int axis, std::size_t extent);

// Orders of axes.
Dims row_major_order(std::size_t rank);
Dims swapping(const Dims& shape, int first, int second);
/// As the elements lie in memory: by falling stride, after the axes that lead nowhere.
Dims memory_order(const Axes& axes);

}  // namespace cube::detail
