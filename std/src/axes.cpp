#include "cube/std/detail/axes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "cube/client/error.hpp"
#include "cube/std/memory_layouts.hpp"

namespace cube {
namespace detail {

namespace {

std::vector<std::size_t> axes_in_order(std::size_t rank) {
  std::vector<std::size_t> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

}  // namespace

bool broadcasts_to(const Dims& shape, const Dims& target) {
  const auto fits = [](std::size_t own, std::size_t wanted) { return own == 1 || own == wanted; };
  return shape.size() <= target.size() &&
         std::equal(shape.begin(), shape.end(), target.end() - shape.size(), fits);
}

void require_broadcast(const Dims& shape, const Dims& target) {
  if (broadcasts_to(shape, target)) return;
  throw Error(
      fmt::format("the shape {} does not broadcast to {}", shape.to_string(), target.to_string()));
}

Dims common_shape(const Dims& a, const Dims& b) {
  const Dims& longer = a.size() < b.size() ? b : a;
  const Dims& shorter = a.size() < b.size() ? a : b;
  std::vector<std::size_t> common(longer.begin(), longer.end());
  for (std::size_t axis = 0; axis < shorter.size(); ++axis) {
    std::size_t& extent = common[longer.size() - shorter.size() + axis];
    if (extent == 1) extent = shorter[axis];
    if (shorter[axis] == 1 || shorter[axis] == extent) continue;
    throw Error(fmt::format("the shapes {} and {} do not broadcast together", a.to_string(),
                            b.to_string()));
  }
  return common;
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

Axes permuted(const Axes& axes, const Dims& order) {
  if (!std::ranges::is_permutation(order, row_major_order(axes.shape.size()))) {
    throw Error(fmt::format("the order {} does not name each axis of the shape {} once",
                            order.to_string(), axes.shape.to_string()));
  }
  std::vector<std::size_t> shape;
  std::vector<std::size_t> strides;
  for (const std::size_t axis : order) {
    shape.push_back(axes.shape[axis]);
    strides.push_back(axes.strides[axis]);
  }
  return {shape, strides};
}

Dims with_extent(const Dims& shape, int axis, std::size_t extent) {
  std::vector extents(shape.begin(), shape.end());
  extents[axis_index(shape, axis)] = extent;
  return extents;
}

Dims row_major_order(std::size_t rank) { return axes_in_order(rank); }

Dims swapping(const Dims& shape, int first, int second) {
  std::vector<std::size_t> order = axes_in_order(shape.size());
  std::swap(order[axis_index(shape, first)], order[axis_index(shape, second)]);
  return order;
}

Dims memory_order(const Axes& axes) {
  std::vector<std::size_t> order = axes_in_order(axes.shape.size());
  std::ranges::stable_sort(order, std::greater(), [&](std::size_t axis) {
    const bool leads_nowhere = axes.shape[axis] == 1 || axes.strides[axis] == 0;
    return leads_nowhere ? ~std::size_t{0} : axes.strides[axis];
  });
  return order;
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
