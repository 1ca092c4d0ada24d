// Arrays with a shape and strides.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "cube/data/array.hpp"
#include "cube/kernel/comptime.hpp"

namespace cube {

inline constexpr std::size_t max_rank = 8;

namespace detail {

[[noreturn]] void refuse_negative_size(long long number);

/// Takes any integer, even between braces, which would refuse an `int` for a `std::size_t`.
struct Size {
  template <std::integral T>
  Size(T number) : value(static_cast<std::size_t>(number)) {
    if (number < T{0}) refuse_negative_size(number);
  }

  std::size_t value;
};

}  // namespace detail

/// One number for each axis of a tensor, outermost first. How many there are is comptime.
class Dims {
 public:
  Dims() = default;
  /// Each of these throws `Error` for more than `max_rank` numbers, or a negative one.
  Dims(std::span<const std::size_t> numbers);
  Dims(std::initializer_list<detail::Size> numbers);
  Dims(const std::vector<std::size_t>& numbers) : Dims(std::span(numbers)) {}

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] const std::size_t* begin() const { return detail::unrolling(numbers_.data()); }
  [[nodiscard]] const std::size_t* end() const { return begin() + size_; }

  /// Throws `Error` for an axis that is not there; in a kernel, that is a failed check.
  std::size_t operator[](std::size_t axis) const {
    detail::require_index(axis, size_);
    if (detail::is_known_number(axis)) return numbers_[axis % max_rank];
    // Choosing among the numbers, and not indexing them, keeps them in registers.
    std::size_t number = 0;
    for (const std::size_t i : unroll(size_)) number = i == axis ? numbers_[i] : number;
    return number;
  }

  bool operator==(const Dims&) const = default;

  /// Such as "[3, 4]".
  [[nodiscard]] std::string to_string() const;

 private:
  [[cube::comptime]] std::size_t size_ = 0;
  std::array<std::size_t, max_rank> numbers_{};
};

namespace detail {

/// The number of elements. Throws `Error` if it overflows.
std::size_t element_count(const Dims& shape);
Dims compact_strides(const Dims& shape);
/// A negative `axis` counts from the end. Throws `Error` if the shape has no such axis.
std::size_t axis_index(const Dims& shape, int axis);

/// Some of a tensor's elements, by their first number in its memory.
struct TensorPart {
  Dims shape, strides;
  std::size_t start = 0;
};
// Each of these throws `Error` unless the tensor has such a part.
TensorPart sliced(const TensorPart& whole, int axis, std::size_t first, std::size_t last,
                  std::size_t step);
TensorPart selected(const TensorPart& whole, int axis, std::size_t index);
TensorPart reshaped(const TensorPart& whole, const Dims& shape);

/// The items from the first element to the last, or the largest number if that overflows.
std::size_t span_of(const Dims& shape, const Dims& strides);
/// Throws `Error` unless every element lies among `len` of them.
void require_within(const Dims& shape, const Dims& strides, std::size_t len);
/// Whether the elements lie in row-major order with no gaps.
bool is_compact(const Dims& shape, const Dims& strides);
/// Throws `Error` unless they do, and are all that the memory holds.
void require_compact(const Dims& shape, const Dims& strides, std::size_t len);
/// What must be a multiple of a line's width. It is 1 unless the last axis is contiguous.
std::size_t line_granularity(const Dims& shape, const Dims& strides);
void require_line_width(const Dims& shape, const Dims& strides, std::size_t width);

/// As many whole lines as the memory has.
template <class T>
Array<Line<T>> whole_lines(const Array<T>& numbers, std::size_t width) {
  return Array<T>(numbers.slice_mut_unsafe(0, numbers.len() / width * width)).as_lines(width);
}

}  // namespace detail

/// An `Array` whose elements have coordinates: the one at `p` is item `Σ p[d] * stride(d)`.
///
/// Shape and strides count numbers, even in a tensor of lines, whose items are still indexed in
/// lines. The rank is comptime. A stride of 0 broadcasts.
template <class T>
class Tensor : public Array<T> {
 public:
  Tensor() = default;

  /// Row-major, with no gaps.
  Tensor(const Array<T>& items, const Dims& shape)
      : Tensor(items, shape, detail::compact_strides(shape)) {}

  /// Throws `Error` if an element would lie outside `items`.
  Tensor(const Array<T>& items, const Dims& shape, const Dims& strides)
      : Array<T>(items), shape_(shape), strides_(strides) {
    detail::require_within(shape, strides, items.len() * items.line_width());
    if (items.line_width() != 1) detail::require_line_width(shape, strides, items.line_width());
  }

  [[nodiscard]] std::size_t rank() const { return shape_.size(); }
  [[nodiscard]] std::size_t shape(std::size_t axis) const { return shape_[axis]; }
  [[nodiscard]] std::size_t stride(std::size_t axis) const { return strides_[axis]; }
  [[nodiscard]] const Dims& shape() const { return shape_; }
  [[nodiscard]] const Dims& strides() const { return strides_; }

  /// The product of the shape. `len()` is the length of the memory, gaps included, in items.
  [[nodiscard]] std::size_t element_count() const {
    std::size_t count = 1;
    for (const std::size_t axis : unroll(rank())) count *= shape(axis);
    return count;
  }

  // These three are for the host. They share the memory, and a negative axis counts from the end.

  /// Every `step`th element from `first` up to `last` along an axis. With no axis, `slice` is that
  /// of `Array`, which knows nothing of the shape.
  [[nodiscard]] Tensor slice(int axis, std::size_t first, std::size_t last,
                             std::size_t step = 1) const {
    return part(detail::sliced({shape_, strides_}, axis, first, last, step));
  }
  using Array<T>::slice;

  /// The elements at one index of an axis, without that axis.
  [[nodiscard]] Tensor select(int axis, std::size_t index) const {
    return part(detail::selected({shape_, strides_}, axis, index));
  }

  /// The same elements in the same row-major order. Throws `Error` if no strides give that.
  [[nodiscard]] Tensor reshape(const Dims& shape) const {
    return part(detail::reshaped({shape_, strides_}, shape));
  }

  /// On the host. A `width` above 1 needs a last stride of 1, and must divide the last extent, the
  /// other strides and the offset.
  [[nodiscard]] auto as_lines(std::size_t width) const {
    detail::require_line_width(shape_, strides_, width);
    return Tensor<Line<Lane<T>>>(detail::whole_lines(Array<T>::as_scalars(), width), shape_,
                                 strides_);
  }
  [[nodiscard]] Tensor<Lane<T>> as_scalars() const {
    return {Array<T>::as_scalars(), shape_, strides_};
  }

 private:
  [[nodiscard]] Tensor part(const detail::TensorPart& where) const {
    const std::size_t span = detail::span_of(where.shape, where.strides);
    const std::size_t start = span == 0 ? 0 : where.start;
    const Array<Lane<T>> numbers(Array<T>::as_scalars().slice_mut_unsafe(start, start + span));
    Tensor<Lane<T>> elements(numbers, where.shape, where.strides);
    if constexpr (std::is_same_v<T, Lane<T>>) {
      return elements;
    } else {
      return elements.as_lines(this->line_width());
    }
  }

  Dims shape_;
  Dims strides_;
};

namespace detail {

template <class T>
struct TensorTwins<Tensor<T>> {
  static std::size_t shape_of(const Tensor<T>& tensor, std::size_t axis) {
    return tensor.shape(axis);
  }
  static std::size_t stride_of(const Tensor<T>& tensor, std::size_t axis) {
    return tensor.stride(axis);
  }
  static std::size_t rank_of(const Tensor<T>& tensor) { return tensor.rank(); }

  static Value shape(Scope& scope, Value tensor, Value axis) {
    return expand<shape_of>(scope, tensor, axis);
  }
  static Value stride(Scope& scope, Value tensor, Value axis) {
    return expand<stride_of>(scope, tensor, axis);
  }
  static Value rank(Scope& scope, Value tensor) { return expand<rank_of>(scope, tensor); }
};

template <class T>
std::size_t line_granularity(const Slice<T>& items) {
  return items.len() * items.line_width();
}
template <class T>
std::size_t line_granularity(const Tensor<T>& tensor) {
  return line_granularity(tensor.shape(), tensor.strides());
}

}  // namespace detail

/// On the host: the largest width that `as_lines` accepts for all these arrays, slices and tensors,
/// and with which no line is over 16 bytes.
template <class... Containers>
std::size_t widest_line(const Containers&... containers) {
  const auto multiples = [](const auto& container) {
    constexpr std::size_t size = sizeof(*container.begin());
    return detail::line_granularity(container) | container.device_address() / size | 16 / size;
  };
  const std::size_t bits = (multiples(containers) | ...);
  return bits & (0 - bits);
}

}  // namespace cube
