// Where the codes and the scales of packed weights lie.
//
// The rows are cut into tiles of 64, and those along k into squares. A square holds its codes as
// the 128 units of a group need them: each has 16 pairs, in the order of its registers. All the
// codes come first, tile by tile, and then each tile's scales and zero points, run by run.
#pragma once

#include "cube/tiles.hpp"
#include "support.hpp"

namespace cube::products::detail {

class Packing {
 public:
  static constexpr std::uint32_t side = 64, holders = 128, pairs = 16;
  /// Memory is moved in strips of this many words. One holds a number for each row of a tile.
  static constexpr std::uint32_t strip = 32;

  explicit Packing(const Coding& coding) : coding_(coding) {}

  [[nodiscard]] std::uint32_t strips_of_a_square() const { return coding_.bits * holders / strip; }
  [[nodiscard]] std::uint32_t strips_of_a_run() const { return coding_.has_zeros ? 2 : 1; }
  [[nodiscard]] std::uint32_t run_of(std::uint32_t column) const {
    return coding_.run == 0 ? 0 : column / coding_.run;
  }
  [[nodiscard]] std::uint32_t runs_in(std::uint32_t columns) const {
    return columns == 0 ? 0 : run_of(columns - 1) + 1;
  }

  /// A holder reads its words of a square as lines of this width.
  [[nodiscard]] std::uint32_t width() const { return std::min(coding_.bits, 4U); }
  /// Counted from the start of the tile.
  [[nodiscard]] std::size_t line_of(std::size_t square, std::uint32_t holder,
                                    std::uint32_t word) const {
    return (square * coding_.bits + word) / width() * holders + holder;
  }
  [[nodiscard]] std::uint32_t pairs_in_a_word() const { return pairs / coding_.bits; }

  /// Within the square, of the pair's first code.
  static tiles::Position position_of(std::uint32_t holder, std::uint32_t pair) {
    return {holder / 32 * 16 + holder % 32 / 4 + pair % 2 * 8, pair / 2 * 8 + holder % 4 * 2};
  }

  /// The two weights of a pair. `words` has its codes, and `numbers(i)` gives the holder's word of
  /// its run's strip `i`, whose halves are for the holder's two rows.
  template <class Numbers>
  [[nodiscard]] std::uint32_t decode(std::uint32_t word, std::uint32_t pair, const Numbers& numbers,
                                     Site<std::uint16_t> site) const {
    const std::uint32_t half = pair % 2 * 16, mask = ((1U << coding_.bits) - 1) * 0x10001;
    site.scale = numbers(0) >> half;
    site.zero = coding_.has_zeros ? numbers(1) >> half : bits_of(float(1U << (coding_.bits - 1)));
    return coding_.prologue(word >> pair % pairs_in_a_word() * coding_.bits & mask, site);
  }

  [[nodiscard]] std::uint16_t bits_of(float number) const {
    return coding_.is_f16 ? std::bit_cast<std::uint16_t>(f16(number))
                          : std::bit_cast<std::uint16_t>(bf16(number));
  }
  [[nodiscard]] float number_of(std::uint16_t bits) const {
    return coding_.is_f16 ? float(std::bit_cast<f16>(bits)) : float(std::bit_cast<bf16>(bits));
  }

 private:
  const Coding& coding_;
};

/// The two parts of the words, each as [tiles, strips, words of a strip].
struct Strips {
  explicit Strips(const PackedWords& packed);
  static std::size_t words_for(const Coding& coding, const Dims& shape);

  Tensor<std::uint32_t> codes, numbers;
  std::uint32_t tiles_of_a_matrix;
};

}  // namespace cube::products::detail
