// Copies between layouts and number types.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/detail/caller.hpp"
#include "cube/std/library/copy_matrices.hpp"
#include "cube/std/map.hpp"
#include "cube/std/reshape.hpp"

namespace cube {
namespace detail {

struct Unchanged {
  template <class T>
  T operator()(T number) const {
    return number;
  }
};

/// From (batch, row, column) to the lines of matrices that have no gaps.
struct CompactMatrices : LayoutBase<CompactMatrices, Coords3d, Coords1d> {
  CompactMatrices(const Coords3d& shape, std::uint32_t width) : extents(shape), width(width) {}

  [[nodiscard]] Coords3d shape() const { return extents; }
  [[nodiscard]] Coords1d to_source_pos(const Coords3d& pos) const {
    return (pos[0] * extents[1] + pos[1]) * (extents[2] / width) + pos[2] / width;
  }

  Coords3d extents;
  [[cube::comptime]] std::uint32_t width;
};

/// `axes` are the tensor's, as `[batch..., rows, columns]`.
template <class T>
ViewMut<Line<T>, Coords3d> matrices_of(const Tensor<T>& tensor, const Axes& axes) {
  const std::size_t rank = axes.shape.size();
  const std::size_t rows = axes.shape[rank - 2], columns = axes.shape[rank - 1];
  const auto lines = lines_of(Tensor<T>(tensor, axes.shape, axes.strides),
                              {axes.shape, row_major_order(rank)}, columns);
  const Coords3d shape{element_count(axes.shape) / (rows * columns), rows, columns};
  return lines.unchecked().view_mut(CompactMatrices(shape, lines.vector_size()));
}

template <class Output, class Input>
void copy_operand(const Client& client, const Output& output, const Input& input) {
  if constexpr (InMemory<Output> && InMemory<Input>) {
    if (const auto tiled = plan_transposition(storage_of(output).axes, storage_of(input).axes)) {
      require_no_hazard(output, input);
      library::copy_matrices(client, matrices_of(output, tiled->output),
                             matrices_of(input, tiled->input).as_read(), {.transposes = true});
      return;
    }
  }
  map_operands(client, output, Unchanged{}, input);
}

}  // namespace detail

/// Copies `input`, broadcast to the shape of `output` and converted as by `static_cast`.
template <KernelOutput Output, KernelInput Input>
void copy_into(const detail::Caller& client, const Output& output, const Input& input) {
  detail::copy_operand(client, detail::target(output), detail::operand(input));
}

/// A new row-major tensor, with the elements of `input` converted as by `static_cast`.
template <Number To, KernelInput Input>
Tensor<To> cast(const detail::Caller& client, const Input& input) {
  auto output = client.empty_tensor<To>(detail::shape_of(detail::operand(input)));
  copy_into(client, output, input);
  return output;
}

/// A row-major tensor with no gaps, which shares the memory of `input` if that already is one.
template <KernelInput Input>
Tensor<detail::ElementOf<Input>> into_contiguous(const detail::Caller& client, const Input& input) {
  using T = detail::ElementOf<Input>;
  if constexpr (std::is_base_of_v<Array<typename Input::value_type>, Input>) {
    const Tensor<T> tensor = detail::operand(input);
    if (is_contiguous(tensor)) {
      return {Array<T>(tensor.slice_mut_unsafe(0, tensor.element_count())), tensor.shape()};
    }
  }
  return cast<T>(client, input);
}

}  // namespace cube
