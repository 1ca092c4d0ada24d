#pragma once

#include <cstdint>

#include "cube/gpu/wgmma.hpp"
#include "cube/matmul/tile/tile.hpp"

namespace cube::matmul {

/// Four planes multiply straight from shared memory, with `wgmma`. A tile is 64 × n, for a multiple
/// of 8 up to 256, and 128 bytes deep.
///
/// Only 16-bit numbers may be column-major, and n is then a multiple of 64.
template <class T>
class GroupTile {
 public:
  static constexpr std::uint32_t units = wgmma::group_units;

  using Stored = T;
  using Staged = TensorCoreType<T>;
  using Tiling = ContiguousTiling<MatrixOrder::ColumnMajor>;

  using Fragment = wgmma::Tile<Staged>;
  struct Accumulator {
    wgmma::Accumulator<float> in_tensor_cores;
    Line<float> promoted;
  };

  /// The stage's tiles are what a tensor map can copy at once, with rows of 128 bytes. So one
  /// column-major fragment may span several, which follow one another.
  static StageMemoryConfig stage_config(const Blueprint& blueprint, StageIdent ident,
                                        MatrixOrder order) {
    StageMemoryConfig config = plain_stage_config<Staged>(blueprint, ident, order);
    if (!config.is_row_major()) {
      config.rows_of_tiles = config.rows() / depth;
      config.tile_rows = depth;
    }
    config.swizzle = Swizzle::bytes128();
    return config;
  }

  explicit GroupTile([[cube::comptime]] const Blueprint& blueprint)
      : product_(blueprint.tile.n), n_(blueprint.tile.n), promotes_(blueprint.promotes) {}

  [[nodiscard]] Accumulator zeros() const {
    return {wgmma::Accumulator<float>(n_), Line<float>::filled(n_ / 2, 0)};
  }

  [[nodiscard]] Fragment load(const StridedTile<Staged>& tile, StageIdent ident) const {
    const std::uint32_t extent = ident == StageIdent::Lhs ? wgmma::rows : n_;
    const std::size_t start = tile.start();
    const std::size_t lines = extent * depth / tile.slice().line_width();
    const bool by_k = tile.order() == MatrixOrder::RowMajor;
    return {tile.slice().slice(start, start + lines).as_scalars(),
            {extent, depth, by_k ? wgmma::Major::K : wgmma::Major::MN}};
  }

  void begin() const {
    if (!promotes_) wgmma::fence();
  }

  void execute(const Fragment& lhs, const Fragment& rhs, Accumulator& sums) {
    if (!promotes_) {
      start(lhs, rhs, sums.in_tensor_cores, true);
      return;
    }
    wgmma::fence();
    start(lhs, rhs, product_, false);
    wgmma::commit();
    wgmma::wait();
    sums.promoted += product_.read();
  }

  void commit() const {
    if (!promotes_) wgmma::commit();
  }
  void wait(std::uint32_t pending) const {
    if (!promotes_) wgmma::wait(pending);
  }

  void emit(const Accumulator& sums, std::uint32_t row, std::uint32_t column,
            Sequence<Run>& runs) const {
    const Line<float> all = promotes_ ? sums.promoted : sums.in_tensor_cores.read();
    for (const std::uint32_t pair : unroll(n_ / 4)) {
      const mma::Position at = wgmma::Accumulator<float>::position(2 * pair);
      runs.push({mma::part(all, 2 * pair, 2), row + at.row, column + at.column});
    }
  }

 private:
  static constexpr std::uint32_t depth = swizzle_span(SwizzleMode::B128) / sizeof(T);

  static void start(const Fragment& lhs, const Fragment& rhs, wgmma::Accumulator<float>& sums,
                    bool accumulate) {
    for (const std::uint32_t step : unroll(depth / wgmma::depth<Staged>)) {
      const std::uint32_t k = step * wgmma::depth<Staged>;
      sums.execute(lhs.at(0, k), rhs.at(0, k), accumulate || step != 0);
    }
  }

  wgmma::Accumulator<float> product_;
  [[cube::comptime]] std::uint32_t n_;
  [[cube::comptime]] bool promotes_;
};

}  // namespace cube::matmul
