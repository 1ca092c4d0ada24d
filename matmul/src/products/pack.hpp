// Packing, for whatever gives the codes.
#pragma once

#include "packing.hpp"

namespace cube::products::detail {

/// Of weights, and of the words that hold them.
struct Layout {
  explicit Layout(const PackedWords& packed)
      : coding(packed.coding),
        strips(packed),
        rows(stacked(packed.shape)[1]),
        columns(stacked(packed.shape)[2]) {}

  [[nodiscard]] std::uint32_t& code_word(std::size_t tile, std::uint32_t square,
                                         std::uint32_t holder, std::uint32_t word) const {
    const Packing packing(coding);
    return strips.codes
        .as_slice_mut_unsafe()[tile * strips.codes.stride(0) +
                               packing.line_of(square, holder, word) * packing.width() +
                               word % packing.width()];
  }

  [[nodiscard]] std::uint32_t& number_word(std::size_t tile, std::uint32_t run, std::uint32_t kind,
                                           std::uint32_t holder) const {
    const std::size_t strip = std::size_t{run} * Packing(coding).strips_of_a_run() + kind;
    return strips.numbers.as_slice_mut_unsafe()[tile * strips.numbers.stride(0) +
                                                strip * Packing::strip + holder / 4];
  }

  /// Of a pair's first weight.
  [[nodiscard]] Site<std::uint16_t> site_of(std::uint32_t tile, std::uint32_t square,
                                            std::uint32_t holder, std::uint32_t pair) const {
    const tiles::Position own = Packing::position_of(holder, pair);
    return {0, 0, tile / strips.tiles_of_a_matrix,
            tile % strips.tiles_of_a_matrix * Packing::side + own.row,
            square * Packing::side + own.column};
  }
  [[nodiscard]] bool has(const Site<std::uint16_t>& site) const {
    return site.row < rows && site.column < columns;
  }

  [[nodiscard]] std::size_t tiles() const { return strips.codes.shape(0); }
  [[nodiscard]] std::size_t squares() const { return divide_up(columns, Packing::side); }

  Coding coding;
  Strips strips;
  std::uint32_t rows, columns;
};

/// A function of a matrix, a row, and a column or a run.
template <class T>
using ByPlace = library::Function<T(std::uint32_t, std::uint32_t, std::uint32_t)>;

struct Unpacked {
  ByPlace<std::uint32_t> code;
  ByPlace<float> scale, zero;
};

Array<std::uint32_t> pack_words(const Client& client, const Coding& coding, const Dims& shape,
                                const Unpacked& source);

/// Throws `ArgumentError` unless it is that of one matrix or several, within the limits.
void require_matrices(const Dims& shape);

/// The tensor's elements, broadcast to [matrices, rows, columns] and converted.
template <class To, class T, class Convert>
ByPlace<To> by_place(const Tensor<T>& tensor, const Convert& convert) {
  const Tensor<T> all = stacked(tensor);
  std::array<std::size_t, 3> strides{};
  for (std::size_t axis = 0; axis < 3; ++axis)
    strides[axis] = all.shape(axis) == 1 ? 0 : all.stride(axis);
  return [numbers = all.as_slice(), strides, convert](std::uint32_t matrix, std::uint32_t row,
                                                      std::uint32_t column) {
    return convert(numbers[matrix * strides[0] + row * strides[1] + column * strides[2]]);
  };
}

ByPlace<float> by_place(const Reals& reals);

}  // namespace cube::products::detail
