// Part of a matrix in shared memory, as floats, which one plane fills and uses.
#pragma once

#include <cstdint>

#include "cube/matmul/operands.hpp"
#include "cube/matmul/strided_stage.hpp"

namespace cube::matmul::detail {

/// Part of an operand.
struct Window {
  std::uint32_t batch, first_row, first_k, rows, depth;
};

/// An operand with k as its columns. A tensor is read in single numbers, so that those of
/// neighbouring units make one vector.
template <Element T>
struct NumberSource {
  NumberSource(const Input<T>& input, const Dims& batch_shape, const Blueprint& /*blueprint*/,
               StageIdent /*ident*/)
      : view(input.geometry().storage.is_view
                 ? input.lines(batch_shape)
                 : matrix_view(input.items(), input.geometry(), batch_shape, 1).as_read()),
        order(input.geometry().storage.order) {}

  [[nodiscard]] bool lies_along_k() const { return order == MatrixOrder::RowMajor; }
  [[nodiscard]] std::uint32_t depth() const { return view.shape()[lies_along_k() ? 2 : 1]; }

  /// Calls `use` with a function from a row and a k of the window to the line that starts there.
  /// Outside the operand it gives zeros, and a window that lies inside is spared the tests.
  template <class Use>
  void with_reader(const Window& window, const Use& use) const {
    const auto position = [&](std::uint32_t row, std::uint32_t k) {
      const std::uint32_t along_rows = window.first_row + row;
      const std::uint32_t along_k = window.first_k + k;
      return lies_along_k() ? Coords3d{window.batch, along_rows, along_k}
                            : Coords3d{window.batch, along_k, along_rows};
    };
    if (view.is_in_bounds(position(window.rows - 1, window.depth - 1))) {
      use([&](std::uint32_t row, std::uint32_t k) {
        return Line<float>(view.read(position(row, k)));
      });
    } else {
      use([&](std::uint32_t row, std::uint32_t k) {
        return Line<float>(view.read_checked(position(row, k)));
      });
    }
  }

  View<Line<T>, Coords3d> view;
  [[cube::comptime]] MatrixOrder order;
};

class Panel {
 public:
  Panel([[cube::comptime]] std::uint32_t rows, [[cube::comptime]] std::uint32_t columns,
        [[cube::comptime]] MatrixOrder order)
      : numbers_(allocate(rows, columns, order)) {}

  [[nodiscard]] float get(std::uint32_t row, std::uint32_t column) const {
    library::drop_checks();
    return numbers_.at(row, column);
  }

  void set(std::uint32_t row, std::uint32_t column, float number) {
    library::drop_checks();
    numbers_.at(row, column) = number;
  }

  template <Element T>
  void fill(const NumberSource<T>& source, const Window& window) {
    source.with_reader(window, [&](const auto& read) { fill(source, window, read); });
  }

 private:
  /// The units read side by side, whichever way the operand lies.
  template <Element T, class Read>
  void fill(const NumberSource<T>& source, const Window& window, const Read& read) {
    const std::uint32_t width = source.view.vector_size();
    const bool by_k = source.lies_along_k();
    const std::uint32_t length = by_k ? window.depth : window.rows;
    for (std::uint32_t across = 0; across < (by_k ? window.rows : window.depth); ++across) {
      for (std::uint32_t passed = 0; passed < length; passed += plane_dim() * width) {
        const std::uint32_t along = passed + unit_pos() * width;
        if (along >= length) continue;
        const std::uint32_t row = by_k ? across : along;
        const std::uint32_t k = by_k ? along : across;
        const Line<float> line = read(row, k);
        for (const std::uint32_t lane : unroll(width)) {
          if (lane != 0 && along + lane >= length) continue;
          set(by_k ? row : row + lane, by_k ? k + lane : k, line[lane]);
        }
      }
    }
  }

  /// Rows are an odd number of cache lines apart, so that a column spreads over the cache's sets.
  static tiles::SharedTile<float> allocate(std::uint32_t rows, std::uint32_t columns,
                                           MatrixOrder order) {
    if (order != MatrixOrder::RowMajor)
      return allocate(columns, rows, MatrixOrder::RowMajor).transposed();
    constexpr std::uint32_t cache_line = 16;
    const std::uint32_t pitch =
        columns < cache_line ? columns : (divide_up(columns, cache_line) | 1U) * cache_line;
    return tiles::SharedTile<float>({rows, pitch, pitch, {}});
  }

  tiles::SharedTile<float> numbers_;
};

}  // namespace cube::matmul::detail
