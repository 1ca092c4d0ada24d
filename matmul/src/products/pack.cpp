// Into the packed layout, and out of it.
#include "pack.hpp"

#include <bit>
#include <cmath>

namespace cube::products {
namespace detail {
namespace {

struct StripCounts {
  StripCounts(const Coding& coding, const Dims& shape) {
    require(coding.bits == 2 || coding.bits == 4 || coding.bits == 8,
            "a code has 2, 4 or 8 bits, not {}", coding.bits);
    require(
        coding.run == 0 || (coding.run >= 16 && std::has_single_bit(coding.run)),
        "a scale serves a power of two of weights from 16 on, or with 0 a whole row, and not {}",
        coding.run);
    require_matrices(shape);
    const Dims all = stacked(shape);
    require(all[2] % 2 == 0, "packed weights have an even number of columns, and these are {}",
            shape);
    const Packing packing(coding);
    tiles_of_a_matrix = divide_up(all[1], Packing::side);
    tiles = all[0] * tiles_of_a_matrix;
    require(tiles <= max_extent, "weights of {} are too many to pack", shape);
    codes = divide_up(all[2], Packing::side) * packing.strips_of_a_square();
    numbers = std::size_t{packing.runs_in(all[2])} * packing.strips_of_a_run();
  }

  std::size_t tiles_of_a_matrix, tiles, codes, numbers;
};

void require_numbers(const char* name, const Dims& shape, const Dims& needed) {
  require(shape.size() == needed.size() && library::broadcasts_to(shape, needed),
          "these codes need {} of {}, and those are {}", name, needed, shape);
}

}  // namespace

void require_matrices(const Dims& shape) {
  require((shape.size() == 2 || shape.size() == 3) && std::ranges::max(shape) <= max_extent,
          "this takes [rows, columns] or [groups, rows, columns], each up to {}, and not {}",
          max_extent, shape);
}

std::size_t Strips::words_for(const Coding& coding, const Dims& shape) {
  const StripCounts counts(coding, shape);
  return library::element_count({counts.tiles, counts.codes + counts.numbers, Packing::strip});
}

Strips::Strips(const PackedWords& packed) {
  const StripCounts counts(packed.coding, packed.shape);
  codes = {packed.words, {counts.tiles, counts.codes, Packing::strip}};
  numbers = {Array<std::uint32_t>(
                 packed.words.slice_mut_unsafe(codes.element_count(), packed.words.len())),
             {counts.tiles, counts.numbers, Packing::strip}};
  tiles_of_a_matrix = counts.tiles_of_a_matrix;
}

void require_whole(const PackedWords& packed) {
  const std::size_t words = Strips::words_for(packed.coding, packed.shape);
  require(packed.words.len() == words && packed.words.device_address() % library::line_bytes == 0,
          "weights of {} in this format are {} words that start at a multiple of 16 bytes, and "
          "these are {}",
          packed.shape, words, packed.words.len());
  require(!packed.order || packed.order->len() == stacked(packed.shape)[2],
          "an order has one number for each column");
}

ByPlace<float> by_place(const Reals& reals) {
  return std::visit(
      [](const auto& tensor) { return by_place<float>(tensor, [](float x) { return x; }); }, reals);
}

Array<std::uint32_t> pack_words(const Client& client, const Coding& coding, const Dims& shape,
                                const Unpacked& source) {
  const auto words = client.empty<std::uint32_t>(Strips::words_for(coding, shape));
  const Layout layout({coding, shape, words});
  for_each(client, {layout.tiles(), layout.squares() * coding.bits, Packing::holders},
           [layout, source](std::uint32_t tile, std::uint32_t index, std::uint32_t holder) {
             const std::uint32_t bits = layout.coding.bits,
                                 pairs = Packing(layout.coding).pairs_in_a_word();
             std::uint32_t word = 0;
#pragma nounroll
             for (std::uint32_t i = 0; i < 2 * pairs; ++i) {
               const auto at =
                   layout.site_of(tile, index / bits, holder, index % bits * pairs + i / 2);
               if (!layout.has(at)) continue;
               const std::uint32_t code = source.code(at.group, at.row, at.column + i % 2);
               library::require_that(code >> bits == 0, "a code of {} does not fit {} bits",
                                     int(code), bits);
               word |= code % (1U << bits) << (i / 2 * bits + i % 2 * 16);
             }
             layout.code_word(tile, index / bits, holder, index % bits) = word;
           });
  for_each(client, {layout.tiles(), Packing(coding).runs_in(layout.columns), Packing::strip},
           [layout, source](std::uint32_t tile, std::uint32_t run, std::uint32_t lane) {
             const Packing packing(layout.coding);
             for (const std::uint32_t kind : unroll(packing.strips_of_a_run())) {
               std::uint32_t word = 0;
               for (const std::uint32_t half : unroll(2U)) {
                 const auto at = layout.site_of(tile, 0, 4 * lane, half);
                 if (at.row >= layout.rows) continue;
                 const float number =
                     (kind == 0 ? source.scale : source.zero)(at.group, at.row, run);
                 const bool is_code = number >= 0 && number <= float(1U << layout.coding.bits) &&
                                      number == std::rint(number);
                 library::require_that(
                     kind == 0 || !layout.coding.is_of_integers || is_code,
                     "the zero point of row {} and run {} is not a whole number among the codes",
                     at.row, run);
                 word |= std::uint32_t{packing.bits_of(number)} << 16 * half;
               }
               layout.number_word(tile, run, kind, 4 * lane) = word;
             }
           });
  return words;
}

}  // namespace detail

template <class T>
Packed<T> pack(const library::Caller& client, const Format<T>& format, const Codes& codes,
               const Reals& scales, const std::optional<Reals>& zeros) {
  const detail::Coding& coding = format.__cube_coding();
  const Dims& shape = detail::shape_of(codes);
  detail::require_matrices(shape);
  detail::require(zeros.has_value() == coding.has_zeros,
                  "zero points go with a format that has_zeros, and only with that");
  std::vector<std::size_t> runs(shape.begin(), shape.end());
  runs.back() = detail::Packing(coding).runs_in(runs.back());
  detail::require_numbers("scales", detail::shape_of(scales), runs);
  if (zeros) detail::require_numbers("zero points", detail::shape_of(*zeros), runs);
  const bool is_signed = std::holds_alternative<Tensor<std::int8_t>>(codes);
  detail::require(is_signed ? coding.is_of_integers
                            : codes.index() == 0 || (!coding.is_of_integers && coding.bits == 8),
                  "codes are unsigned bytes, or signed ones for integers, or e4m3 for fp8");
  const int middle = is_signed ? 1 << (coding.bits % 16 - 1) : 0;
  const auto zero_of = [middle, zero = detail::by_place(zeros.value_or(scales))](
                           std::uint32_t matrix, std::uint32_t row, std::uint32_t run) {
    return zero(matrix, row, run) + float(middle);
  };
  const auto code_of = [&]<class Code>(const Tensor<Code>& tensor) {
    return detail::by_place<std::uint32_t>(tensor, [=](Code code) {
      if constexpr (std::is_integral_v<Code>) {
        return code + middle;
      } else {
        return std::bit_cast<std::uint8_t>(code);
      }
    });
  };
  return {format, shape,
          detail::pack_words(client, coding, shape,
                             {std::visit(code_of, codes), detail::by_place(scales), zero_of})};
}

template <class T>
Tensor<T> dequantize(const library::Caller& client, const Packed<T>& weights) {
  using detail::Packing;
  const auto all = client.empty_tensor<T>(weights.shape());
  const detail::Layout layout(weights.__cube_packed());
  for_each(
      client, {layout.tiles(), layout.squares() * Packing::pairs, Packing::holders},
      [layout, out = all.as_slice_mut_unsafe(), order = weights.order().value_or(Array<int>())](
          std::uint32_t tile, std::uint32_t index, std::uint32_t holder) {
        const Packing packing(layout.coding);
        const std::uint32_t square = index / Packing::pairs, pair = index % Packing::pairs;
        const auto at = layout.site_of(tile, square, holder, pair);
        if (!layout.has(at)) return;
        const auto numbers = [&](std::uint32_t kind) {
          return layout.number_word(tile, packing.run_of(at.column), kind, holder);
        };
        const std::uint32_t word =
            layout.code_word(tile, square, holder, pair / packing.pairs_in_a_word());
        const Line<T> two =
            bit_cast<Line<T>>(Line<std::uint32_t>(packing.decode(word, pair, numbers, at)));
        const std::size_t first = (std::size_t{at.group} * layout.rows + at.row) * layout.columns;
        for (const std::uint32_t i : unroll(2U))
          out[first + (order.len() == 0 ? at.column + i : order[at.column + i])] = two[i];
      });
  return all;
}

#define CUBE_INSTANTIATE(T)                                                                        \
  template Packed<T> pack<T>(const library::Caller&, const Format<T>&, const Codes&, const Reals&, \
                             const std::optional<Reals>&);                                         \
  template Tensor<T> dequantize<T>(const library::Caller&, const Packed<T>&);
CUBE_INSTANTIATE(f16)
CUBE_INSTANTIATE(bf16)
#undef CUBE_INSTANTIATE

}  // namespace cube::products
