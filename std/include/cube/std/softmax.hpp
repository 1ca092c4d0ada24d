// Softmax along the last axis.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>
#include <numeric>
#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/launch.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/reducers.hpp"

namespace cube {
namespace detail {

/// `exp(x)` for an `x` that is not above 0, within three units in the last place. On a CPU it takes
/// two thirds of the general one's time, which is more than that of the memory.
inline float exp_below_zero(float x) {
  // Adding this rounds to a whole n, and leaves in the low bits the exponent of 2^(n + 24), which
  // is normal for every result and zero at the least x.
  constexpr float shifter = 0x1.8p23F + 127 + 24, least = -104.6F;
  x = least > x ? least : x;
  const float shifted = x * std::numbers::log2e_v<float> + shifter;
  const float n = shifted - shifter;
  // ln 2 comes in two parts, so that the first product is exact.
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;
  const float square = r * r;
  const float higher =
      (0.00831252523F * r + 0.0418901145F) * square + (0.166671142F * r + 0.499992311F);
  const float series = higher * square + (r + 1);
  return series * std::bit_cast<float>(std::bit_cast<std::uint32_t>(shifted) << 23) * 0x1p-24F;
}

template <class Real>
Real softmax_exp(Real below_peak) {
  if constexpr (std::is_same_v<Real, float>) {
    if (device_properties().is_host()) return exp_below_zero(below_peak);
  }
  return std::exp(below_peak);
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
      Line<Real> line = values_[step] - peak;
      for (const std::uint32_t lane : unroll(plan_.width)) line[lane] = softmax_exp(line[lane]);
      values_[step] = line;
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

  /// Keeps it as chunk `index` of the shelf.
  void park(SharedMemory<Real>& shelf, std::size_t index) const {
    drop_checks();
    for (const std::uint32_t i : unroll(numbers()))
      on_shelf(shelf, index, i) = values_[i / plan_.width][i % plan_.width];
  }
  void fetch(SharedMemory<Real>& shelf, std::size_t index) {
    drop_checks();
    for (const std::uint32_t step : unroll(plan_.steps)) {
      values_[step] = Line<Real>::filled(plan_.width, 0);
      for (const std::uint32_t lane : unroll(plan_.width))
        values_[step][lane] = on_shelf(shelf, index, step * plan_.width + lane);
    }
  }

 private:
  [[nodiscard]] std::uint32_t numbers() const { return plan_.steps * plan_.width; }
  Real& on_shelf(SharedMemory<Real>& shelf, std::size_t index, std::uint32_t number) const {
    return shelf[(index * numbers() + number) * plan_.team + unit_pos()];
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

/// For a CPU, whose cache holds a row. It finds the peak of one row while it exponentiates the one
/// before and writes the one before that, so that memory and arithmetic are busy at once.
template <class Real, class Out, class T>
void softmax_by_shelf(const SoftmaxPlan& plan, const ViewMut<Line<Out>>& output,
                      const View<Line<T>>& input) {
  Team<Real> team(plan.team, 1);
  const std::size_t stride = plan.team * plan.steps;
  SharedMemory<Real> shelf(plan.parked_chunks * stride * plan.width);
  const std::size_t first = cube_pos() * plan.rows_per_cube;
  const std::size_t rows = std::min(plan.rows_per_cube, plan.rows - first);
  Real peak = 0, factor = 0;
  for (std::size_t turn = 0; turn < rows + 2; ++turn) {
    Real next_peak = std::numeric_limits<Real>::lowest(), total = 0;
    for (std::size_t i = 0; i * stride < plan.groups; ++i) {
      const auto chunk_of = [&](std::size_t lag) {
        return SoftmaxChunk<Real>(plan, first + turn - lag, i * stride + team.member());
      };
      if (turn >= 2) {
        SoftmaxChunk<Real> chunk = chunk_of(2);
        chunk.fetch(shelf, i);
        chunk.store(output, factor);
      }
      if (turn >= 1 && turn <= rows) {
        SoftmaxChunk<Real> chunk = chunk_of(1);
        chunk.load(input);
        total += chunk.exponentiate(peak);
        chunk.park(shelf, i);
      }
      if (turn < rows) {
        SoftmaxChunk<Real> chunk = chunk_of(0);
        chunk.load(input);
        next_peak = chunk.greatest(next_peak);
      }
    }
    peak = team.all_reduce(next_peak, Max<Real>{});
    factor = 1 / team.all_reduce(total, Sum<Real>{});
  }
}

/// Each unit sums against the peak of its own elements, so that it need not wait for the others.
template <class Real, class Out, class T>
[[cube::kernel]] void softmax_rows(const SoftmaxPlan& plan, const ViewMut<Line<Out>>& output,
                                   const View<Line<T>>& input) {
  if (plan.parked_chunks != 0) return softmax_by_shelf<Real>(plan, output, input);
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
  if (plan.is_one_chunk) {
    if (has_row) add(kept);
  } else {
    for (std::size_t i = 0; i * stride < plan.groups; ++i) {
      SoftmaxChunk<Real> chunk(plan, row, i * stride + team.member());
      add(chunk);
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
