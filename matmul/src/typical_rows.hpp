#pragma once

#include <cstddef>

namespace cube::matmul::detail {

/// What `few_kernels` plans for in place of that many rows: decoding, a small batch, or a prompt.
constexpr std::size_t typical_rows(std::size_t rows) {
  return rows <= 16 ? 16 : rows <= 128 ? 128 : 4096;
}

}  // namespace cube::matmul::detail
