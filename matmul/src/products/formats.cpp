// The stock formats, which are written as a user's are.
#include <array>
#include <bit>

#include "support.hpp"

namespace cube::products {
namespace {

constexpr std::uint32_t both_halves = 0x10001;

template <class T>
Line<T> pair_from(std::uint32_t bits) {
  return bit_cast<Line<T>>(Line<std::uint32_t>(bits));
}

/// `(code - zero) * scale`, with one rounding.
template <class T, bool HasBytes>
struct Integers {
  Line<T> operator()(CodePair codes, Site<T> at) const {
    const auto zero = Line<T>::filled(2, at.zero);
    if constexpr (HasBytes && std::is_same_v<T, bf16>) {
      // It counts only seven bits. The eighth decides between taking off 256 and 128.
      constexpr std::uint32_t top = 0x80 * both_halves;
      const Line<T> centred = pair_from<T>((codes.bits & ~top) | counting_bits) -
                              pair_from<T>((~codes.bits & top) | counting_bits);
      return (centred - (zero - T(128))) * at.scale;
    } else {
      return (pair_from<T>(codes.bits | counting_bits) - (zero + T(counting))) * at.scale;
    }
  }

  /// The power of two from which on the type counts in ones, so that a code can be ORed into it.
  static constexpr float counting = std::is_same_v<T, f16> ? 1024 : 128;
  /// Were it a constant, a GPU would take two instructions to mask and OR.
  std::uint32_t counting_bits = std::bit_cast<std::uint16_t>(T(counting)) * both_halves;
};

constexpr std::array<float, 16> normal_quantiles{
    -1.0F,         -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F,
    -0.091050036F, 0.0F,        0.0795803F,   0.1609302F,   0.2461123F,   0.33791524F,
    0.44070983F,   0.562617F,   0.72295684F,  1.0F};

}  // namespace

template <class T>
Format<T> Format<T>::integers(const Shape& shape) {
  Format format =
      shape.bits == 8 ? Format(shape, Integers<T, true>{}) : Format(shape, Integers<T, false>{});
  format.coding_.is_of_integers = true;
  return format;
}

template <class T>
Format<T> Format<T>::fp8(std::uint32_t run) {
  return {{8, run}, [](CodePair codes, Site<T> at) {
            const auto bytes = static_cast<std::uint16_t>(codes.bits | codes.bits >> 8);
            return Line<T>(bit_cast<Line<e4m3>>(Line<std::uint16_t>(bytes))) * at.scale;
          }};
}

template <class T>
Format<T> Format<T>::code_book(const Array<float>& values, std::uint32_t run) {
  const std::size_t len = values.len();
  detail::require(len == 4 || len == 16 || len == 256,
                  "a code book has 4, 16 or 256 values, not {}", len);
  return {{static_cast<std::uint32_t>(std::countr_zero(len)), run},
          [values](std::uint32_t code, Site<T> at) {
            library::drop_checks();
            return values[code] * at.scale;
          }};
}

template <class T>
Format<T> Format<T>::nf4(std::uint32_t run) {
  return {{4, run},
          [](std::uint32_t code, Site<T> at) { return normal_quantiles[code % 16] * at.scale; }};
}

/// A code's bits go to the low end of the exponent, and a product then corrects the bias.
template <class T>
Format<T> Format<T>::mxfp4() {
  return {{.run = 32, .has_binary_scales = true}, [](CodePair codes, Site<T> at) {
            constexpr bool is_f16 = std::is_same_v<T, f16>;
            const Line<T> tiny = pair_from<T>((codes.bits & 7 * both_halves) << (is_f16 ? 9 : 6) |
                                              (codes.bits & 8 * both_halves) << 12);
            return tiny * T(is_f16 ? 0x1p14F : 0x1p126F) * at.scale;
          }};
}

template class Format<f16>;
template class Format<bf16>;

}  // namespace cube::products
