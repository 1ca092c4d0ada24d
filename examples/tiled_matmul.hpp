// C = A × B on tensor cores, for row-major f16 matrices and a float result.
//
// A cube computes one block of C. It walks k in steps: while its planes multiply one step's tiles
// out of shared memory, the next step's tiles are on their way from global memory to registers.
#pragma once

#include <array>
#include <cube/cube.hpp>

namespace example::tiled {

using cube::f16;
using Lines = cube::Array<cube::Line<f16>>;

inline constexpr unsigned width = 8;      // Of a line: 16 bytes.
inline constexpr unsigned fragment = 16;  // Each side of one tensor-core product.
inline constexpr unsigned block_m = 128, block_n = 128, block_k = 32;
inline constexpr unsigned plane_m = 64, plane_n = 64;
inline constexpr unsigned units = 32 * (block_m / plane_m) * (block_n / plane_n);

/// Carries tiles of `Rows` × `Columns` from a matrix into two buffers of shared memory.
template <unsigned Rows, unsigned Columns>
class TileLoader {
 public:
  /// The extra line puts successive rows in different banks.
  static constexpr unsigned pitch = Columns + width;

  void fetch(const Lines& matrix, unsigned columns, unsigned first_row, unsigned first_column) {
    for (const unsigned i : cube::unroll(lines_per_unit)) {
      const std::size_t start = std::size_t{first_row + row(i)} * (columns / width);
      fetched_[i] = matrix[start + first_column / width + line_in_row()];
    }
  }

  void publish(unsigned buffer) {
    for (const unsigned i : cube::unroll(lines_per_unit)) {
      shared_[(buffer * Rows + row(i)) * (pitch / width) + line_in_row()] = fetched_[i];
    }
  }

  /// The elements from (`row`, `column`) to the end of a fragment there.
  [[nodiscard]] cube::Slice<f16> at(unsigned buffer, unsigned row, unsigned column) const {
    const unsigned first = (buffer * Rows + row) * pitch + column;
    return shared_.as_scalars().slice(first, first + (fragment - 1) * pitch + fragment);
  }

 private:
  static constexpr unsigned lines_per_row = Columns / width;
  static constexpr unsigned lines_per_unit = Rows * lines_per_row / units;

  static unsigned row(unsigned i) { return (i * units + cube::unit_pos()) / lines_per_row; }
  static unsigned line_in_row() { return cube::unit_pos() % lines_per_row; }

  cube::SharedMemory<cube::Line<f16>> shared_{2 * Rows * pitch / width, width};
  std::array<cube::Line<f16>, lines_per_unit> fetched_;
};

using TilesOfA = TileLoader<block_m, block_k>;
using TilesOfB = TileLoader<block_k, block_n>;

/// The part of the block that one plane computes, which stays in its registers.
class PlaneSums {
 public:
  PlaneSums() {
    for (const unsigned i : cube::unroll(rows * columns)) cube::cmma::fill(sums_[i], 0);
  }

  void add_product(const TilesOfA& a, const TilesOfB& b, unsigned buffer) {
    for (const unsigned step : cube::unroll(block_k / fragment)) {
      std::array<cube::cmma::MatrixB<f16, fragment, fragment, fragment>, columns> right{};
      for (const unsigned j : cube::unroll(columns)) {
        const auto source = b.at(buffer, step * fragment, first_column_ + j * fragment);
        cube::cmma::load(right[j], source, TilesOfB::pitch);
      }
      for (const unsigned i : cube::unroll(rows)) {
        cube::cmma::MatrixA<f16, fragment, fragment, fragment> left{};
        const auto source = a.at(buffer, first_row_ + i * fragment, step * fragment);
        cube::cmma::load(left, source, TilesOfA::pitch);
        for (const unsigned j : cube::unroll(columns)) {
          auto& sum = sums_[i * columns + j];
          cube::cmma::execute(left, right[j], sum, sum);
        }
      }
    }
  }

  void store(cube::Array<float>& c, unsigned n, unsigned block_row, unsigned block_column) const {
    for (const unsigned i : cube::unroll(rows * columns)) {
      const std::size_t row = block_row + first_row_ + i / columns * fragment;
      const std::size_t column = block_column + first_column_ + i % columns * fragment;
      cube::cmma::store(c.slice_mut(row * n + column, c.len()), sums_[i], n);
    }
  }

 private:
  static constexpr unsigned rows = plane_m / fragment, columns = plane_n / fragment;

  unsigned first_row_ = cube::plane_pos() / (block_n / plane_n) * plane_m;
  unsigned first_column_ = cube::plane_pos() % (block_n / plane_n) * plane_n;
  std::array<cube::cmma::Accumulator<float, fragment, fragment, fragment>, rows * columns> sums_{};
};

[[cube::kernel]] inline void matmul(const Lines& a, const Lines& b, cube::Array<float>& c,
                                    unsigned n, unsigned k) {
  const unsigned block_row = cube::cube_pos_y() * block_m;
  const unsigned block_column = cube::cube_pos_x() * block_n;
  TilesOfA a_tiles;
  TilesOfB b_tiles;
  const auto fetch = [&](unsigned depth) {
    a_tiles.fetch(a, k, block_row, depth);
    b_tiles.fetch(b, n, depth, block_column);
  };

  PlaneSums sums;
  fetch(0);
  for (unsigned step = 0; step < k / block_k; ++step) {
    // With two buffers, one barrier a step is enough: nobody still reads the one being written.
    const unsigned buffer = step % 2;
    a_tiles.publish(buffer);
    b_tiles.publish(buffer);
    cube::sync_cube();
    if (step + 1 < k / block_k) fetch((step + 1) * block_k);
    sums.add_product(a_tiles, b_tiles, buffer);
  }
  sums.store(c, n, block_row, block_column);
}

inline void launch_matmul(const cube::Client& client, const cube::Array<f16>& a,
                          const cube::Array<f16>& b, const cube::Array<float>& c, unsigned m,
                          unsigned n, unsigned k) {
  if (m % block_m != 0 || n % block_n != 0 || k % block_k != 0 || k == 0) {
    throw cube::Error("this example needs m and n in multiples of 128, and k of 32");
  }
  cube::launch<matmul>(client, cube::CubeCount{n / block_n, m / block_m}, cube::CubeDim{units},
                       a.as_lines(width), b.as_lines(width), c, n, k);
}

}  // namespace example::tiled
