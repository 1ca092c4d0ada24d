// Softmax along the last axis.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numeric>
#include <type_traits>
#include <utility>

#include "cube/detail/caller.hpp"
#include "cube/fast.hpp"
#include "cube/launch.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/reducers.hpp"

namespace cube {
namespace detail {

/// On a CPU the precise one would take longer than the memory does. This one's error grows with the
/// distance from the peak, as that of the subtraction before it does.
template <class T>
T softmax_exp(const T& below_peak) {
  if constexpr (std::is_same_v<Lane<T>, float>) {
    if (device_properties().is_host()) return fast::exp(below_peak);
  }
  if constexpr (is_line<T>) {
    return cube::exp(below_peak);
  } else {
    return std::exp(below_peak);
  }
}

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
      const Real value = values_[i / plan_.width][i % plan_.width];
      // Each of these is one instruction there, and three on the other.
      if (device_properties().is_host()) {
        so_far = value > so_far ? value : so_far;
      } else {
        so_far = std::fmax(so_far, value);
      }
    }
    return so_far;
  }

  /// Replaces each `x` by `exp(x - peak)`, and gives their sum.
  Real exponentiate(Real peak) {
    Line<Real> sums = Real{0};
    for (const std::uint32_t step : unroll(plan_.steps)) {
      values_[step] = softmax_exp(values_[step] - peak);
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
template <class Real>
struct RunningSum {
  /// Leaves the chunk relative to the new peak.
  void add(SoftmaxChunk<Real>& chunk, [[cube::comptime]] bool is_first = false) {
    const Real higher = chunk.greatest(peak);
    const Real earlier = is_first ? 0 : total * softmax_exp(peak - higher);
    total = earlier + chunk.exponentiate(higher);
    peak = higher;
  }

  /// Makes it the whole row's, and gives the weight of what is relative to the peak before.
  Real join(Team<Real>& team) {
    const Real own_peak = std::exchange(peak, team.all_reduce(peak, Max<Real>{}));
    const Real weight = std::exp(own_peak - peak);
    total = team.all_reduce(total * weight, Sum<Real>{});
    return weight;
  }

  /// It is finite, so that a unit with only minus infinities has a sum of 0, and not NaN.
  Real peak = std::numeric_limits<Real>::lowest();
  Real total = 0;
};

/// For a CPU, whose cache holds a row. Each row is written while the next is worked out, so that
/// memory and arithmetic are busy at once.
template <class Real, class Out, class T>
void softmax_by_shelf(const SoftmaxPlan& plan, const ViewMut<Line<Out>>& output,
                      const View<Line<T>>& input) {
  Team<Real> team(plan.team, 1);
  const std::size_t stride = plan.team * plan.steps;
  SharedMemory<Real> shelf(plan.parked_chunks * (stride * plan.width + plan.team));
  const std::size_t first = cube_pos() * plan.rows_per_cube;
  const std::size_t end = std::min(first + plan.rows_per_cube, plan.rows);
  RunningSum<Real> before;
  for (std::size_t row = first; row <= end; ++row) {
    RunningSum<Real> sum;
    const Real scale = 1 / before.total;
    for (std::size_t i = 0; i * stride < plan.groups; ++i) {
      if (row != first) {
        SoftmaxChunk<Real> parked(plan, row - 1, i * stride + team.member());
        const Real own_peak = parked.fetch(shelf, i);
        parked.store(output, softmax_exp(own_peak - before.peak) * scale);
      }
      if (row == end) continue;
      SoftmaxChunk<Real> chunk(plan, row, i * stride + team.member());
      chunk.load(input);
      sum.add(chunk);
      chunk.park(shelf, i, sum.peak);
    }
    sum.join(team);
    before = sum;
  }
}

template <class Real, class Out, class T>
[[cube::kernel]] void softmax_rows(const SoftmaxPlan& plan, const ViewMut<Line<Out>>& output,
                                   const View<Line<T>>& input) {
  if (plan.parked_chunks != 0) return softmax_by_shelf<Real>(plan, output, input);
  Team<Real> team(plan.team, 1);
  const std::uint32_t teams = cube_dim() / plan.team;
  const std::size_t row = cube_pos() * teams + team.index();
  const bool has_row = teams == 1 || row < plan.rows;
  const std::size_t stride = plan.team * plan.steps;

  RunningSum<Real> sum;
  const auto add = [&](SoftmaxChunk<Real>& chunk) {
    chunk.load(input);
    sum.add(chunk, plan.is_one_chunk);
  };
  SoftmaxChunk<Real> kept(plan, row, team.member());
  if (plan.is_one_chunk) {
    if (has_row) add(kept);
  } else {
    for (std::size_t i = 0; i * stride < plan.groups; ++i) {
      SoftmaxChunk<Real> chunk(plan, row, i * stride + team.member());
      add(chunk);
    }
  }
  const Real weight = sum.join(team);

  if (plan.is_one_chunk) {
    if (has_row) kept.store(output, weight / sum.total);
    return;
  }
  for (std::size_t i = 0; i * stride < plan.groups; ++i) {
    SoftmaxChunk<Real> chunk(plan, row, i * stride + team.member());
    chunk.load(input);
    chunk.exponentiate(sum.peak);
    chunk.store(output, 1 / sum.total);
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
