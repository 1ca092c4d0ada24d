// Softmax along the last axis.
#pragma once

#include <cmath>
#include <limits>
#include <type_traits>

#include "cube/std/rows/host_softmax.hpp"
#include "cube/std/rows/map_rows.hpp"

namespace cube {
namespace detail {

/// A sum of exponentials, as `exp(peak) * sum`. The peak is finite, so that a part with only minus
/// infinities has a sum of 0, and not NaN.
template <class Real>
struct Exponentials {
  struct Total {
    Real peak, sum;
  };

  static Total identity() { return {std::numeric_limits<Real>::lowest(), 0}; }
  static Total combine(Total a, Total b) {
    const Total high = a.peak < b.peak ? b : a, low = a.peak < b.peak ? a : b;
    return {high.peak, high.sum + low.sum * SoftmaxExp()(low.peak - high.peak)};
  }
};

/// It passes over a NaN, which then spoils the sum.
template <class Real>
auto highest() {
  return Fold{std::numeric_limits<Real>::lowest(), [](Real a, Real b) {
                // Each of these is one instruction there, and three on the other.
                if (device_properties().is_host()) return b > a ? b : a;
                return std::fmax(a, b);
              }};
}

template <class Real>
struct SoftmaxOfRow {
  auto operator()(const auto& numbers) const {
    const auto x = numbers.map([](auto number) { return static_cast<Real>(number); });
    const Real own = is_long ? x.reduce_part(highest<Real>()) : x.reduce(highest<Real>());
    const auto powers = (x - own).map(SoftmaxExp());
    if (!is_long) return powers * (1 / powers.sum());
    const auto [peak, sum] =
        x.across_parts({own, powers.reduce_part(Sum<Real>())}, Exponentials<Real>());
    return powers * (SoftmaxExp()(own - peak) / sum);
  }

  /// Then each part sums against its own peak, so that the cubes of a cluster meet only once.
  [[cube::comptime]] bool is_long;
};

template <class Output, class Input>
void softmax_operand(const Client& client, const Output& output, const Input& input) {
  using T = ElementOf<Input>;
  using Out = ElementOf<Output>;
  using Real = std::common_type_t<Working<T>, Working<Out>>;
  static_assert(std::is_floating_point_v<Working<Out>>, "softmax writes floats");
  const Dims shape = shape_of(input);
  require_output_shape(shape_of(output), shape);
  if (const HostSoftmaxPlan plan(shape, sizeof(Real), client.properties()); plan.room != 0) {
    require_no_hazard(output, input);
    const Traversal traversal{shape, row_major_order(shape.size())};
    const auto results = lines_of(output, traversal, 1);
    const View<Line<T>> lines = lines_of(input, traversal, 1);
    if (results.vector_size() == 1 && lines.vector_size() == 1) {
      return cube::launch<softmax_in_turns<Real, Out, T>>(
          client, divide_up(plan.rows, plan.rows_per_cube), client.properties().plane_units, plan,
          results, lines);
    }
  }
  constexpr std::size_t most_in_a_cube = 16'384;
  rows::map_operands(client, std::tuple(output),
                     SoftmaxOfRow<Real>{shape[shape.size() - 1] > most_in_a_cube}, input);
}

}  // namespace detail

/// `exp(x) / Σ exp(x)` along the last axis, with no overflow. `output` may be `input` itself.
template <KernelOutput Output, KernelInput Input>
void softmax_into(const detail::Caller& client, const Output& output, const Input& input) {
  detail::softmax_operand(client, detail::target(output), detail::operand(input));
}

/// The same into a new tensor.
template <KernelInput Input>
Tensor<detail::ElementOf<Input>> softmax(const detail::Caller& client, const Input& input) {
  auto output = detail::empty_like(client, input);
  softmax_into(client, output, input);
  return output;
}

}  // namespace cube
