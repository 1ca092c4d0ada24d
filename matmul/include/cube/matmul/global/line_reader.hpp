// Fills a stage a line at a time, with all of a cube's units.
#pragma once

#include <cstdint>

#include "cube/gpu/copy_async.hpp"
#include "cube/gpu/mma.hpp"
#include "cube/matmul/global/global.hpp"
#include "cube/matmul/operands.hpp"

namespace cube::matmul {

/// An operand with k as its columns, for a `LineReader`.
template <Element T>
struct LineSource {
  LineSource(const Input<T>& input, const Dims& batch_shape, const Blueprint& /*blueprint*/,
             StageIdent /*ident*/)
      : view(input.lines(batch_shape)),
        memory(library::whole_lines(input.items(), view.vector_size())),
        layout(input.geometry(), batch_shape, view.vector_size()),
        order(input.geometry().storage.order),
        is_copied(!input.geometry().storage.is_view && view.vector_size() * sizeof(T) >= 4) {}

  View<Line<T>, Coords3d> view;
  /// The two halves of a tensor's view, since `copy_async` needs an address.
  Slice<Line<T>> memory;
  detail::MatrixLayout layout;
  [[cube::comptime]] MatrixOrder order;
  /// Whether `copy_async` can move its lines. Others pass through registers.
  [[cube::comptime]] bool is_copied;
};

/// Reads one block's rows of an operand. What lies outside the operand reads as zero.
///
/// The stage's extents and the size of the cube must be powers of two.
template <Element T>
class LineReader {
 public:
  using Memory = StridedStage<T, StridedTiling>;

  LineReader(const LineSource<T>& source, const Memory& stage, std::uint32_t batch,
             std::uint32_t first_row)
      : source_(source),
        stage_(stage),
        batch_(batch),
        first_row_(first_row),
        width_(source.view.vector_size()),
        lines_(stage.config().rows() * stage.config().columns() / width_) {}

  /// Starts to read step `step` of k, or zeros if it is not `wanted`. The result goes to `publish`.
  [[nodiscard]] Sequence<Line<T>> fetch(std::uint32_t step, bool wanted,
                                        std::uint32_t buffer) const {
    Sequence<Line<T>> held;
    if (source_.is_copied) copy(step, wanted, buffer, 0, 1);
    for (const std::uint32_t turn : unroll(source_.is_copied ? 0 : turns())) {
      Line<T> line = Line<T>::filled(width_, T{});
      if (has_line() && wanted) line = source_.view.read_checked(position(turn, step));
      held.push(line);
    }
    return held;
  }

  /// One of `parts` equal parts of `fetch`, for a source that `is_copied`.
  void copy(std::uint32_t step, bool wanted, std::uint32_t buffer, std::uint32_t part,
            std::uint32_t parts) const {
    library::drop_checks();
    // No operand reaches so far, which spares each line a test.
    if (!wanted) step = (1U << 31) / stage_.config().columns();
    for (const std::uint32_t turn : unroll(turns())) {
      if (turn * parts / turns() != part || !has_line()) continue;
      const Coords3d pos = position(turn, step);
      copy_async_or_zero(target(buffer, width_, turn * cube_dim(), unit_pos()),
                         source_.memory[source_.layout.to_source_pos(pos)],
                         source_.layout.is_in_bounds(pos));
    }
  }

  /// Writes what `fetch` kept in registers to the same buffer.
  void publish(const Sequence<Line<T>>& held, std::uint32_t buffer) const {
    library::drop_checks();
    if (held.len() == 0 || !has_line()) return;
    const std::uint32_t widest = stage_.config().line_width;
    const std::uint32_t width = width_ < widest ? width_ : widest;
    const std::uint32_t parts = width_ / width;
    for (const std::uint32_t turn : unroll(turns())) {
      for (const std::uint32_t part : unroll(parts)) {
        target(buffer, width, turn * cube_dim() * parts, unit_pos() * parts + part) =
            mma::part(held[turn], part * width, width);
      }
    }
  }

 private:
  [[nodiscard]] std::uint32_t turns() const { return detail::divide_up(lines_, cube_dim()); }
  [[nodiscard]] bool has_line() const { return lines_ >= cube_dim() || unit_pos() < lines_; }

  /// The units take the buffer's lines in order, one each turn.
  [[nodiscard]] Coords3d position(std::uint32_t turn, std::uint32_t step) const {
    const StageMemoryConfig& config = stage_.config();
    const std::uint32_t per_row = config.span() / width_;
    const std::uint32_t passed = turn * cube_dim();
    const std::uint32_t first_k = step * config.columns();
    const bool by_k = config.is_row_major();
    const std::size_t across = (by_k ? first_row_ : first_k) + unit_pos() / per_row;
    const std::size_t along = (by_k ? first_k : first_row_) + unit_pos() % per_row * width_;
    return {batch_, across + passed / per_row, along + passed % per_row * width_};
  }

  /// Line `passed + own` of a buffer. Whole periods of `passed` are left out of the swizzle.
  [[nodiscard]] Line<T>& target(std::uint32_t buffer, std::uint32_t width,
                                [[cube::comptime]] std::uint32_t passed, std::uint32_t own) const {
    const Swizzle& swizzle = stage_.config().swizzle;
    const std::uint32_t bytes = width * sizeof(T);
    const auto rest =
        static_cast<std::uint32_t>(passed % detail::divide_up(swizzle.period(), bytes));
    const auto lines = stage_.with_buffer_index(buffer).as_slice_mut(width);
    return lines[passed - rest + swizzle.apply(rest + own, bytes)];
  }

  const LineSource<T>& source_;
  Memory stage_;
  std::uint32_t batch_, first_row_;
  [[cube::comptime]] std::uint32_t width_;
  [[cube::comptime]] std::uint32_t lines_;
};

}  // namespace cube::matmul
