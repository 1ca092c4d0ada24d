// What the codes of packed weights stand for.
#pragma once

#include <bit>
#include <concepts>
#include <cstdint>
#include <type_traits>

#include "cube/data/narrow_float.hpp"
#include "cube/std/library.hpp"

namespace cube::products {

/// What a prologue knows of a weight, besides its code.
template <class T>
struct Site {
  /// Those of its run. With no zero points, `zero` is half the number of codes.
  T scale, zero;
  std::uint32_t group, row, column;
};

/// The codes at `column` and `column + 1`, in the lowest bits of the low and the high half.
struct CodePair {
  std::uint32_t bits;
};

template <class Function, class T>
concept PrologueFunction = std::is_invocable_r_v<float, const Function&, std::uint32_t, Site<T>> ||
                           std::is_invocable_r_v<Line<T>, const Function&, CodePair, Site<T>>;

namespace detail {

/// A format, with its numbers of 16 bits as their bits.
struct Coding {
  /// From two codes to two weights.
  library::Function<std::uint32_t(std::uint32_t, Site<std::uint16_t>)> prologue;
  [[cube::comptime]] std::uint32_t bits, run;
  [[cube::comptime]] bool has_zeros, is_f16;
  [[cube::comptime]] bool is_of_integers = false;
};

}  // namespace detail

/// Weights that are kept as small codes, and become `T` on their way to the tensor cores.
template <class T>
class Format {
  static_assert(std::is_same_v<T, f16> || std::is_same_v<T, bf16>,
                "packed weights are multiplied as f16 or bf16");

 public:
  struct Shape {
    /// Of a code: 2, 4 or 8.
    std::uint32_t bits = 4;
    /// How many weights in a row share a scale: a power of two from 16 on, or 0 for all.
    std::uint32_t run = 128;
    bool has_zeros = false;
    /// Whether `quantize` makes each scale a power of two.
    bool has_binary_scales = false;
  };

  /// `prologue(code, site)` gives a weight. It is inlined, and may read what it captures. For speed
  /// it may take a `CodePair` instead, and give a line of two.
  template <PrologueFunction<T> Prologue>
  Format(const Shape& shape, const Prologue& prologue)
      : coding_{erased(prologue), shape.bits, shape.run, shape.has_zeros, std::is_same_v<T, f16>},
        has_binary_scales_(shape.has_binary_scales) {
    static_assert(library::is_passable<Prologue>());
  }

  /// `(code - zero) * scale`, with zero points that are whole numbers.
  static Format integers(const Shape& shape = {});
  /// `code * scale`, where the code is an `e4m3`.
  static Format fp8(std::uint32_t run = 0);
  /// `values[code] * scale`, for 4, 16 or 256 values.
  static Format code_book(const Array<float>& values, std::uint32_t run);
  /// QLoRA's code book.
  static Format nf4(std::uint32_t run = 64);
  /// Floats of 4 bits, with a power of two for each 32.
  static Format mxfp4();

  [[nodiscard]] Shape shape() const {
    return {coding_.bits, coding_.run, coding_.has_zeros, has_binary_scales_};
  }
  [[nodiscard]] const detail::Coding& __cube_coding() const { return coding_; }

 private:
  template <class Prologue>
  static auto erased(const Prologue& prologue) {
    return [prologue](std::uint32_t codes, const Site<std::uint16_t>& raw) {
      Site<T> site{std::bit_cast<T>(raw.scale), std::bit_cast<T>(raw.zero), raw.group, raw.row,
                   raw.column};
      if constexpr (std::is_invocable_v<const Prologue&, std::uint32_t, Site<T>>) {
        auto pair = Line<float>::filled(2, prologue(codes & 0xFFFF, site));
        ++site.column;
        pair[1] = prologue(codes >> 16, site);
        return bit_cast<Line<std::uint32_t>>(Line<T>(pair))[0];
      } else {
        return bit_cast<Line<std::uint32_t>>(prologue(CodePair{codes}, site))[0];
      }
    };
  }

  detail::Coding coding_;
  bool has_binary_scales_;
};

}  // namespace cube::products
