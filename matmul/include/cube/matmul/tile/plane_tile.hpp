#pragma once

#include <bit>
#include <cstdint>

#include "cube/kernel/comptime.hpp"
#include "cube/matmul/tile/tile.hpp"
#include "cube/std/tiles/transfers.hpp"

namespace cube::matmul {

/// A plane multiplies on tensor cores, with `mma`. A tile is 16 × 16, and 32 bytes deep.
///
/// Only 16-bit numbers may be column-major.
template <class T>
class PlaneTile : public SynchronousTile {
 public:
  static constexpr std::uint32_t units = 32;

  using Stored = T;
  using Staged = T;
  using Tiling = StridedTiling;

  using Fragment = Line<TensorCoreType<T>>;
  /// `mma` gives 8 columns at a time.
  struct Accumulator {
    Line<float> halves[2];
  };

  static StageMemoryConfig stage_config(const Blueprint& blueprint, StageIdent ident,
                                        MatrixOrder order) {
    StageMemoryConfig config = plain_stage_config<T>(blueprint, ident, order);
    // The same line of 8 rows in a row must fall in different banks.
    const int bits = std::countr_zero(config.span() / config.line_width);
    config.swizzle = bits < 3 ? Swizzle(bits, 4, 3) : Swizzle(3, 4, bits);
    return config;
  }

  explicit PlaneTile(const Blueprint& /*blueprint*/) {}

  static Accumulator zeros() {
    const auto zero = Line<float>::filled(mma::sum_width, 0);
    return {{zero, zero}};
  }

  /// A tile is four matrices of 8 rows. A takes them down its rows first, and B along k first.
  static Fragment load(const StridedTile<T>& tile, StageIdent ident) {
    const bool by_k = tile.order() == MatrixOrder::RowMajor;
    const auto [mn, k] = tiles::quarter_line(ident == StageIdent::Lhs, !by_k);
    return Fragment(
        mma::load_matrices(by_k ? tile.get_line(mn, k / 8) : tile.get_line(k, mn / 8), 4, !by_k));
  }

  /// The sums keep a float's precision on every device.
  static void execute(const Fragment& lhs, const Fragment& rhs, Accumulator& sums) {
    bool promotes = false;
    if constexpr (sizeof(T) == 1) promotes = !device_properties().has(Feature::PreciseFp8Mma);
    add_product(lhs, rhs, sums, promotes);
  }

  static void emit(const Accumulator& sums, std::uint32_t row, std::uint32_t column,
                   Sequence<Run>& runs) {
    for (const std::uint32_t half : unroll(2U)) {
      for (const std::uint32_t pair : unroll(2U)) {
        const mma::Position at = mma::position_in_sum(2 * pair);
        runs.push({mma::part(sums.halves[half], 2 * pair, 2), row + at.row,
                   column + half * mma::columns + at.column});
      }
    }
  }

 protected:
  /// With `promotes`, the product is added outside the tensor cores.
  static void add_product(const Fragment& lhs, const Fragment& rhs, Accumulator& sums,
                          bool promotes) {
    constexpr std::uint32_t width = mma::b_width<T>;
    for (const std::uint32_t half : unroll(2U)) {
      const Fragment columns = mma::part(rhs, half * width, width);
      Line<float>& sum = sums.halves[half];
      if (promotes) {
        sum += mma::execute(lhs, columns, Line<float>::filled(mma::sum_width, 0));
      } else {
        sum = mma::execute(lhs, columns, sum);
      }
    }
  }
};

namespace detail {

/// Promotes only if the blueprint says so, which `fast_accumulation` lets it not.
template <class T>
class PlannedPlaneTile : public PlaneTile<T> {
  using Base = PlaneTile<T>;

 public:
  explicit PlannedPlaneTile([[cube::comptime]] const Blueprint& blueprint)
      : Base(blueprint), promotes_(blueprint.promotes) {}

  void execute(const typename Base::Fragment& lhs, const typename Base::Fragment& rhs,
               typename Base::Accumulator& sums) const {
    Base::add_product(lhs, rhs, sums, promotes_);
  }

 private:
  [[cube::comptime]] bool promotes_;
};

}  // namespace detail
}  // namespace cube::matmul
