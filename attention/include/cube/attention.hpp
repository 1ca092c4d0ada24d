// Attention. Calls with the stock masks and scores need no plugin; your own lambdas do.
#pragma once

#include <cstdint>
#include <optional>
#include <type_traits>

// IWYU pragma: begin_exports
#include "cube/attention/mask.hpp"
#include "cube/attention/score.hpp"
#include "cube/client/client.hpp"
#include "cube/client/error.hpp"
#include "cube/data/narrow_float.hpp"
#include "cube/std/tiles/crew.hpp"
// IWYU pragma: end_exports

namespace cube::attention {

/// For tensors and options that do not go together. It is thrown before anything is queued.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// The shape of the kernel. What is left at 0 or empty, the library chooses.
struct Plan {
  std::optional<tiles::Engine> engine;
  /// A cube keeps 64 rows for each group, from 1 to 3.
  std::uint32_t groups = 0;
  /// How many rows of the other side it meets at a time: a multiple of 16, up to 256.
  std::uint32_t step = 0;
  /// How many such steps shared memory holds, from 2 to 8.
  std::uint32_t stages = 0;
  /// In the forward pass: how many cubes share each query's keys, up to 256.
  std::uint32_t splits = 0;
};

struct Options {
  /// By default, 1 / √(head size).
  std::optional<float> scale;
  Mask mask;
  Score score;
  /// For each head, one more score, which takes its share of the weight and has no value.
  std::optional<Array<float>> sinks;

  /// These make their side ragged: its tensors are [rows, heads, size], and sequence `i` has the
  /// rows from `offsets[i]` up to `offsets[i + 1]`.
  std::optional<Array<int>> query_offsets, key_offsets;
  /// How many keys of each sequence count. The rest may hold anything.
  std::optional<Array<int>> key_lengths;
  /// [batch, pages of a sequence]. Keys and values are then [pages, heads, page size, size].
  std::optional<Tensor<int>> page_table;
  /// What the keys and the values are to be multiplied by, as when they are kept in fp8.
  float key_scale = 1, value_scale = 1;

  /// Gets log Σ exp(score) for each query. It has the shape of the result, without the last axis.
  std::optional<Tensor<float>> log_sum_exp;
  /// For the backward pass, if the loss depends on that too.
  std::optional<Tensor<float>> log_sum_exp_gradient;
  /// Makes the backward pass give the same bits every time, as the forward pass always does.
  bool repeatable = false;
  /// Whether the mask, the score, the offsets, the lengths and the pages are checked.
  bool checked = true;
  Plan plan;
};

/// What `backward` writes. Each has the shape of its input.
template <class T>
struct Gradients {
  Tensor<T> q, k, v;
  std::optional<Array<float>> sinks;
};

namespace detail {

template <class T>
inline constexpr bool is_element = std::is_same_v<T, f16> || std::is_same_v<T, bf16>;

template <class T, class Cached>
void forward(const Client& client, const Tensor<T>& q, const Tensor<Cached>& k,
             const Tensor<Cached>& v, const Tensor<T>& out, const Options& options);

template <class T>
void backward(const Client& client, const Tensor<T>& q, const Tensor<T>& k, const Tensor<T>& v,
              const Tensor<T>& out, const Tensor<T>& out_gradient, const Gradients<T>& gradients,
              const Options& options);

}  // namespace detail

/// Queues `out = softmax(score(scale × q kᵀ), over what the mask keeps) × v`.
///
/// Each tensor is [batch, heads, length, size], with any strides. The heads of `k` and `v` divide
/// those of `q`. Throws `ArgumentError` if the shapes do not agree.
template <class T, class Cached>
void forward(const library::Caller& client, const Tensor<T>& q, const Tensor<Cached>& k,
             const Tensor<Cached>& v, const Tensor<T>& out, const Options& options = {}) {
  static_assert(
      detail::is_element<T> && (std::is_same_v<Cached, T> || std::is_same_v<Cached, e4m3> ||
                                std::is_same_v<Cached, e5m2>),
      "queries hold f16 or bf16, and keys and values the same or fp8; cube::cast converts");
  detail::forward<T, Cached>(client, q, k, v, out, options);
}

/// Queues the gradients of a `forward` call, which had these options and wrote `out` and their
/// `log_sum_exp`.
template <class T>
void backward(const library::Caller& client, const Tensor<T>& q, const Tensor<T>& k,
              const Tensor<T>& v, const Tensor<T>& out, const Tensor<T>& out_gradient,
              const std::type_identity_t<Gradients<T>>& gradients, const Options& options) {
  static_assert(detail::is_element<T>, "the tensors hold f16 or bf16; cube::cast converts");
  detail::backward<T>(client, q, k, v, out, out_gradient, gradients, options);
}

/// The options' mask with its survey done, for any number of calls with the same shapes, offsets
/// and lengths, for as long as what it captures does not change.
Mask surveyed(const library::Caller& client, const Dims& q_shape, const Dims& k_shape,
              const Options& options);

}  // namespace cube::attention
