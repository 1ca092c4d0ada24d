// Softmax along the last axis.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <optional>
#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/launch.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/reducers.hpp"

namespace cube {
namespace detail {

/// The groups of a row that one unit holds at a time.
template <class Real>
class SoftmaxChunk {
 public:
  /// `first` is the unit's first group in the row.
  SoftmaxChunk(const SoftmaxPlan& plan, std::size_t row, std::size_t first)
      : plan_(plan), row_(row), first_(first), values_(plan.steps) {}

  /// What lies past the end of the row is minus infinity, which adds nothing.
  template <class T>
  void load(const View<Line<T>>& input) {
    LocalArray<Line<T>> loaded(plan_.steps);
    for (const std::uint32_t step : unroll(plan_.steps)) {
      loaded[step] = has(step) ? read_group(input, group(step), plan_.width)
                               : Line<T>::filled(plan_.width, T{});
    }
    constexpr Real nothing = -infinity_of<Real>;
    for (const std::uint32_t step : unroll(plan_.steps)) {
      values_[step] = select(Line<bool>(has(step)), Line<Real>(loaded[step]), nothing);
    }
  }

  /// It passes over a NaN, which then spoils the sum.
  [[nodiscard]] Real greatest(Real so_far) const {
    for (const std::uint32_t i : unroll(plan_.steps * plan_.width)) {
      so_far = std::fmax(so_far, values_[i / plan_.width][i % plan_.width]);
    }
    return so_far;
  }

  /// Replaces each `x` by `exp(x - peak)`, and gives their sum.
  Real exponentiate(Real peak) {
    Line<Real> sums = Real{0};
    for (const std::uint32_t step : unroll(plan_.steps)) {
      values_[step] = cube::exp(values_[step] - peak);
      sums += values_[step];
    }
    Real total = 0;
    for (const std::uint32_t lane : unroll(plan_.width)) total += sums[lane];
    return total;
  }

  template <class T>
  void store(const ViewMut<Line<T>>& output, Real factor) const {
    for (const std::uint32_t step : unroll(plan_.steps)) {
      if (has(step)) write_group(output, group(step), Line<T>(values_[step] * factor));
    }
  }

  /// Keeps it as chunk `index` of the shelf, with the peak that it is relative to.
  void park(SharedMemory<Real>& shelf, std::size_t index, Real peak) const {
    drop_checks();
    for (const std::uint32_t i : unroll(numbers()))
      on_shelf(shelf, index, i) = values_[i / plan_.width][i % plan_.width];
    on_shelf(shelf, index, numbers()) = peak;
  }
  /// Gives the peak that it was parked with.
  Real fetch(SharedMemory<Real>& shelf, std::size_t index) {
    drop_checks();
    for (const std::uint32_t step : unroll(plan_.steps)) {
      values_[step] = Line<Real>::filled(plan_.width, 0);
      for (const std::uint32_t lane : unroll(plan_.width))
        values_[step][lane] = on_shelf(shelf, index, step * plan_.width + lane);
    }
    return on_shelf(shelf, index, numbers());
  }

 private:
  [[nodiscard]] std::uint32_t numbers() const { return plan_.steps * plan_.width; }
  Real& on_shelf(SharedMemory<Real>& shelf, std::size_t index, std::uint32_t number) const {
    return shelf[(index * (numbers() + 1) + number) * plan_.team + unit_pos()];
  }
  [[nodiscard]] bool has(std::uint32_t step) const {
    return plan_.chunks_are_whole || first_ + step * plan_.team < plan_.groups;
  }
  [[nodiscard]] std::size_t group(std::uint32_t step) const {
    return row_ * plan_.groups + first_ + step * plan_.team;
  }

  const SoftmaxPlan& plan_;
  std::size_t row_, first_;
  LocalArray<Line<Real>> values_;
};

/// Each unit sums against the peak of its own elements, so that it need not wait for the others.
template <class Real, class Out, class T>
[[cube::kernel]] void softmax_rows(const SoftmaxPlan& plan, const ViewMut<Line<Out>>& output,
                                   const View<Line<T>>& input) {
  Team<Real> team(plan.team, 1);
  const std::uint32_t teams = cube_dim() / plan.team;
  const std::size_t row = cube_pos() * teams + team.index();
  const bool has_row = teams == 1 || row < plan.rows;
  const std::size_t stride = plan.team * plan.steps;

  // The peak is finite, so that a unit with only minus infinities has a sum of 0, and not NaN.
  Real peak = std::numeric_limits<Real>::lowest();
  Real total = 0;
  const auto add = [&](SoftmaxChunk<Real>& chunk) {
    chunk.load(input);
    const Real higher = chunk.greatest(peak);
    const Real earlier = plan.is_one_chunk ? 0 : total * std::exp(peak - higher);
    total = earlier + chunk.exponentiate(higher);
    peak = higher;
  };
  SoftmaxChunk<Real> kept(plan, row, team.member());
  std::optional<SharedMemory<Real>> shelf;
  if (plan.parked_chunks != 0)
    shelf.emplace(plan.parked_chunks * (stride * plan.width + plan.team));
  if (plan.is_one_chunk) {
    if (has_row) add(kept);
  } else {
    for (std::size_t i = 0; i * stride < plan.groups; ++i) {
      SoftmaxChunk<Real> chunk(plan, row, i * stride + team.member());
      add(chunk);
      if (shelf) chunk.park(*shelf, i, peak);
    }
  }

  const Real row_peak = team.all_reduce(peak, Max<Real>{});
  const Real weight = std::exp(peak - row_peak);
  const Real row_total = team.all_reduce(total * weight, Sum<Real>{});

  if (plan.is_one_chunk) {
    if (has_row) kept.store(output, weight / row_total);
    return;
  }
  for (std::size_t i = 0; i * stride < plan.groups; ++i) {
    SoftmaxChunk<Real> chunk(plan, row, i * stride + team.member());
    if (shelf) {
      const Real own_peak = chunk.fetch(*shelf, i);
      chunk.store(output, std::exp(own_peak - row_peak) / row_total);
      continue;
    }
    chunk.load(input);
    chunk.exponentiate(row_peak);
    chunk.store(output, 1 / row_total);
  }
}

template <class Output, class Input>
void softmax_operand(const Client& client, const Output& output, const Input& input) {
  using T = ElementOf<Input>;
  using Out = ElementOf<Output>;
  using Real = std::common_type_t<Working<T>, Working<Out>>;
  static_assert(std::is_floating_point_v<Working<Out>>, "softmax writes floats");
  const Dims shape = shape_of(input);
  const std::size_t columns = shape[axis_index(shape, -1)];
  require_output_shape(shape_of(output), shape);
  require_no_hazard(output, input);
  if (element_count(shape) == 0) return;

  const Traversal traversal{shape, row_major_order(shape.size())};
  const auto results =
      lines_of(output, traversal, lines_for(client.properties(), columns | line_bytes / sizeof(T)));
  const View<Line<T>> lines = lines_of(input, traversal, results.vector_size());
  const SoftmaxPlan plan(shape, std::lcm(lines.vector_size(), results.vector_size()), sizeof(Real),
                         client.properties());
  cube::launch<softmax_rows<Real, Out, T>>(client, plan.cubes(), plan.units(), plan, results,
                                           lines);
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
  const Dims shape = detail::shape_of(detail::operand(input));
  auto output = client.empty_tensor<detail::ElementOf<Input>>(shape);
  softmax_into(client, output, input);
  return output;
}

}  // namespace cube
