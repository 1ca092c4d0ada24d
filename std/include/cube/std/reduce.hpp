// Reductions along one axis, or over all. On one device, the same input gives the same bits.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>

#include "cube/client/error.hpp"
#include "cube/client/launch.hpp"
#include "cube/detail/caller.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/reducers.hpp"

namespace cube {

/// See reducers.hpp.
template <class Operator>
concept Reducer = requires(const Operator& op) { op.combine(op.identity(), op.identity()); };

namespace detail {

template <class Operator>
using TotalOf = std::remove_cvref_t<decltype(std::declval<const Operator&>().identity())>;

template <class Operator, class T>
concept TakesIndex = requires(const Operator& op, T element) { op.lift(element, std::size_t{}); };

template <class Operator, class T>
TotalOf<Operator> lifted(const Operator& op, T element, std::size_t index) {
  if constexpr (TakesIndex<Operator, T>) {
    return op.lift(element, index);
  } else if constexpr (requires { op.lift(element); }) {
    return op.lift(element);
  } else {
    return widened<TotalOf<Operator>>(element);
  }
}

template <class Operator>
auto finished(const Operator& op, const TotalOf<Operator>& total, std::size_t count) {
  if constexpr (requires { op.finish(total, count); }) {
    return op.finish(total, count);
  } else {
    return total;
  }
}

template <class Operator>
struct ResultOf : std::type_identity<decltype(finished(std::declval<Operator>(),
                                                       std::declval<TotalOf<Operator>>(), 0))> {};

template <class Operator>
  requires requires { typename Operator::Result; }
struct ResultOf<Operator> : std::type_identity<typename Operator::Result> {};

/// Where this cube's span begins and ends.
inline std::pair<std::size_t, std::size_t> own_span(const ReducePass& pass) {
  const std::size_t begin = cube_pos_y() * pass.span;
  return {begin, begin + pass.span < pass.len ? begin + pass.span : pass.len};
}

/// Combines one unit's share of a column into `totals`, which has one item for each lane. `range()`
/// says where that begins and ends.
template <class Operator, class T, class Total, class Range>
void accumulate(const ReducePass& pass, const Operator& op, const View<Line<T>>& input,
                const Slice<Total>& partials, std::size_t column, std::uint32_t member,
                const Range& range, LocalArray<Total>& totals) {
  const std::size_t stride = pass.is_along_lines ? 1 : pass.inner;
  const std::size_t start = column / stride * pass.len * stride + column % stride;
  const auto take = [&](std::size_t first, [[cube::comptime]] std::uint32_t lines) {
    LocalArray<Total> taken(lines * pass.width);
    for (const std::uint32_t i : unroll(lines)) {
      const std::size_t k = first + i * pass.team;
      if (!pass.is_first) {
        taken[i] = partials[start + k * stride];
        continue;
      }
      const Line<T> line = input.read(start + k * stride);
      for (const std::uint32_t lane : unroll(pass.width)) {
        const std::size_t index = pass.is_along_lines ? k * pass.width + lane : k;
        taken[i * pass.width + lane] = lifted(op, line[lane], index);
      }
    }
    for (const std::uint32_t i : unroll(lines * pass.width)) {
      totals[i % pass.width] = op.combine(totals[i % pass.width], taken[i]);
    }
  };
  const auto [begin, end] = range();
  std::size_t k = begin + member;
#pragma nounroll
  for (; k + (ReducePass::batch - 1) * pass.team < end; k += ReducePass::batch * pass.team) {
    take(k, ReducePass::batch);
  }
#pragma nounroll
  for (; k < end; k += pass.team) take(k, 1);
}

/// The last pass writes `output`. Any other leaves its totals in `partials`, which is
/// `[outer, spans, inner]`.
template <class Operator, class Out, class Total>
void deliver(const ReducePass& pass, const Operator& op, const ViewMut<Line<Out>>& output,
             Array<Total>& partials, std::size_t column, const LocalArray<Total>& totals) {
  const std::uint32_t results = pass.is_along_lines ? 1 : pass.width;
  for (const std::uint32_t lane : unroll(results)) {
    if (pass.is_last) {
      output.write(column * results + lane,
                   static_cast<Out>(finished(op, totals[lane], pass.count)));
    } else {
      const std::size_t row = column / pass.inner * pass.spans + cube_pos_y();
      partials[(row * pass.inner + column % pass.inner) * results + lane] = totals[lane];
    }
  }
}

/// For a CPU. Each unit has `sweep` columns, whose totals wait in shared memory between turns.
template <class Operator, class Out, class T, class Total>
void sweep_columns(const ReducePass& pass, const Operator& op, const ViewMut<Line<Out>>& output,
                   const View<Line<T>>& input, Array<Total>& partials) {
  constexpr std::size_t rows_at_once = 2 * ReducePass::batch;
  const auto [begin, end] = own_span(pass);
  const std::uint32_t columns = pass.sweep * pass.units;
  SharedMemory<Total> waiting(columns * pass.width);
  std::size_t k = begin;
  do {
    const std::size_t next = std::min(k + rows_at_once, end);
    for (std::uint32_t passed = 0; passed < columns; passed += pass.units) {
      const std::uint32_t own = passed + unit_pos();
      const std::size_t column = std::size_t{cube_pos_x()} * columns + own;
      if (column >= pass.outer * pass.inner) continue;
      LocalArray<Total> totals(pass.width);
      for (const std::uint32_t lane : unroll(pass.width))
        totals[lane] = k == begin ? op.identity() : waiting[lane * columns + own];
      accumulate(pass, op, input, partials, column, 0, [&] { return std::pair(k, next); }, totals);
      for (const std::uint32_t lane : unroll(pass.width))
        waiting[lane * columns + own] = totals[lane];
      if (next == end) deliver(pass, op, output, partials, column, totals);
    }
    // This keeps the plane one gang, which then reads each row with no gaps.
    sync_plane();
    k = next;
  } while (k < end);
}

/// The first pass reads `input`, and a second reads what that left in `partials`.
template <class Operator, class Out, class T>
[[cube::kernel]] void reduce_columns(const ReducePass& pass, const Operator& op,
                                     const ViewMut<Line<Out>>& output, const View<Line<T>>& input,
                                     Array<TotalOf<Operator>>& partials) {
  if (pass.sweep != 1) return sweep_columns(pass, op, output, input, partials);
  using Total = TotalOf<Operator>;
  // Neighbouring units read neighbouring lines: of one column, or of the columns side by side.
  const std::uint32_t teams = pass.units / pass.team;
  Team<Total> team(pass.team, pass.is_along_lines ? 1 : teams);
  const std::size_t column = std::size_t{cube_pos_x()} * teams + team.index();
  const bool has_column = column < pass.outer * pass.inner;

  LocalArray<Total> totals(pass.width);
  for (const std::uint32_t lane : unroll(pass.width)) totals[lane] = op.identity();
  const auto range = [&] { return own_span(pass); };
  if (has_column) accumulate(pass, op, input, partials, column, team.member(), range, totals);

  const std::uint32_t results = pass.is_along_lines ? 1 : pass.width;
  for (const std::uint32_t lane : unroll(results, pass.width)) {
    totals[0] = op.combine(totals[0], totals[lane]);
  }
  for (const std::uint32_t lane : unroll(results)) totals[lane] = team.all_reduce(totals[lane], op);
  if (!has_column || team.member() != 0) return;
  deliver(pass, op, output, partials, column, totals);
}

template <class Output, class Operator, class Input>
void reduce_operand(const Client& client, const Output& output, const Operator& op,
                    const Input& input, std::optional<int> axis) {
  using T = ElementOf<Input>;
  Traversal traversal = traversal_of(input, output);
  if (!axis && TakesIndex<Operator, T>) traversal.order = row_major_order(traversal.shape.size());
  const Reduction reduction = plan_reduction(traversal, shape_of(output), axis);
  if (reduction.outer == 0 || reduction.inner == 0) return;
  if constexpr (InMemory<Output> && InMemory<Input>) {
    if (reduction.len > 1 && output.device_address() == input.device_address()) {
      throw Error("a reduction cannot write its results over its input");
    }
  }
  if (reduction.len == 0 && requires { requires Operator::needs_an_element; }) {
    throw Error("the shape " + traversal.shape.to_string() +
                " has no element to give the index of");
  }

  const auto results = lines_of(output, reduction.output, 1);
  require_comptime(results.vector_size() == 1,
                   "a reduction writes single numbers, and its output has lines of width {}",
                   results.vector_size());
  const View<Line<T>> lines = lines_of(
      input, traversal,
      lines_for(client.properties(), reduction.inner == 1 ? reduction.len : reduction.inner));
  const ReducePass first(reduction, lines.vector_size(), sizeof(TotalOf<Operator>),
                         client.properties());
  const Temporaries temporaries(client);
  const auto partials = client.empty<TotalOf<Operator>>(first.partial_results());
  const auto run = [&](const ReducePass& pass) {
    cube::launch<reduce_columns<Operator, ElementOf<Output>, T>>(
        client, pass.cubes(), pass.units, pass, op, results, lines, partials);
  };
  run(first);
  if (!first.is_last) run(first.last_pass());
}

}  // namespace detail

/// Reduces `axis`, which counts from the end if it is negative, or all of them if there is none.
/// `output` lacks the reduced axes, or has them with size 1.
template <KernelOutput Output, Reducer Operator, KernelInput Input>
void reduce_into(const detail::Caller& client, const Output& output, const Operator& op,
                 const Input& input, std::optional<int> axis = {}) {
  detail::reduce_operand(client, detail::target(output), op, detail::operand(input), axis);
}

/// The same into a new tensor, which lacks the reduced axes.
template <Reducer Operator, KernelInput Input>
auto reduce(const detail::Caller& client, const Operator& op, const Input& input,
            std::optional<int> axis = {}) {
  using Result = typename detail::ResultOf<Operator>::type;
  const Dims shape = detail::shape_of(detail::operand(input));
  auto output = client.empty_tensor<Result>(detail::reduced_shape(shape, axis));
  reduce_into(client, output, op, input, axis);
  return output;
}

#define CUBE_DETAIL_REDUCTION(name, Operator)                                                 \
  template <KernelInput Input>                                                                \
  auto name(const detail::Caller& client, const Input& input, std::optional<int> axis = {}) { \
    return cube::reduce(client, Operator<detail::ElementOf<Input>>{}, input, axis);           \
  }
CUBE_DETAIL_REDUCTION(sum, Sum)
CUBE_DETAIL_REDUCTION(mean, Mean)
CUBE_DETAIL_REDUCTION(product, Product)
CUBE_DETAIL_REDUCTION(min, Min)
CUBE_DETAIL_REDUCTION(max, Max)
CUBE_DETAIL_REDUCTION(argmin, ArgMin)
CUBE_DETAIL_REDUCTION(argmax, ArgMax)
#undef CUBE_DETAIL_REDUCTION

}  // namespace cube
