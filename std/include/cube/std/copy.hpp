// Copies between layouts and number types.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/collective.hpp"
#include "cube/detail/caller.hpp"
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

/// The lines that one unit moves between a tile and a matrix in memory, in the matrix's own axes.
class TileLines {
 public:
  TileLines(const Coords2d& shape, std::size_t batch, const Coords2d& tile,
            [[cube::comptime]] std::uint32_t tile_rows,
            [[cube::comptime]] std::uint32_t tile_columns, [[cube::comptime]] std::uint32_t width)
      : shape_(shape),
        batch_(batch),
        origin_(tile[0] * tile_rows, tile[1] * tile_columns),
        tile_columns_(tile_columns),
        width_(width),
        steps_(tile_rows * tile_columns / width / TransposePlan::units) {}

  [[nodiscard]] std::uint32_t steps() const { return steps_; }

  [[nodiscard]] Coords<std::uint32_t, 2> in_tile(std::uint32_t step) const {
    const std::uint32_t element = (step * TransposePlan::units + unit_pos()) * width_;
    return {element / tile_columns_, element % tile_columns_};
  }

  [[nodiscard]] CheckedPos<std::size_t> in_memory(std::uint32_t step) const {
    const auto offset = in_tile(step);
    const Coords2d pos = origin_ + Coords2d{offset[0], offset[1]};
    return {(batch_ * shape_[0] + pos[0]) * (shape_[1] / width_) + pos[1] / width_,
            in_bounds(pos, shape_)};
  }

 private:
  Coords2d shape_;
  std::size_t batch_;
  Coords2d origin_;
  [[cube::comptime]] std::uint32_t tile_columns_, width_, steps_;
};

/// Turns a tile around in shared memory, so that both reads and writes run along memory.
template <class Out, class In>
[[cube::kernel]] void transpose_tiles(const TransposePlan& plan, const ViewMut<Line<Out>>& output,
                                      const View<Line<In>>& input) {
  // Neighbouring cubes write side by side, which memory rewards more than reading so.
  const std::uint32_t down = cube_pos_x() % plan.tiles_down;
  const std::uint32_t across = cube_pos_x() / plan.tiles_down % plan.tiles_across;
  const std::uint32_t batch = cube_pos_x() / plan.tiles_down / plan.tiles_across;
  const TileLines reads({plan.rows, plan.columns}, batch, {down, across}, plan.tile_rows,
                        plan.tile_columns, input.vector_size());
  const TileLines writes({plan.columns, plan.rows}, batch, {across, down}, plan.tile_columns,
                         plan.tile_rows, output.vector_size());

  LocalArray<Line<In>> loaded(reads.steps());
  for (const std::uint32_t step : unroll(reads.steps())) {
    const auto [pos, is_inside] = reads.in_memory(step);
    loaded[step] = is_inside ? input.read(pos) : Line<In>::filled(input.vector_size(), In{});
  }
  // An odd pitch spreads each column over the banks.
  const std::uint32_t pitch = plan.tile_columns + 1;
  SharedMemory<Out> tile(plan.tile_rows * pitch);
  for (const std::uint32_t step : unroll(reads.steps())) {
    const auto [row, column] = reads.in_tile(step);
    const Line<Out> line(loaded[step]);
    for (const std::uint32_t lane : unroll(line.width())) {
      tile[row * pitch + column + lane] = line[lane];
    }
  }
  sync_cube();
  for (const std::uint32_t step : unroll(writes.steps())) {
    const auto [column, row] = writes.in_tile(step);
    auto line = Line<Out>::filled(output.vector_size(), Out{});
    for (const std::uint32_t lane : unroll(line.width())) {
      line[lane] = tile[(row + lane) * pitch + column];
    }
    const auto [pos, is_inside] = writes.in_memory(step);
    if (is_inside) output.write(pos, line);
  }
}

template <class T>
ViewMut<Line<T>> lines_by_rows(const Tensor<T>& tensor, const Axes& axes, std::size_t multiple) {
  return lines_of(Tensor<T>(tensor, axes.shape, axes.strides),
                  {axes.shape, row_major_order(axes.shape.size())}, multiple);
}

template <class Output, class Input>
void copy_operand(const Client& client, const Output& output, const Input& input) {
  if constexpr (InMemory<Output> && InMemory<Input>) {
    if (const auto tiled = plan_transposition(storage_of(output).axes, storage_of(input).axes)) {
      require_no_hazard(output, input);
      cube::launch_unchecked<transpose_tiles<ElementOf<Output>, ElementOf<Input>>>(
          client, tiled->cubes, TransposePlan::units, tiled->plan,
          lines_by_rows(output, tiled->output, tiled->plan.rows),
          lines_by_rows(input, tiled->input, tiled->plan.columns));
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
