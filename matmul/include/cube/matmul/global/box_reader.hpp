// Fills a stage through a tensor map, with one unit.
#pragma once

#include <cstdint>

#include "cube/gpu/tensor_map.hpp"
#include "cube/matmul/global/global.hpp"
#include "cube/matmul/operands.hpp"

namespace cube::matmul {

/// A tensor map over a batch of matrices as they are stored, whose boxes have rows of 128 bytes
/// unless `columns` makes that 64 or 32.
template <Element Stored, class Staged = Stored>
class MatrixMap {
 public:
  static constexpr std::uint32_t box_columns = swizzle_span(SwizzleMode::B128) / sizeof(Stored);

  MatrixMap(const Array<Stored>& items, const detail::Geometry& geometry, const Dims& batch_shape,
            std::uint32_t box_rows, std::uint32_t columns = box_columns)
      : batch_axes_(geometry, batch_shape) {
    const detail::BoxedShape boxed = detail::box_shape(geometry, batch_axes_, box_rows, columns);
    map_ = {Tensor<Stored>(items, boxed.shape, boxed.strides), boxed.box,
            tiles::TileLayout::mode_for(columns * sizeof(Stored))};
  }

  [[nodiscard]] const TensorMap<Staged>& map() const { return map_; }

  [[nodiscard]] BoxPosition at(std::uint32_t batch, std::uint32_t row, std::uint32_t column) const {
    BoxPosition position;
    for (const detail::BatchAxis& axis : batch_axes_.axes)
      position.push_back(axis.coordinate(batch));
    position.push_back(row);
    position.push_back(column);
    return position;
  }

 private:
  detail::BatchAxes batch_axes_;
  TensorMap<Staged> map_;
};

/// An operand with k as its columns. The cubes of a cluster that need the same rows each load a
/// share of them, for all.
template <Element Stored, class Staged>
class BoxReader {
 public:
  using Memory = StridedStage<Staged, ContiguousTiling<MatrixOrder::ColumnMajor>>;

  BoxReader(const Input<Stored>& input, const Dims& batch_shape, const Blueprint& blueprint,
            StageIdent ident)
      : order(input.geometry().storage.order),
        sharers_(ident == StageIdent::Lhs ? blueprint.cluster_n : blueprint.cluster_m),
        spacing_(ident == StageIdent::Lhs ? blueprint.cluster_m : 1),
        share_((ident == StageIdent::Lhs ? blueprint.block_m() : blueprint.block_n()) / sharers_),
        matrices_(input.items(), input.geometry(), batch_shape,
                  order == MatrixOrder::RowMajor ? share_ : depth),
        rows_(input.geometry().rows()),
        piece_(order == MatrixOrder::RowMajor ? detail::piece_of(share_) : share_) {
    if (piece_ != share_) pieces_.push({input.items(), input.geometry(), batch_shape, piece_});
  }

  void prefetch() const { matrices_.map().prefetch(); }

  /// Starts to fill the stage's current buffer with step `step` of the rows from `first_row` on.
  /// Past the end of k it gets zeros, and past the last row any numbers. `full` must expect the
  /// whole buffer.
  void load(Barrier& full, const Memory& stage, std::uint32_t batch, std::uint32_t first_row,
            std::uint32_t step) const {
    const StageMemoryConfig& config = stage.config();
    const bool by_k = order == MatrixOrder::RowMajor;
    const std::uint32_t box_rows = by_k ? share_ : depth;
    for (const std::uint32_t tile : unroll(config.columns_of_tiles)) {
      const std::uint32_t k = step * config.columns() + tile * depth;
      const auto shared = stage.column_of_tiles(tile);
      for (const std::uint32_t box : unroll(share_ / box_rows)) {
        const std::uint32_t row = own_share() * share_ + box * box_rows;
        const std::uint32_t mn = first_row + row;
        if (pieces_.len() != 0 && mn + share_ >= rows_ + piece_ && rows_ >= piece_) {
          load_pieces(full, shared.rows(row, share_), batch, mn, k);
          continue;
        }
        const auto memory = by_k ? shared.rows(row, share_).box(0) : shared.box(row / depth);
        matrices_.map().load_multicast(
            full, memory, matrices_.at(batch, by_k ? mn : k, by_k ? k : mn), receivers());
      }
    }
  }

  [[cube::comptime]] MatrixOrder order;

 private:
  static constexpr std::uint32_t depth = MatrixMap<Stored>::box_columns;

  /// Pieces past the end get other rows, whose sums are dropped all the same.
  void load_pieces(Barrier& full, const tiles::SharedTile<Staged>& shared, std::uint32_t batch,
                   std::uint32_t first_row, std::uint32_t k) const {
    for (const std::uint32_t i : unroll(share_ / piece_)) {
      const std::uint32_t row = first_row + i * piece_;
      pieces_[0].map().load_multicast(full, shared.rows(i * piece_, piece_).box(0),
                                      matrices_.at(batch, row < rows_ ? row : 0, k), receivers());
    }
  }

  [[nodiscard]] std::uint32_t own_share() const {
    return sharers_ == 1 ? 0 : cube_pos_cluster() / spacing_ % sharers_;
  }

  /// A bit for each cube that shares these rows. None stands for this cube alone.
  [[nodiscard]] std::uint16_t receivers() const {
    if (sharers_ == 1) return 0;
    std::uint32_t cubes = 0;
    for (const std::uint32_t i : unroll(sharers_)) cubes |= 1U << (i * spacing_);
    return static_cast<std::uint16_t>(cubes << (cube_pos_cluster() - own_share() * spacing_));
  }

  [[cube::comptime]] std::uint32_t sharers_;
  /// How far apart the sharers are in the cluster.
  [[cube::comptime]] std::uint32_t spacing_;
  [[cube::comptime]] std::uint32_t share_;
  MatrixMap<Stored, Staged> matrices_;
  std::uint32_t rows_;
  [[cube::comptime]] std::uint32_t piece_;
  /// One or none.
  Sequence<MatrixMap<Stored, Staged>> pieces_;
};

}  // namespace cube::matmul
