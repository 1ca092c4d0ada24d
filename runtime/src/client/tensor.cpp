#include "cube/data/tensor.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "cube/client/error.hpp"

namespace cube {

namespace {

std::size_t as_rank(std::size_t axes) {
  if (axes <= max_rank) return axes;
  throw Error(fmt::format("a tensor has at most {} axes, and this has {}", max_rank, axes));
}

}  // namespace

Dims::Dims(std::span<const std::size_t> numbers) : size_(as_rank(numbers.size())) {
  std::ranges::copy(numbers, numbers_.begin());
}

Dims::Dims(std::initializer_list<detail::Size> numbers) : size_(as_rank(numbers.size())) {
  std::ranges::transform(numbers, numbers_.begin(), &detail::Size::value);
}

std::string Dims::to_string() const { return fmt::format("[{}]", fmt::join(*this, ", ")); }

namespace detail {
namespace {

/// A negative number has wrapped around on its way here.
std::ptrdiff_t as_given(std::size_t number) { return static_cast<std::ptrdiff_t>(number); }

bool is_empty(const Dims& shape) { return std::ranges::count(shape, 0) != 0; }

}  // namespace

void refuse_negative_size(long long number) {
  throw Error(fmt::format("a shape or a stride cannot be negative, and one is {}", number));
}

std::size_t element_count(const Dims& shape) {
  std::size_t count = is_empty(shape) ? 0 : 1;
  for (const std::size_t extent : shape) {
    if (!__builtin_mul_overflow(count, extent, &count)) continue;
    throw Error(fmt::format("the shape {} has too many elements to count", shape.to_string()));
  }
  return count;
}

Dims compact_strides(const Dims& shape) {
  element_count(shape);
  std::array<std::size_t, max_rank> strides{};
  std::size_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;
       stride *= std::max<std::size_t>(shape[axis], 1)) {
    strides[axis] = stride;
  }
  return {std::span(strides).first(shape.size())};
}

std::size_t axis_index(const Dims& shape, int axis) {
  const int rank = static_cast<int>(shape.size());
  if (axis < -rank || axis >= rank) {
    throw Error(fmt::format("the shape {} has no axis {}", shape.to_string(), axis));
  }
  return axis < 0 ? axis + rank : axis;
}

TensorPart sliced(const TensorPart& whole, int axis, std::size_t first, std::size_t last,
                  std::size_t step) {
  const std::size_t along = axis_index(whole.shape, axis);
  if (first > last || last > whole.shape[along] || as_given(step) <= 0) {
    throw Error(fmt::format(
        "the shape {} has no slice from {} up to {} in steps of {} along axis {}",
        whole.shape.to_string(), as_given(first), as_given(last), as_given(step), axis));
  }
  std::vector shape(whole.shape.begin(), whole.shape.end());
  std::vector strides(whole.strides.begin(), whole.strides.end());
  shape[along] = first == last ? 0 : (last - first - 1) / step + 1;
  if (shape[along] > 1) strides[along] *= step;
  return {shape, strides, first * whole.strides[along]};
}

TensorPart selected(const TensorPart& whole, int axis, std::size_t index) {
  const std::size_t along = axis_index(whole.shape, axis);
  if (index >= whole.shape[along]) {
    throw Error(fmt::format("the shape {} has no index {} along axis {}", whole.shape.to_string(),
                            as_given(index), axis));
  }
  const auto without = [&](const Dims& numbers) {
    std::vector rest(numbers.begin(), numbers.end());
    rest.erase(rest.begin() + static_cast<std::ptrdiff_t>(along));
    return rest;
  };
  return {without(whole.shape), without(whole.strides), index * whole.strides[along]};
}

TensorPart reshaped(const TensorPart& whole, const Dims& shape) {
  if (element_count(shape) != element_count(whole.shape)) {
    throw Error(fmt::format("the shapes {} and {} have different numbers of elements",
                            whole.shape.to_string(), shape.to_string()));
  }
  if (is_compact(whole.shape, whole.strides)) return {shape, compact_strides(shape)};
  // From the last axis on, each new one takes its extent from a run of evenly spaced elements.
  std::vector<std::size_t> strides(shape.size());
  std::size_t unused = whole.shape.size(), run = 1, stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    while (run % shape[axis] != 0) {
      const std::size_t extent = whole.shape[--unused];
      if (run == 1) stride = whole.strides[unused];
      if (extent != 1 && whole.strides[unused] != run * stride) {
        throw Error(fmt::format(
            "a tensor of shape {} and strides {} cannot have the shape {} without a copy; call "
            "cube::into_contiguous first",
            whole.shape.to_string(), whole.strides.to_string(), shape.to_string()));
      }
      run *= extent;
    }
    strides[axis] = stride;
    stride *= shape[axis];
    run /= shape[axis];
  }
  return {shape, strides};
}

std::size_t span_of(const Dims& shape, const Dims& strides) {
  if (element_count(shape) == 0) return 0;
  std::size_t span = 1;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    std::size_t reach = 0;
    if (__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) ||
        __builtin_add_overflow(span, reach, &span)) {
      return ~std::size_t{0};
    }
  }
  return span;
}

void require_within(const Dims& shape, const Dims& strides, std::size_t len) {
  if (shape.size() != strides.size()) {
    throw Error(fmt::format("the shape {} and the strides {} differ in rank", shape.to_string(),
                            strides.to_string()));
  }
  if (span_of(shape, strides) <= len) return;
  throw Error(fmt::format("a tensor of shape {} and strides {} does not fit in {} elements",
                          shape.to_string(), strides.to_string(), len));
}

bool is_compact(const Dims& shape, const Dims& strides) {
  const Dims compact = compact_strides(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && strides[axis] != compact[axis]) return is_empty(shape);
  }
  return true;
}

void require_compact(const Dims& shape, const Dims& strides, std::size_t len) {
  if (is_compact(shape, strides) && element_count(shape) == len) return;
  throw Error(fmt::format(
      "a transfer moves whole memory, and a tensor of shape {} and strides {} is not its {} "
      "numbers in row-major order; use cube::copy_into, or pass it as an Array",
      shape.to_string(), strides.to_string(), len));
}

std::size_t line_granularity(const Dims& shape, const Dims& strides) {
  if (shape.size() == 0 || strides[shape.size() - 1] != 1) return 1;
  std::size_t common = shape[shape.size() - 1];
  for (std::size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    common = std::gcd(common, strides[axis]);
  }
  return common;
}

void require_line_width(const Dims& shape, const Dims& strides, std::size_t width) {
  if (width != 0 && line_granularity(shape, strides) % width == 0) return;
  throw Error(fmt::format(
      "lines of width {} do not fit a tensor of shape {} and strides {}: the last stride must be "
      "1, and the width must divide the last extent and the other strides",
      width, shape.to_string(), strides.to_string()));
}

}  // namespace detail
}  // namespace cube
