// A function of rows, applied to each row along the last axis.
#pragma once

#include <algorithm>
#include <numeric>
#include <tuple>
#include <vector>

#include "cube/client/launch.hpp"
#include "cube/detail/caller.hpp"
#include "cube/gpu/overlap.hpp"
#include "cube/std/rows/passes.hpp"

namespace cube {
namespace detail::rows {

template <class Function, class Outputs, class... In>
[[cube::kernel]] void map_each_row(const RowPlan& plan, const Function& function,
                                   const Outputs& outputs, const Source<In>&... inputs) {
  overlap_launches();
  // A few rows leave room for the next kernel to start in.
  if (cube_count_x() <= 16) admit_next_launch();
  if (plan.cluster != 1) use_clusters(plan.cluster);
  Passes<In...> passes(plan, inputs...);
  const auto results = passes.apply(function);
  if constexpr (requires { std::tuple_size<std::remove_const_t<decltype(results)>>::value; }) {
    passes.store(outputs,
                 std::apply([](const auto&... each) { return std::tuple(each...); }, results));
  } else {
    passes.store(outputs, std::tuple(results));
  }
}

template <class... Inputs>
Dims common_shape_of(const Inputs&... inputs) {
  Dims shape;
  ((shape = common_shape(shape, shape_of(inputs))), ...);
  return shape;
}

template <class Function, class... Outputs, class... Inputs>
void map_operands(const Client& client, const std::tuple<Outputs...>& outputs,
                  const Function& function, const Inputs&... inputs) {
  static_assert(is_passable<Function>());
  const Dims shape = common_shape_of(inputs...);
  const std::size_t columns = shape[axis_index(shape, -1)], count = element_count(shape);
  const std::size_t largest =
      std::max({sizeof(ElementOf<Outputs>)..., sizeof(ElementOf<Inputs>)...});
  const std::size_t multiple = lines_for(client.properties(), columns | line_bytes / largest);
  const Dims order = row_major_order(shape.size());
  const Dims one_row = with_extent(std::vector<std::size_t>(shape.size(), 1), -1, columns);
  RowNeeds needs;
  const auto to_lines = [&](const auto& output) {
    const Dims own = shape_of(output);
    const bool takes_number = takes_numbers(own, shape);
    auto lines = lines_of(output, {own, order}, takes_number ? 1 : multiple);
    if (!takes_number) (require_no_hazard(output, inputs), ...);
    needs.add_output(lines.vector_size(), takes_number);
    return lines;
  };
  const auto results =
      std::apply([&](const auto&... output) { return std::tuple{to_lines(output)...}; }, outputs);
  const auto to_source = [&]<class Input>(const Input& input) {
    const bool repeats = broadcasts_to(shape_of(input), one_row);
    Source<ElementOf<Input>> source{lines_of(input, {repeats ? one_row : shape, order}, multiple),
                                    repeats && count != columns};
    needs.add_input(source.lines.vector_size(), sizeof(Working<ElementOf<Input>>), source.repeats);
    return source;
  };
  const std::tuple sources{to_source(inputs)...};
  const std::size_t rows = element_count(reduced_shape(shape, -1));
  if (rows == 0 || (columns == 0 && needs.numbers == 0)) return;
  const RowPlan plan(rows, columns, needs, client.properties());
  std::apply(
      [&](const auto&... source) {
        cube::launch<
            map_each_row<Function, std::remove_const_t<decltype(results)>, ElementOf<Inputs>...>>(
            client, plan.cubes(), plan.units, plan, function, results, source...);
      },
      sources);
}

}  // namespace detail::rows

/// Calls `function` with a row of each input, and stores the row that it gives. The inputs
/// broadcast together, and one may be the output itself.
template <KernelOutput Output, class Function, KernelInput... Inputs>
void map_rows_into(const detail::Caller& client, const Output& output, const Function& function,
                   const Inputs&... inputs) {
  detail::rows::map_operands(client, std::tuple(detail::target(output)), function,
                             detail::operand(inputs)...);
}

/// The same for a tuple of outputs, and a function that gives a tuple.
template <class... Outputs, class Function, KernelInput... Inputs>
void map_rows_into(const detail::Caller& client, const std::tuple<Outputs...>& outputs,
                   const Function& function, const Inputs&... inputs) {
  const auto targets = std::apply(
      [](const auto&... output) { return std::tuple(detail::target(output)...); }, outputs);
  detail::rows::map_operands(client, targets, function, detail::operand(inputs)...);
}

/// The same into a new tensor of the first input's type.
template <class Function, KernelInput First, KernelInput... Others>
Tensor<detail::ElementOf<First>> map_rows(const detail::Caller& client, const Function& function,
                                          const First& first, const Others&... others) {
  auto output = client.empty_tensor<detail::ElementOf<First>>(
      detail::rows::common_shape_of(detail::operand(first), detail::operand(others)...));
  map_rows_into(client, output, function, first, others...);
  return output;
}

}  // namespace cube
