#include <tuple>

#include "operands.hpp"

using CodeBook = std::optional<cube::Array<float>>;
using Bytes = TensorOf<cube::e4m3, cube::e5m2, std::int8_t>;
/// The words, the order, the shape, the bits and the run.
using Parts = std::tuple<cube::Array<int>, std::optional<cube::Array<int>>, cube::Dims,
                         std::uint32_t, std::uint32_t>;

enum class Byte : std::uint8_t { float8_e4m3fn, float8_e5m2, int8 };

namespace {

/// `make(T())` gives packed weights for `T`.
Parts parts_of(const char* function, bool is_f16, const auto& make) {
  const auto taken_apart = [](const auto& packed) {
    const auto& coding = packed.__cube_packed().coding;
    return Parts{bits_as<int>(packed.words()), packed.order(), packed.shape(), coding.bits,
                 coding.run};
  };
  return refusing_as(function, [&] {
    return is_f16 ? taken_apart(make(cube::f16())) : taken_apart(make(cube::bf16()));
  });
}

}  // namespace

[[cube::export]] Parts quantize(const cube::Client& client, const Floats& numbers,
                                const Packing& packing, const CodeBook& code_book) {
  return parts_of("quantize", packing.is_f16, [&]<class T>(T) {
    return products::quantize(client, numbers, format_of<T>(packing, code_book));
  });
}

[[cube::export]] Parts pack(const cube::Client& client, const products::Codes& codes,
                            const Floats& scales, const std::optional<Floats>& zeros,
                            const Packing& packing, const CodeBook& code_book) {
  return parts_of("pack", packing.is_f16, [&]<class T>(T) {
    return products::pack(client, format_of<T>(packing, code_book), codes, scales, zeros);
  });
}

[[cube::export]] Parts from_gptq(const cube::Client& client, const cube::Tensor<int>& qweight,
                                 const cube::Tensor<int>& qzeros, const Floats& scales,
                                 const std::optional<cube::Array<int>>& g_idx, bool is_v2,
                                 bool is_f16) {
  return parts_of("from_gptq", is_f16, [&]<class T>(T) {
    return products::from_gptq<T>(client, {qweight, qzeros, scales, g_idx, is_v2});
  });
}

[[cube::export]] Parts from_awq(const cube::Client& client, const cube::Tensor<int>& qweight,
                                const cube::Tensor<int>& qzeros, const Floats& scales,
                                bool is_f16) {
  return parts_of("from_awq", is_f16, [&]<class T>(T) {
    return products::from_awq<T>(client, {qweight, qzeros, scales});
  });
}

[[cube::export]] Parts from_mxfp4(const cube::Client& client,
                                  const cube::Tensor<std::uint8_t>& codes,
                                  const cube::Tensor<std::uint8_t>& exponents, bool is_f16) {
  return parts_of("from_mxfp4", is_f16,
                  [&]<class T>(T) { return products::from_mxfp4<T>(client, codes, exponents); });
}

[[cube::export]] std::pair<Bytes, cube::Tensor<float>> scale(const cube::Client& client,
                                                             const Floats& numbers, Byte format,
                                                             products::Block block) {
  const auto as = [&]<class T>(T) {
    const auto scaled = products::quantize<T>(client, numbers, block);
    return std::pair(Bytes(scaled.values), scaled.scales);
  };
  return refusing_as("quantize", [&] {
    if (format == Byte::int8) return as(std::int8_t());
    return format == Byte::float8_e5m2 ? as(cube::e5m2()) : as(cube::e4m3());
  });
}

[[cube::export]] Floats unscale(const cube::Client& client, const Bytes& values,
                                const cube::Tensor<float>& scales) {
  const auto widened = [&](const auto& bytes) {
    return products::dequantize(client, products::Scaled{bytes, scales});
  };
  return refusing_as("dequantize", [&] { return std::visit(widened, values); });
}

[[cube::export]] Floats unpack(const cube::Client& client, const Operand& weights,
                               const Packing& packing, const cube::Dims& shape) {
  return refusing_as("dequantize", [&]() -> Floats {
    if (packing.is_f16)
      return products::dequantize(client, packed_of<cube::f16>(weights, packing, shape));
    return products::dequantize(client, packed_of<cube::bf16>(weights, packing, shape));
  });
}
