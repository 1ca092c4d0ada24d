// What a linear product and a convolution have in common, once their operands are in shape.
#pragma once

#include <vector>

#include "activations.hpp"
#include "cube/std/copy.hpp"
#include "destination.hpp"

/// For explicit instantiations.
#define CUBE_PRODUCTS_EACH_FLOAT(apply) apply(float) apply(f16) apply(bf16) apply(e4m3) apply(e5m2)
#define CUBE_PRODUCTS_EACH_ELEMENT(apply) CUBE_PRODUCTS_EACH_FLOAT(apply) apply(std::int8_t)

namespace cube::products::detail {

template <class T>
struct Operands {
  /// [1, rows, k] in lines. With a gather, only its memory counts.
  Tensor<T> activations;
  /// Of the activations, or of the weights if the problem is exchanged.
  std::optional<Gather> gather;
  Scales activation_scales;
  /// Each is packed, or [matrices, n, k] with any strides.
  std::vector<Operand<T>> weights;
};

/// Throws `ArgumentError` unless the results have that shape, and suit the epilogue and the rest.
/// Gives whether they are exact sums of integers.
bool check_results(const Request& request, const Dims& shape, std::size_t inputs,
                   bool has_integer_sums, const std::vector<std::uint64_t>& operands);

/// `problem` has its extents, and this adds the rest. The results are matrices.
template <class T>
void run(const Client& client, Problem problem, const Operands<T>& operands, const Request& request,
         bool is_exact);

/// About how long that takes.
template <class T>
double cycles_of(const Client& client, Problem problem, const Operands<T>& operands,
                 const Request& request);

/// For a problem that is exchanged.
Results turned(const Results& results);

/// The same numbers, or a copy whose last axis is contiguous, and padded with zeros to whole lines.
template <class T>
Tensor<T> in_lines(const Client& client, const Tensor<T>& tensor) {
  if (tiles::Matrices<T>::suits(tensor)) return tensor;
  std::vector<std::size_t> shape(tensor.shape().begin(), tensor.shape().end());
  shape.back() = round_up(shape.back(), tiles::Matrices<T>::line_width);
  const auto padded = client.empty_tensor<T>(shape);
  if (padded.shape() != tensor.shape()) client.clear(padded);
  copy_into(client, Tensor<T>(padded, tensor.shape(), padded.strides()), tensor);
  return padded;
}

}  // namespace cube::products::detail
