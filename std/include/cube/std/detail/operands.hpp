// Whatever an everyday kernel is given, it sees lines in the order of its traversal.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/client/client.hpp"
#include "cube/std/detail/plans.hpp"
#include "cube/std/view.hpp"

namespace cube::detail {

/// From an index in lines to the coordinates of a view that is broadcast to a shape.
template <class C>
class UnravelledLayout {
 public:
  UnravelledLayout(const Dims& own, const Dims& target, std::size_t width)
      : own_rank_(own.size()), rank_(target.size()), width_(width) {
    require_broadcast(own, target);
    lines_ = element_count(target) / width;
    narrow_ = is_narrow(lines_);
    for (std::size_t step = 0; step < rank_; ++step) {
      const std::size_t extent = target[rank_ - 1 - step];
      extents_[step] = Divisor(step == 0 ? extent / width : extent);
      if (step < own_rank_ && own[own_rank_ - 1 - step] != extent) repeated_ |= 1U << step;
    }
  }

  [[nodiscard]] Coords1d shape() const { return narrowed(lines_, narrow_); }

  [[nodiscard]] C to_source_pos(Coords1d rest) const {
    C pos = zeros_of_rank<C>(own_rank_);
    for (const std::size_t step : unroll(own_rank_)) {
      const Divisor& extent = extents_[step];
      std::size_t outer = 0;
      if (step + 1 < rank_) {
        outer = narrow_ ? extent.divide(static_cast<std::uint32_t>(rest)) : extent.divide(rest);
      }
      const std::size_t digit = (repeated_ >> step & 1) != 0 ? 0 : rest - outer * extent.value();
      along(pos, own_rank_ - 1 - step) = has_axes<C> && step == 0 ? digit * width_ : digit;
      rest = outer;
    }
    return pos;
  }

 private:
  [[cube::comptime]] std::size_t own_rank_, rank_, width_;
  [[cube::comptime]] bool narrow_;
  std::size_t lines_;
  // The bits of the one and the items of the other go from the last axis to the first.
  [[cube::comptime]] unsigned repeated_ = 0;
  Divisor extents_[max_rank];
};

// An operand is a tensor of numbers, or a view.
template <class T>
Tensor<Lane<T>> operand(const Tensor<T>& tensor) {
  return tensor.as_scalars();
}
template <class T>
Tensor<Lane<T>> operand(const Slice<T>& items) {
  const Array<Lane<T>> numbers(Writable{}, items.as_scalars());
  return {numbers, {numbers.len()}};
}
template <class E, class C>
View<E, C> operand(const View<E, C>& view) {
  return view;
}
template <class E, class C>
View<E, C> operand(const ViewMut<E, C>& view) {
  return view;
}

template <class Items>
  requires WritableMemoryOf<Items, typename Items::value_type>
auto target(const Items& items) {
  auto tensor = operand(items);
  require_distinct_elements({tensor.shape(), tensor.strides()});
  return tensor;
}
template <class E, class C>
ViewMut<E, C> target(const ViewMut<E, C>& view) {
  return view;
}

template <class Container>
using ElementOf = Lane<typename Container::value_type>;

template <class Operand>
concept InMemory = std::is_same_v<Operand, Tensor<ElementOf<Operand>>>;

template <class T>
Storage storage_of(const Tensor<T>& tensor) {
  return {{tensor.shape(), tensor.strides()}, tensor.device_address(), sizeof(T)};
}

/// In numbers.
template <class Operand>
Dims shape_of(const Operand& operand) {
  if constexpr (InMemory<Operand>) {
    return operand.shape();
  } else if constexpr (has_axes<typename Operand::coords_type>) {
    const auto shape = operand.shape();
    std::size_t extents[max_rank]{};
    for (std::size_t axis = 0; axis < shape.size(); ++axis) extents[axis] = shape[axis];
    require_multiple(shape.size() == 0 ? 1 : extents[shape.size() - 1], operand.vector_size());
    return {std::span<const std::size_t>(extents, shape.size())};
  } else {
    return {static_cast<std::size_t>(operand.shape()) * operand.vector_size()};
  }
}

/// A new row-major tensor with the type and shape of what the user gave.
template <class Input>
Tensor<ElementOf<Input>> empty_like(const Client& client, const Input& input) {
  return client.empty_tensor<ElementOf<Input>>(shape_of(operand(input)));
}

/// The order in which `leader` lies in memory, if every operand can follow it.
template <class Leader, class... Others>
Traversal traversal_of(const Leader& leader, const Others&... /*others*/) {
  const Dims shape = shape_of(leader);
  if constexpr (InMemory<Leader> && (InMemory<Others> && ...)) {
    return {shape, memory_order({shape, leader.strides()})};
  } else {
    return {shape, row_major_order(shape.size())};
  }
}

template <class Output, class Input>
void require_no_hazard(const Output& output, const Input& input) {
  if constexpr (InMemory<Output> && InMemory<Input>) {
    require_same_or_apart(storage_of(output), storage_of(input));
  }
}

// A tensor gets the widest lines that divide `multiple`, and a view keeps its own.

/// A tensor's constructor has seen to it that its elements lie in its memory.
template <class T>
ViewMut<Line<T>> lines_of(const Tensor<T>& tensor, const Traversal& traversal,
                          std::size_t multiple) {
  const auto [layout, width] = plan_lines(storage_of(tensor), traversal, multiple);
  return ViewMut(whole_lines(tensor, width), layout).unchecked();
}

template <class E, class C>
View<Line<Lane<E>>> lines_of(const View<E, C>& view, const Traversal& traversal,
                             std::size_t /*multiple*/) {
  const UnravelledLayout<C> layout(shape_of(view), traversal.shape, view.vector_size());
  if constexpr (is_line<E>) {
    return view.view(layout);
  } else {
    return view.view(layout).map([](E number) { return Line<E>(number); });
  }
}

template <class E, class C>
ViewMut<Line<Lane<E>>> lines_of(const ViewMut<E, C>& view, const Traversal& traversal,
                                std::size_t /*multiple*/) {
  const UnravelledLayout<C> layout(shape_of(view), traversal.shape, view.vector_size());
  if constexpr (is_line<E>) {
    return view.view_mut(layout);
  } else {
    return view.view_mut(layout).template map_writes<Line<E>>(
        [](const Line<E>& line) { return line[0]; });
  }
}

/// The `width` numbers of a group, which is one or more of the view's lines.
template <class T>
Line<T> read_group(const View<Line<T>>& view, std::size_t group, std::uint32_t width) {
  const std::uint32_t own = view.vector_size();
  if (own == width) return view.read(group);
  auto whole = Line<T>::filled(width, T{});
  for (const std::uint32_t part : unroll(width / own)) {
    const Line<T> line = view.read(group * (width / own) + part);
    for (const std::uint32_t lane : unroll(own)) whole[part * own + lane] = line[lane];
  }
  return whole;
}

template <class T>
void write_group(const ViewMut<Line<T>>& view, std::size_t group, const Line<T>& whole) {
  const std::uint32_t own = view.vector_size();
  const std::uint32_t parts = whole.width() / own;
  for (const std::uint32_t part : unroll(parts)) {
    auto line = Line<T>::filled(own, T{});
    for (const std::uint32_t lane : unroll(own)) line[lane] = whole[part * own + lane];
    view.write(group * parts + part, line);
  }
}

}  // namespace cube::detail

namespace cube {

/// What the everyday kernels read: a tensor, array, slice or view, of numbers or lines.
template <class T>
concept KernelInput = requires(const T& input) { detail::operand(input); };

/// What they write.
template <class T>
concept KernelOutput = requires(const T& output) { detail::target(output); };

}  // namespace cube
