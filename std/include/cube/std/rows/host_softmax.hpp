// Softmax for a CPU, on which exponentials cost as much as memory does.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <numbers>

#include "cube/client/launch.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/detail/trusted.hpp"
#include "cube/std/reducers.hpp"

namespace cube::detail {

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

struct SoftmaxExp {
  template <class Real>
  Real operator()(Real below_peak) const {
    if constexpr (std::is_same_v<Real, float>) {
      if (device_properties().is_host()) return exp_below_zero(below_peak);
    }
    return std::exp(below_peak);
  }
};

/// A plane finds the peak of one row while it exponentiates the one before and writes the one
/// before that, so that memory and arithmetic are busy at once. The exponentials wait in shared
/// memory.
template <class Real, class Out, class T>
[[cube::kernel]] void softmax_in_turns(const HostSoftmaxPlan& plan,
                                       const ViewMut<Line<Out>>& output,
                                       const View<Line<T>>& input) {
  constexpr std::uint32_t steps = HostSoftmaxPlan::steps;
  SharedMemory<Real> shelf(plan.room);
  Team<Real> team(plane_dim(), 1);
  const std::size_t first = cube_pos() * plan.rows_per_cube;
  const std::size_t rows = std::min(plan.rows_per_cube, plan.rows - first);
  Real peak = 0, factor = 0;
  for (std::size_t turn = 0; turn < rows + 2; ++turn) {
    Real next_peak = std::numeric_limits<Real>::lowest(), total = 0;
    for (std::size_t done = 0; done < plan.columns; done += steps * plane_dim()) {
      const auto each_of = [&](std::size_t lag, const auto& visit) {
        if (turn < lag || turn >= rows + lag) return;
        for (const std::uint32_t step : unroll(steps)) {
          const std::size_t column = done + step * plane_dim() + unit_pos();
          if (plan.is_whole || column < plan.columns)
            visit((first + turn - lag) * plan.columns + column, column);
        }
      };
      each_of(2, [&](std::size_t index, std::size_t column) {
        output.write(index, static_cast<Out>(peek(shelf, column) * factor));
      });
      each_of(1, [&](std::size_t index, std::size_t column) {
        const Real power = SoftmaxExp()(static_cast<Real>(input.read(index)[0]) - peak);
        total += power;
        poke(shelf, column, power);
      });
      each_of(0, [&](std::size_t index, std::size_t /*column*/) {
        const auto value = static_cast<Real>(input.read(index)[0]);
        next_peak = value > next_peak ? value : next_peak;
      });
    }
    peak = team.all_reduce(next_peak, Max<Real>{});
    factor = 1 / team.all_reduce(total, Sum<Real>{});
  }
}

}  // namespace cube::detail
