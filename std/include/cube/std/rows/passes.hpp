// How the units that share a row go over it: in their registers, or a chunk at a time from memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "cube/gpu/cluster.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/rows/row.hpp"

namespace cube::detail::rows {

template <class T>
struct Source {
  View<Line<T>> lines;
  /// Whether it is one row for all, as weights are, and so comes from the cache.
  [[cube::comptime]] bool repeats;
};

/// The groups of one input that a unit holds.
template <class T>
struct Held {
  Held(const Source<T>& source, std::uint32_t steps) : source(source), lines(steps) {}

  const Source<T>& source;
  LocalArray<Line<T>> lines;
};

template <class... In>
class Passes {
 public:
  explicit Passes(const RowPlan& plan, const Source<In>&... sources)
      : plan_(plan), held_(Held<In>(sources, plan.steps)...) {
    const std::uint32_t teams = cube_dim() / plan.team;
    const std::size_t row = cube_pos() / plan.cluster * teams + unit_pos() / plan.team;
    // A team with no row does the last one again, and stores nothing.
    has_row_ = teams == 1 || row < plan.rows;
    row_ = has_row_ ? row : plan.rows - 1;
    member_ = cube_pos_x() % plan.cluster * plan.team + unit_pos() % plan.team;
    first_ = member_;
    if (plan.cluster != 1) cluster_arrive();
    if (!plan.is_held) return;
    load(true);
    // Units past the end read what others may overwrite.
    if (teams != 1 || !plan.is_whole) sync_cube();
  }
  Passes(const Passes&) = delete;
  Passes& operator=(const Passes&) = delete;
  /// Each arrival says that this cube has room for totals, and needs its wait.
  ~Passes() {
    if (plan_.cluster != 1) cluster_wait();
  }

  [[nodiscard]] std::size_t row() const { return row_; }
  [[nodiscard]] std::size_t columns() const { return plan_.groups * plan_.width; }
  [[nodiscard]] std::size_t column(Spot spot) const {
    return real_group(spot.step) * plan_.width + spot.lane;
  }

  /// Calls `function` with a `Row` for each input. Narrow floats come as `float`.
  template <class Function>
  auto apply(const Function& function) {
    const auto row_of = [&]<class T>(const Held<T>& held) {
      return Row(*this, [&held](Spot spot) {
        return static_cast<Working<T>>(held.lines[spot.step][spot.lane]);
      });
    };
    return std::apply([&](const auto&... held) { return function(row_of(held)...); }, held_);
  }

  /// Of this unit's elements.
  template <class Operator, class Formula>
  TotalOf<Operator> own_total(const Operator& op, const Formula& formula) {
    using Total = TotalOf<Operator>;
    LocalArray<Total> totals(plan_.width);
    for (const std::uint32_t lane : unroll(plan_.width)) totals[lane] = op.identity();
    each_chunk([&] {
      for (const std::uint32_t i : unroll(plan_.steps * plan_.width)) {
        const Spot spot{i / plan_.width, i % plan_.width};
        const Total more = with_element(op, totals[spot.lane], formula(spot), column(spot));
        if (has(spot.step)) totals[spot.lane] = more;
      }
    });
    for (const std::uint32_t lane : unroll(1U, plan_.width))
      totals[0] = op.combine(totals[0], totals[lane]);
    return totals[0];
  }

  /// Of a value from each of the row's units.
  template <class Total, class Operator>
  [[nodiscard]] Total across_units(const Total& own, const Operator& op) const {
    const Total in_cube = Team<Total>(plan_.team, 1).all_reduce(own, op);
    return plan_.cluster == 1 ? in_cube : across_cluster(in_cube, op);
  }

  /// Each result is a row, or one number for the row.
  template <class... Out, class... Results>
  void store(const std::tuple<ViewMut<Line<Out>>...>& outputs,
             const std::tuple<Results...>& results) {
    static_assert(sizeof...(Out) == sizeof...(Results),
                  "the function must give one result for each output");
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      const auto takes_number = [&](std::size_t output) {
        return (plan_.numbers >> output & 1) != 0;
      };
      each_chunk([&] {
        for (const std::uint32_t step : unroll(plan_.steps))
          ((takes_number(I) ? void()
                            : store_group(std::get<I>(outputs), std::get<I>(results), step)),
           ...);
      });
      ((takes_number(I) ? store_number(std::get<I>(outputs), std::get<I>(results)) : void()), ...);
    }(std::index_sequence_for<Out...>());
  }

 private:
  [[nodiscard]] std::size_t stride() const { return plan_.team * plan_.cluster; }
  [[nodiscard]] std::size_t group(std::uint32_t step) const { return first_ + step * stride(); }
  [[nodiscard]] bool has(std::uint32_t step) const {
    return plan_.is_whole || (plan_.is_held && step < plan_.whole_steps) ||
           group(step) < plan_.groups;
  }
  /// Past the end it is another, so that a user's function sees only real elements.
  [[nodiscard]] std::size_t real_group(std::uint32_t step) const {
    return has(step) ? group(step) : std::min(first_, plan_.groups - 1);
  }

  /// Either the inputs that stay in registers, or the rest. What a pass does not use costs nothing.
  void load([[cube::comptime]] bool lasting) {
    const auto load_one = [&](auto& held) {
      if (lasting != (plan_.is_held && (plan_.holds_all || !held.source.repeats))) return;
      const std::size_t start = held.source.repeats ? 0 : row_ * plan_.groups;
      for (const std::uint32_t step : unroll(plan_.steps))
        held.lines[step] = read_group(held.source.lines, start + real_group(step), plan_.width);
    };
    std::apply([&](auto&... held) { (load_one(held), ...); }, held_);
  }

  template <class Visit>
  void each_chunk(const Visit& visit) {
    if (plan_.is_held) {
      load(false);
      return visit();
    }
#pragma nounroll
    for (first_ = member_; first_ < plan_.groups; first_ += plan_.steps * stride()) {
      load(false);
      visit();
    }
  }

  template <class Total, class Operator>
  Total across_cluster(const Total& own, const Operator& op) const {
    SharedMemory<Total> totals(plan_.cluster);
    cluster_wait();
    if (unit_pos() < plan_.cluster) in_cube(totals[cube_pos_cluster()], unit_pos()) = own;
    sync_cluster();
    Total all = totals[unit_pos() % plan_.cluster];
    for (const int round : unroll(std::countr_zero(plan_.cluster)))
      all = op.combine(all, plane_shuffle_xor(all, 1U << round));
    cluster_arrive();
    return all;
  }

  template <class T, class Result>
  void store_number(const ViewMut<Line<T>>& output, const Result& result) const {
    require_comptime(!is_row<Result>,
                     "an output whose last extent is 1 takes a number, and not a row");
    if constexpr (!is_row<Result>) {
      if (has_row_ && member_ == 0) output.write(row_, static_cast<T>(result));
    }
  }

  template <class T, class Result>
  void store_group(const ViewMut<Line<T>>& output, const Result& result, std::uint32_t step) const {
    auto line = Line<T>::filled(plan_.width, T{});
    for (const std::uint32_t lane : unroll(plan_.width))
      line[lane] = static_cast<T>(element_at(result, {step, lane}));
    if (has_row_ && has(step)) write_group(output, row_ * plan_.groups + group(step), line);
  }

  const RowPlan& plan_;
  std::tuple<Held<In>...> held_;
  bool has_row_ = true;
  std::size_t row_ = 0;
  std::uint32_t member_ = 0;
  /// This unit's first group of the chunk.
  std::size_t first_ = 0;
};

}  // namespace cube::detail::rows
