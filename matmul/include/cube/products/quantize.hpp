// To and from the small forms of activations and weights.
#pragma once

#include <cstdint>
#include <optional>
#include <variant>

#include "cube/client/client.hpp"
#include "cube/products/operands.hpp"

namespace cube::products {

using Reals = std::variant<Tensor<float>, Tensor<f16>, Tensor<bf16>>;
/// Signed codes are for `integers`, and have signed zero points. An `e4m3` stands for its bits.
using Codes = std::variant<Tensor<std::uint8_t>, Tensor<std::int8_t>, Tensor<e4m3>>;

/// Which numbers share a scale.
enum class Block : std::uint8_t { Tensor, Row, Of1x128, Of128x128 };

/// Gives each weight the code that comes nearest to it, with the least scale that spans its run.
/// The prologue must be `(level - zero) * scale` or `level * scale`, for some level of each code.
template <class T>
std::enable_if_t<sizeof(T) == 2, Packed<T>> quantize(const library::Caller& client,
                                                     const Reals& weights, const Format<T>& format);

/// The same for numbers of one byte. It waits for nothing, so it serves activations in a graph.
template <class T>
Scaled<T> quantize(const library::Caller& client, const Reals& numbers, Block block);

/// The numbers that a product multiplies.
template <class T>
Tensor<T> dequantize(const library::Caller& client, const Packed<T>& weights);
template <class T>
Tensor<float> dequantize(const library::Caller& client, const Scaled<T>& numbers);

/// From weights that are already quantized. `codes` is [n, k] or [groups, n, k]. `scales` and
/// `zeros` have one number for each run of each row, or broadcast to that.
template <class T>
Packed<T> pack(const library::Caller& client, const Format<T>& format, const Codes& codes,
               const Reals& scales, const std::optional<Reals>& zeros = {});

/// The tensors of a layer in a GPTQ or an AWQ checkpoint. Their shapes give the bits and the run.
struct Checkpoint {
  Tensor<int> qweight, qzeros;
  Reals scales;
  /// GPTQ: the run of each column, which matters with `desc_act`. Reading it waits.
  std::optional<Array<int>> g_idx;
  /// GPTQ: `gptq_v2` stores the zero points as they are, and not less one.
  bool is_v2 = false;
};

template <class T>
Packed<T> from_gptq(const library::Caller& client, const Checkpoint& layer);
/// For AWQ's GEMM layout.
template <class T>
Packed<T> from_awq(const library::Caller& client, const Checkpoint& layer);

/// `bytes` is [n, k / 2] or [groups, n, k / 2], with the first of two codes in the low bits.
/// `exponents` has one for each 32 weights, with a bias of 127.
template <class T>
Packed<T> from_mxfp4(const library::Caller& client, const Tensor<std::uint8_t>& bytes,
                     const Tensor<std::uint8_t>& exponents);

}  // namespace cube::products
