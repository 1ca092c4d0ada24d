#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cube/gpu/mma.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/matmul/tile/tile.hpp"

namespace cube::matmul {

/// A plane multiplies floats exactly as they are. Each unit has 4×4 or 8×8 sums in its registers,
/// so a tile is m × n × 4 for any m and n whose product is 512 or 2048.
class RegisterTile : public SynchronousTile {
 public:
  static constexpr std::uint32_t units = 32;
  /// The floats in a line of shared memory, and the depth of a tile.
  static constexpr std::uint32_t quad = 4;

  using Stored = float;
  using Staged = float;
  using Tiling = StridedTiling;

  /// This unit's numbers along m or n, for each k.
  using Fragment = Sequence<Line<float>>;
  /// This unit's sums, by row.
  using Accumulator = Sequence<Line<float>>;

  static StageMemoryConfig stage_config(const Blueprint& blueprint, StageIdent ident,
                                        MatrixOrder order) {
    StageMemoryConfig config = plain_stage_config<float>(blueprint, ident, order);
    if (!config.is_row_major()) return config;
    // Neighbouring units read rows that are a quad apart. The rows of a quad are swizzled alike.
    const std::uint32_t row_lines = blueprint.partition.k;
    const std::uint32_t spread = std::min({config.tile_rows / side_of(blueprint), row_lines, 8U});
    config.swizzle = Swizzle(std::countr_zero(spread), 4, std::countr_zero(quad * row_lines));
    return config;
  }

  explicit RegisterTile([[cube::comptime]] const Blueprint& blueprint)
      : side_(side_of(blueprint)),
        along_m_{blueprint.tile.m / side_, opaque(unit_pos_plane() / (blueprint.tile.n / side_))},
        along_n_{blueprint.tile.n / side_, opaque(unit_pos_plane() % (blueprint.tile.n / side_))} {}

  [[nodiscard]] Accumulator zeros() const { return lines_of_zeros(side_); }

  [[nodiscard]] Fragment load(const StridedTile<float>& tile, StageIdent ident) const {
    const Axis& axis = ident == StageIdent::Lhs ? along_m_ : along_n_;
    const bool by_k = tile.order() == MatrixOrder::RowMajor;
    // Stepping from one pointer leaves the device a single address to compute.
    const Line<float>* first =
        by_k ? &tile.get_line(axis.unit * quad, 0) : &tile.get_line(0, axis.unit);
    const std::uint32_t next_quad = by_k ? axis.units * quad * tile.stride() : axis.units;
    Fragment fragment = lines_of_zeros(quad);
    for (const std::uint32_t q : unroll(side_ / quad)) {
      for (const std::uint32_t i : unroll(quad)) {
        const Line<float> line = first[q * next_quad + i * tile.stride()];
        for (const std::uint32_t j : unroll(quad)) {
          fragment[by_k ? j : i][q * quad + (by_k ? i : j)] = line[j];
        }
      }
    }
    return fragment;
  }

  static void execute(const Fragment& lhs, const Fragment& rhs, Accumulator& sums) {
    for (const std::size_t k : unroll(lhs.len())) {
      for (const std::size_t i : unroll(sums.len())) sums[i] = fma(rhs[k], lhs[k][i], sums[i]);
    }
  }

  void emit(const Accumulator& sums, std::uint32_t row, std::uint32_t column,
            Sequence<Run>& runs) const {
    for (const std::uint32_t i : unroll(side_)) {
      for (const std::uint32_t q : unroll(side_ / quad)) {
        runs.push({mma::part(sums[i], q * quad, quad), row + along_m_.start(i / quad) + i % quad,
                   column + along_n_.start(q)});
      }
    }
  }

 private:
  /// The units along one side of the tile take its quads in turn.
  struct Axis {
    [[nodiscard]] std::uint32_t start(std::uint32_t turn) const {
      return (turn * units + unit) * quad;
    }

    [[cube::comptime]] std::uint32_t units;
    std::uint32_t unit;
  };

  /// The same number, but with no bits that the compiler knows. It would turn additions of
  /// constants to an address into ORs, which loads cannot then absorb.
  static std::uint32_t opaque(std::uint32_t number) {
    return plane_shuffle(number, unit_pos_plane());
  }

  static constexpr std::uint32_t side_of(const Blueprint& blueprint) {
    return blueprint.tile.m * blueprint.tile.n == units * quad * quad ? quad : 2 * quad;
  }

  [[nodiscard]] Sequence<Line<float>> lines_of_zeros(std::uint32_t count) const {
    Sequence<Line<float>> lines;
    for ([[maybe_unused]] const auto i : unroll(count)) lines.push(Line<float>::filled(side_, 0));
    return lines;
  }

  [[cube::comptime]] std::uint32_t side_;
  Axis along_m_, along_n_;
};

}  // namespace cube::matmul
