// Packing, for whatever gives the codes.
#pragma once

#include "packing.hpp"

namespace cube::products::detail {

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
