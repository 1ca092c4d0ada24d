#include "on_host.hpp"

#include "cube/matmul.hpp"
#include "pack.hpp"

namespace cube::products::detail {
namespace {

/// The holders that share two rows of a square.
constexpr std::uint32_t sharers = Packing::holders / Packing::strip;

/// A holder's words of one square.
Line<std::uint32_t> codes_of(const Layout& weights, const Slice<Line<std::uint32_t>>& lines,
                             std::size_t tile, std::uint32_t square, std::uint32_t holder) {
  library::drop_checks();
  const Packing packing(weights.coding);
  const std::uint32_t width = packing.width();
  const std::size_t first = tile * (weights.strips.codes.stride(0) / width);
  auto words = Line<std::uint32_t>::filled(weights.coding.bits, 0);
  for (const std::uint32_t i : unroll(words.width()))
    words[i] = lines[first + packing.line_of(square, holder, i)][i % width];
  return words;
}

/// A cube takes a tile of the weights and `rows` of `x`, and each unit two rows of the tile. So a
/// number of `x` is the same in all, and each weight is decoded in a register.
[[cube::kernel]] void multiply_packed(const View<float, Coords2d>& x, const Layout& weights,
                                      const Slice<Line<std::uint32_t>>& codes,
                                      const ViewMut<float, Coords2d>& sums,
                                      [[cube::comptime]] std::uint32_t rows,
                                      [[cube::comptime]] bool has_tail) {
  const Packing packing(weights.coding);
  const std::uint32_t tile = cube_pos_x() % weights.tiles();
  const std::uint32_t first_row = cube_pos_x() / weights.tiles() * rows;
  const std::uint32_t first_holder = unit_pos() * sharers;
  const Site<std::uint16_t> corner = weights.site_of(tile, 0, first_holder, 0);
  const auto feature = [&](std::uint32_t half) { return corner.row + half * 8; };
  auto totals = Line<float>::filled(2 * rows, 0);
  for (std::uint32_t square = 0; square < weights.squares(); ++square) {
#pragma nounroll
    for (std::uint32_t sharer = 0; sharer < sharers; ++sharer) {
      const Line<std::uint32_t> words =
          codes_of(weights, codes, tile, square, first_holder + sharer);
      for (const std::uint32_t pair : unroll(Packing::pairs)) {
        const std::uint32_t column =
            square * Packing::side + Packing::position_of(sharer, pair).column;
        if (has_tail && column >= weights.columns) continue;
        const auto numbers = [&](std::uint32_t kind) {
          library::drop_checks();
          const std::uint32_t run =
              packing.run_of(square * Packing::side) + packing.run_of(pair / 2 * 8);
          return weights.number_word(tile, run, kind, first_holder);
        };
        const std::uint32_t two =
            packing.decode(words[pair / packing.pairs_in_a_word()], pair, numbers,
                           {0, 0, 0, std::min(feature(pair % 2), weights.rows - 1), column});
        for (const std::uint32_t i : unroll(2 * rows)) {
          const std::uint32_t own = i / 2 * 2 + pair % 2;
          totals[own] = std::fma(packing.number_of(two >> i % 2 * 16),
                                 x.read({first_row + i / 2, column + i % 2}), totals[own]);
        }
      }
    }
  }
  for (const std::uint32_t i : unroll(2 * rows))
    sums.write_checked({first_row + i / 2, feature(i % 2)}, totals[i]);
}

template <class T>
void multiply(const Client& client, const Tensor<T>& x, const PackedWords& packed,
              const Tensor<float>& sums, const Options& options) {
  const auto [len, depth] = std::pair(x.shape(0), x.shape(1));
  const std::uint32_t rows = len == 1 ? 1 : 4;
  const Tensor<float> padded(client.zeros<float>(round_up(len, rows) * depth),
                             {round_up(len, rows), depth});
  copy_into(client, padded.slice(0, 0, len), x);
  const Layout weights(packed);
  library::launch_checked_if<multiply_packed>(
      options.checked, client, CubeCount{weights.tiles() * divide_up(len, rows)},
      CubeDim{Packing::strip}, View<float, Coords2d>(padded).unchecked(), weights,
      weights.strips.codes.as_lines(Packing(packed.coding).width()), sums, rows,
      depth % Packing::side != 0);
}

}  // namespace

template <class T>
void run_on_host(const Client& client, const Problem& problem, const Tensor<T>& x,
                 const std::vector<Operand<T>>& weights, const Request& request) {
  const Options& options = request.options;
  const auto sums = client.empty_tensor<float>({weights.size(), problem.rows, problem.features});
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (const auto& packed = weights[i].packed) {
      multiply(client, x, *packed, sums.select(0, i), options);
    } else {
      matmul::launch(
          client, x, matmul::transposed(weights[i].values), sums.select(0, i),
          {.batch_invariant = options.batch_invariant, .few_kernels = options.few_kernels});
    }
  }
  const Destination destination(request.results, request.epilogue, problem, nullptr, false);
  const auto sum_at = [all = View<float, Coords3d>(sums).unchecked()](
                          std::uint32_t input, std::uint32_t row, std::uint32_t column) {
    return all.read({input, row, column});
  };
  finish_each(client, destination, sum_at, options.checked);
}

#define CUBE_INSTANTIATE(T)                                                     \
  template void run_on_host<T>(const Client&, const Problem&, const Tensor<T>&, \
                               const std::vector<Operand<T>>&, const Request&);
CUBE_PRODUCTS_EACH_FLOAT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace cube::products::detail
