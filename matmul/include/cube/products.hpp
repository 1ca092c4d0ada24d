// The products of models: quantized, scaled, grouped and gated ones, and convolution. Calls with
// the stock formats need no plugin; your own epilogues and prologues do.
#pragma once

#include <cstdint>
#include <optional>

// IWYU pragma: begin_exports
#include "cube/client/client.hpp"
#include "cube/products/epilogue.hpp"
#include "cube/products/operands.hpp"
#include "cube/products/quantize.hpp"
#include "cube/std/tiles/crew.hpp"
// IWYU pragma: end_exports

namespace cube::products {

/// The shape of the kernel. What is left at 0 or empty, the library chooses.
struct Plan {
  std::optional<tiles::Engine> engine;
  /// A cube has 1 or 2 groups, and each takes 1 or 2 tiles of 64 rows of the weights.
  std::uint32_t groups = 0, tiles = 0;
  /// How many rows of the activations they meet: a multiple of 16 up to 256.
  std::uint32_t rows = 0;
  /// How many cubes share a multiprocessor, and how many share each block's k.
  std::uint32_t resident = 0, splits = 0;

  bool operator==(const Plan&) const = default;
};

struct Options {
  /// Makes the product grouped: the weights are [groups, n, k], and group `i` has the rows from
  /// `offsets[i]` up to `offsets[i + 1]`. Other rows of the results stay as they are.
  std::optional<Array<int>> offsets;
  /// Row `i` of the product is then row `gather[i]` of the activations.
  std::optional<Array<int>> gather;
  /// Lets the tensor cores of sm_89 and sm_90 keep the sums of fp8, to about three digits.
  bool fast_accumulation = false;
  /// Makes a row's bits the same however many rows come with it.
  bool batch_invariant = false;
  /// Takes one of three plans, by the number of rows.
  bool few_kernels = false;
  /// Whether your functions, the offsets and the gathered rows are checked.
  bool checked = true;
  Plan plan;
  /// Promises that nothing still queued writes the weights. A product of one or two rows may then
  /// fetch them while the launches before it run.
  bool constant_weights = false;
};

/// Each of `stride`, `padding` and `dilation` has a number for each axis, one for all, or none.
struct Convolution {
  Dims stride, padding, dilation;
  std::size_t groups = 1;
  /// The zeros after each axis, if they differ from those before it.
  std::optional<Dims> padding_after;
  /// Whether every tensor has its channels as axis 1, as PyTorch's do, and not as the last.
  bool channels_first = false;

  /// Throws `ArgumentError` if the shapes do not agree.
  [[nodiscard]] Dims result_shape(const Dims& images, const Dims& filters) const;
};

namespace detail {

struct Request {
  const Results& results;
  const Epilogue& epilogue;
  const Options& options;
};

template <class T>
void linear(const Client& client, const Operand<T>& x, const Weights<T>& weights,
            const Request& request);

template <class T>
void convolve(const Client& client, const Tensor<T>& images, const Tensor<T>& filters,
              const Convolution& convolution, const Request& request);

}  // namespace detail

/// Queues `results = epilogue(x × weightsᵀ)`, where `x` is [m, k] and the weights are [n, k].
///
/// `x` is a tensor or a `Scaled`. The weights are one of those, a `Packed`, or a pair of any.
template <class Activations>
void linear(const library::Caller& client, const Activations& x,
            const Weights<typename Activations::value_type>& weights, const Results& results,
            const Epilogue& epilogue, const Options& options = {}) {
  static_assert(!detail::is_packed<Activations>, "only weights can be packed");
  detail::linear<typename Activations::value_type>(client, x, weights,
                                                   {results, epilogue, options});
}

template <class Activations>
void linear(const library::Caller& client, const Activations& x,
            const Weights<typename Activations::value_type>& weights, const Results& results,
            const Options& options = {}) {
  linear(client, x, weights, results, Epilogue::none(), options);
}

/// Queues a convolution along 1 to 3 axes, as models mean it: the filters are not flipped.
///
/// The images are [batch, axes..., channels], the filters [filters, axes..., channels of a group],
/// and the results [batch, axes..., filters].
template <class T, class Filter>
void convolve(const library::Caller& client, const Tensor<T>& images, const Tensor<Filter>& filters,
              const Results& results, const Convolution& convolution, const Epilogue& epilogue,
              const Options& options = {}) {
  static_assert(detail::is_element<T> && std::is_same_v<T, Filter>,
                "images and filters both hold float, f16, bf16, e4m3, e5m2 or std::int8_t; "
                "cube::cast converts");
  detail::convolve<T>(client, images, filters, convolution, {results, epilogue, options});
}

template <class T, class Filter>
void convolve(const library::Caller& client, const Tensor<T>& images, const Tensor<Filter>& filters,
              const Results& results, const Convolution& convolution = {},
              const Options& options = {}) {
  convolve(client, images, filters, results, convolution, Epilogue::none(), options);
}

}  // namespace cube::products
