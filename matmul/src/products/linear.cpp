// A product of rows and weights, from its arguments to its operands.
#include "on_host.hpp"
#include "vectors.hpp"

namespace cube::products::detail {
namespace {

/// An index that is no row is a failed check, and stands for the first.
template <std::uint32_t LineWidth>
Gather rows_by_index(const Slice<int>& indices, std::uint32_t rows, std::uint32_t pitch) {
  const auto row = [=](std::uint32_t i) {
    const auto index = static_cast<std::uint32_t>(indices[i]);
    library::require_that(index < rows, "a product gathers row {}, and there are {}", int(index),
                          rows);
    return Spot{index < rows ? index * pitch : 0};
  };
  return {row, [](std::uint32_t column) { return Spot{column / LineWidth}; }};
}

/// The two orders are those of a pair of weights, or the same.
template <class T>
Tensor<T> in_order(const Client& client, const Tensor<T>& x, const Slice<int>& order,
                   const Slice<int>& other) {
  const auto ordered = client.empty_tensor<T>(x.shape());
  for_each(client, {x.shape(0), x.shape(1)},
           [=, out = ordered.as_slice_mut_unsafe()](std::size_t row, std::size_t column) {
             library::require_that(order[column] == other[column],
                                   "a pair of weights must have one order of columns, and one has "
                                   "{} where the other has {}",
                                   order[column], other[column]);
             out[row * x.shape(1) + column] = x[row * x.stride(0) + order[column] * x.stride(1)];
           });
  return ordered;
}

/// From this many rows on, products and not memory set the pace.
constexpr std::size_t many_rows = 129;

/// A step reads one scale of each row. Where many blocks do so, it pays to put those side by side.
Tensor<float> by_columns(const Client& client, const Tensor<float>& scales) {
  if (scales.shape(0) < many_rows || scales.shape(1) == 1 || scales.stride(0) == 1) return scales;
  const std::size_t pitch = round_up(scales.shape(0), library::line_bytes / sizeof(float));
  const Tensor<float> copy(client.empty<float>(pitch * scales.shape(1)), scales.shape(),
                           {1, pitch});
  copy_into(client, copy, scales);
  return copy;
}

/// A unit holds sums of two features, and of many rows. So the operand that has a scale for each
/// row and step is best taken as the weights.
template <class T>
bool should_exchange(const Operand<T>& x, const std::vector<Operand<T>>& weights,
                     const Options& options) {
  const auto is_scaled_finely = [](const Operand<T>& operand) {
    const Scales scales = operand.scales ? Scales(*operand.scales, operand.shape()) : Scales();
    return scales.is_by_row && scales.is_by_step;
  };
  return x.shape()[0] >= many_rows && weights.size() == 1 && !options.offsets && !options.gather &&
         !options.batch_invariant && is_scaled_finely(x) && !is_scaled_finely(weights.front());
}

template <class T>
void run_exchanged(const Client& client, Operand<T> x, const Operand<T>& weights,
                   const Request& request) {
  const Problem problem{.rows = weights.shape()[0],
                        .features = x.shape()[0],
                        .depth = x.shape()[1],
                        .is_exchanged = true};
  x.values = stacked(x.values);
  if (x.scales) x.scales = by_columns(client, *x.scales);
  const Scales scales = weights.scales ? Scales(*weights.scales, weights.shape()) : Scales();
  run<T>(client, problem, {in_lines(client, stacked(weights.values)), {}, scales, {x}},
         {turned(request.results), request.epilogue, request.options}, false);
}

template <class T>
Problem problem_of(const Dims& x, const std::vector<Operand<T>>& parts, const Options& options) {
  const Dims& shape = parts.front().shape();
  const auto need = [&](bool holds, std::string_view what) {
    require(holds, "linear cannot take activations of {} and weights of {}: {}", x, shape, what);
  };
  need(x.size() == 2, "the activations must be [m, k]");
  need(shape.size() == (options.offsets ? 3 : 2),
       "the weights must be [n, k], or with offsets, [groups, n, k]");
  const Dims all = stacked(shape);
  need(all[2] == x[1], "their last extents must agree");
  need(!options.offsets || options.offsets->len() == all[0] + 1,
       "there must be one more offset than there are groups");
  need(parts.back().shape() == shape, "a pair of weights must have one shape");
  const auto has_order = [](const Operand<T>& part) { return part.packed && part.packed->order; };
  need(parts.back().packed.has_value() == parts.front().packed.has_value() &&
           has_order(parts.back()) == has_order(parts.front()),
       "both of a pair must be packed, with one order of columns, or neither");
  const std::size_t rows = options.gather ? options.gather->len() : x[0];
  need(rows == 0 || x[0] != 0, "there are no rows to gather");
  need(std::max({rows, x[0], all[0], all[1], all[2]}) <= max_extent,
       "each extent must be under 2^31 - 2^16");
  return {rows, all[1], all[2], all[0], options.offsets.has_value()};
}

}  // namespace

template <class T>
void linear(const Client& client, const Operand<T>& x, const Weights<T>& weights,
            const Request& request) {
  const Options& options = request.options;
  Operands<T> operands{.activations = x.values, .weights = weights.__cube_parts()};
  Problem problem = problem_of(x.shape(), operands.weights, options);
  if (x.scales) operands.activation_scales = Scales(*x.scales, x.shape());
  std::vector<std::uint64_t> addresses{x.values.device_address()};
  bool has_scales = x.scales.has_value();
  for (Operand<T>& part : operands.weights) {
    if (part.scales) has_scales = Scales(*part.scales, part.shape()).exists;
    if (!part.packed) part.values = stacked(part.values);
    addresses.push_back(part.values.device_address());
  }
  const bool is_exact =
      check_results(request, {problem.rows, problem.features}, operands.weights.size(),
                    std::is_integral_v<T> && !has_scales, addresses);
  if (problem.rows == 0 || problem.features == 0 || problem.matrices == 0) return;

  const Temporaries temporaries(client);
  const auto &packed = operands.weights.front().packed, &other = operands.weights.back().packed;
  if (packed && packed->order && other && other->order)
    operands.activations = in_order(client, x.values, *packed->order, *other->order);
  const bool is_simple =
      !has_scales && !options.offsets && !options.gather && options.plan == Plan{};
  if constexpr (!std::is_integral_v<T>) {
    if (is_simple && client.properties().is_host())
      return run_on_host(client, problem, operands.activations, weights.__cube_parts(), request);
  }
  if constexpr (sizeof(T) == 2) {
    if (is_simple && client.properties().has(Feature::TensorCores) &&
        suits_vectors(problem, weights.__cube_parts(), options))
      return run_as_vectors(client, problem, x.values, weights.__cube_parts(), request);
  }
  if (should_exchange(x, weights.__cube_parts(), options))
    return run_exchanged(client, x, weights.__cube_parts().front(), request);
  if (problem.depth == 0) {
    // One line of zeros gives the same sums.
    problem.depth = tiles::Source<T>::line_width;
    const Array<T> zeros = client.zeros<T>(problem.depth);
    const auto zeros_of = [&](const Dims& shape) { return Tensor<T>(zeros, shape, {0, 0, 1}); };
    operands.activations = zeros_of({1, x.shape()[0], problem.depth});
    operands.activation_scales = {};
    for (Operand<T>& part : operands.weights)
      part = zeros_of({problem.matrices, problem.features, problem.depth});
  } else {
    if (x.scales && !options.gather)
      operands.activation_scales = Scales(by_columns(client, *x.scales), x.shape());
    operands.activations = in_lines(client, stacked(operands.activations));
  }
  if (options.gather) {
    constexpr std::uint32_t width = tiles::Source<T>::line_width;
    operands.gather =
        rows_by_index<width>(*options.gather, x.shape()[0], operands.activations.stride(1) / width);
  }
  run(client, problem, operands, request, is_exact);
}

#define CUBE_INSTANTIATE(T) \
  template void linear<T>(const Client&, const Operand<T>&, const Weights<T>&, const Request&);
CUBE_PRODUCTS_EACH_ELEMENT(CUBE_INSTANTIATE)
#undef CUBE_INSTANTIATE

}  // namespace cube::products::detail
