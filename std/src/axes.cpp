#include "cube/std/detail/axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "cube/error.hpp"
#include "cube/std/memory_layouts.hpp"

namespace cube {
namespace detail {

void require_broadcast(const Dims& shape, const Dims& target) {
  const auto fits = [](std::size_t own, std::size_t wanted) { return own == 1 || own == wanted; };
  if (shape.size() <= target.size() &&
      std::equal(shape.begin(), shape.end(), target.end() - shape.size(), fits)) {
    return;
  }
  throw Error(
      fmt::format("the shape {} does not broadcast to {}", shape.to_string(), target.to_string()));
}

Axes broadcast(const Axes& axes, const Dims& target) {
  require_broadcast(axes.shape, target);
  std::vector<std::size_t> strides(target.size() - axes.shape.size(), 0);
  for (std::size_t axis = 0; axis < axes.shape.size(); ++axis) {
    strides.push_back(axes.shape[axis] == target[strides.size()] ? axes.strides[axis] : 0);
  }
  return {target, strides};
}

Axes merged(const Axes& axes) {
  const std::size_t count = element_count(axes.shape);
  if (count <= 1) return {{count}, {1}};
  std::vector<std::size_t> shape;
  std::vector<std::size_t> strides;
  for (std::size_t axis = 0; axis < axes.shape.size(); ++axis) {
    const std::size_t extent = axes.shape[axis];
    const std::size_t stride = axes.strides[axis];
    if (extent == 1) continue;
    if (!shape.empty() && strides.back() == extent * stride) {
      shape.back() *= extent;
      strides.back() = stride;
    } else {
      shape.push_back(extent);
      strides.push_back(stride);
    }
  }
  return {shape, strides};
}

}  // namespace detail

LinearLayout LinearLayout::cheapest(const Dims& shape, const Dims& strides, const Dims& reference,
                                    std::size_t width) {
  detail::require_that(shape.size() == strides.size(),
                       "a shape of {} axes does not go with {} strides", shape.size(),
                       strides.size());
  detail::require_line_width(shape, strides, width);
  const detail::Axes axes = detail::merged(detail::broadcast({shape, strides}, reference));
  const std::size_t rank = axes.shape.size();
  LinearLayout layout;
  layout.permuted_ = PermutedLayout(axes.shape, axes.strides, width);
  if (rank == 1 && axes.strides[0] == 1) {
    layout.kind_ = Kind::Plain;
  } else if (rank == 2 && axes.strides[1] == 1 && axes.strides[0] > axes.shape[1]) {
    layout.kind_ = Kind::Strided;
    layout.strided_ = StridedLayout(axes.shape[0], axes.shape[1], axes.strides[0], width);
  }
  return layout;
}

}  // namespace cube
