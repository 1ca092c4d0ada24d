// Sizes and shapes that the library's host code shares.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "cube/data/tensor.hpp"
#include "cube/matmul/plan.hpp"

namespace cube::matmul::detail {

/// A row of a tensor map's box. Rows of a matrix are fastest to read if they start at a multiple.
inline constexpr std::uint32_t row_bytes = 128;

/// The most that m, n, k or the number of batches or of blocks may be, with room for a last block.
inline constexpr std::size_t max_extent = (std::size_t{1} << 31) - (1U << 16);

/// What `few_kernels` plans for in place of that many rows: decoding, a small batch, or a prompt.
constexpr std::size_t typical_rows(std::size_t rows) {
  return rows <= 16 ? 16 : rows <= 128 ? 128 : 4096;
}

/// `dims` with other numbers for its last two axes.
inline Dims with_matrix(const Dims& dims, std::size_t rows, std::size_t columns) {
  std::array<std::size_t, max_rank> numbers{};
  std::ranges::copy(dims, numbers.begin());
  numbers[dims.size() - 2] = rows;
  numbers[dims.size() - 1] = columns;
  return {std::span(numbers).first(dims.size())};
}

}  // namespace cube::matmul::detail
