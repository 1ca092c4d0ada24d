// The layouts in which quantized models are published.
#include <numeric>

#include "pack.hpp"

namespace cube::products {
namespace detail {
namespace {

/// The numbers of `bits` each in a matrix of words, which hold them along one axis.
struct Fields {
  [[nodiscard]] std::uint32_t at(std::uint32_t row, std::uint32_t column) const {
    const std::uint32_t count = 32 / bits, along = are_down ? row : column, own = along % count;
    const std::size_t word = are_down ? row / count * words.stride(0) + column * words.stride(1)
                                      : row * words.stride(0) + column / count * words.stride(1);
    const std::uint32_t place = are_evens_first ? own / 2 + own % 2 * count / 2 : own;
    return static_cast<std::uint32_t>(words[word]) >> place * bits & ((1U << bits) - 1);
  }

  Tensor<int> words;
  [[cube::comptime]] std::uint32_t bits;
  [[cube::comptime]] bool are_down, are_evens_first;
};

/// The columns by their runs, or nothing if they are so already.
std::optional<Array<int>> order_by_runs(const Client& client, const Array<int>& runs,
                                        std::size_t columns, std::size_t run) {
  require(runs.len() == columns, "g_idx has {} numbers, and the weights {} columns", runs.len(),
          columns);
  const std::vector<int> run_of = client.read(runs);
  std::vector<int> order(columns);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int column) { return std::pair(run_of[column], column); });
  for (std::size_t i = 0; i < columns; ++i) {
    require(std::cmp_equal(run_of[order[i]], run == 0 ? 0 : i / run),
            "a run must be a power of two of columns, so g_idx must give {} to each",
            run == 0 ? columns : run);
  }
  if (std::ranges::is_sorted(run_of)) return {};
  return client.create(order);
}

template <class T>
Packed<T> from_checkpoint(const Client& client, const Checkpoint& layer, bool is_awq) {
  const Dims &weights = layer.qweight.shape(), &zeros = layer.qzeros.shape(),
             &scales = shape_of(layer.scales);
  const auto need = [&](bool holds, std::string_view what) {
    require(holds, "{} cannot have a qweight of {}, qzeros of {} and scales of {}: {}",
            is_awq ? "AWQ" : "GPTQ", weights, zeros, scales, what);
  };
  need(weights.size() == 2 && zeros.size() == 2 && scales.size() == 2 &&
           library::element_count(scales) != 0,
       "each is a matrix");
  const std::size_t runs = scales[0], rows = scales[1], bits = 32 * zeros[1] / rows;
  need(zeros[0] == runs && bits * rows == 32 * zeros[1] &&
           (bits == 4 || (!is_awq && (bits == 2 || bits == 8))),
       is_awq ? "scales are [runs, n], and qzeros [runs, n / 8]"
              : "scales are [runs, n], and qzeros [runs, n * bits / 32], for 2, 4 or 8 bits");
  need(weights[1] == (is_awq ? zeros[1] : rows),
       is_awq ? "qweight is [k, n / 8]" : "qweight is [k * bits / 32, n]");
  const std::size_t columns = is_awq ? weights[0] : weights[0] * 32 / bits;
  const std::size_t run = runs == 1 ? 0 : std::bit_ceil(divide_up(columns, runs));
  need(run == 0 || divide_up(columns, run) == runs, "a run is a power of two of columns, or all");

  const auto narrow = [](std::size_t number) { return static_cast<std::uint32_t>(number); };
  const auto format = Format<T>::integers({narrow(bits), narrow(run), true});
  const std::optional<Array<int>> order =
      layer.g_idx ? order_by_runs(client, *layer.g_idx, columns, run) : std::nullopt;
  const Unpacked source{
      [codes = Fields{layer.qweight, narrow(bits), !is_awq, is_awq},
       order = order.value_or(Array<int>())](std::uint32_t /*matrix*/, std::uint32_t row,
                                             std::uint32_t column) {
        return codes.at(order.len() == 0 ? column : order[column], row);
      },
      [scale = by_place(layer.scales)](std::uint32_t /*matrix*/, std::uint32_t row,
                                       std::uint32_t own) { return scale(0, own, row); },
      [points = Fields{layer.qzeros, narrow(bits), false, is_awq},
       less = is_awq || layer.is_v2 ? 0U : 1U](std::uint32_t /*matrix*/, std::uint32_t row,
                                               std::uint32_t own) {
        return (points.at(own, row) + less) % (1U << points.bits);
      }};
  return {format,
          {rows, columns},
          pack_words(client, format.__cube_coding(), {rows, columns}, source),
          order};
}

}  // namespace
}  // namespace detail

template <class T>
Packed<T> from_gptq(const library::Caller& client, const Checkpoint& layer) {
  return detail::from_checkpoint<T>(client, layer, false);
}

template <class T>
Packed<T> from_awq(const library::Caller& client, const Checkpoint& layer) {
  return detail::from_checkpoint<T>(client, layer, true);
}

template <class T>
Packed<T> from_mxfp4(const library::Caller& client, const Tensor<std::uint8_t>& bytes,
                     const Tensor<std::uint8_t>& exponents) {
  detail::require_matrices(bytes.shape());
  std::vector<std::size_t> shape(bytes.shape().begin(), bytes.shape().end()), runs = shape;
  shape.back() *= 2;
  runs.back() = library::divide_up(shape.back(), 32);
  detail::require(exponents.shape() == Dims(runs),
                  "MXFP4 bytes of {} need exponents of {}, and those are {}", bytes.shape(),
                  Dims(runs), exponents.shape());
  const auto byte = detail::by_place<std::uint32_t>(bytes, [](std::uint8_t both) { return both; });
  const auto code = [byte](std::uint32_t matrix, std::uint32_t row, std::uint32_t column) {
    return byte(matrix, row, column / 2) >> column % 2 * 4 & 15;
  };
  const auto scale = detail::by_place<float>(exponents, [](std::uint8_t exponent) {
    constexpr int most = std::is_same_v<T, f16> ? 142 : 254;
    library::require_that(
        exponent <= most || exponent == 255,
        "an exponent of {} is too great for f16, which takes up to {}; bf16 takes all",
        int(exponent), most);
    return exponent == 255 ? NAN : std::ldexp(1.0F, exponent - 127);
  });
  const auto format = Format<T>::mxfp4();
  return {format, shape,
          detail::pack_words(client, format.__cube_coding(), shape, {code, scale, scale})};
}

#define CUBE_INSTANTIATE(T)                                                             \
  template Packed<T> from_gptq<T>(const library::Caller&, const Checkpoint&);           \
  template Packed<T> from_awq<T>(const library::Caller&, const Checkpoint&);            \
  template Packed<T> from_mxfp4<T>(const library::Caller&, const Tensor<std::uint8_t>&, \
                                   const Tensor<std::uint8_t>&);
CUBE_INSTANTIATE(f16)
CUBE_INSTANTIATE(bf16)
#undef CUBE_INSTANTIATE

}  // namespace cube::products
