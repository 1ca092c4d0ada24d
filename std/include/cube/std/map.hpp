// A function of numbers, applied to every element.
#pragma once

#include <algorithm>
#include <numeric>
#include <type_traits>

#include "cube/detail/caller.hpp"
#include "cube/launch.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/passable.hpp"

namespace cube {
namespace detail {

template <class Out, class Function, class... In>
Line<Out> map_lanes(const Function& function, std::uint32_t width, const Line<In>&... lines) {
  auto results = Line<Out>::filled(width, Out{});
  for (const std::uint32_t lane : unroll(width)) {
    results[lane] = static_cast<Out>(function(lines[lane]...));
  }
  return results;
}

template <class Function, class Out, class... In>
[[cube::kernel]] void map_elements(const MapPlan& plan, const Function& function,
                                   const ViewMut<Line<Out>>& output,
                                   const View<Line<In>>&... inputs) {
  const auto compute = [&]([[maybe_unused]] std::size_t group) {
    return map_lanes<Out>(function, plan.width, read_group(inputs, group, plan.width)...);
  };
  const std::size_t first = cube_pos() * MapPlan::units * plan.steps + unit_pos();
  const std::size_t last = first + MapPlan::units * (plan.steps - 1);
  if (last < plan.groups) {
    // No store comes between the loads, so they are all in flight together.
    LocalArray<Line<Out>> results(plan.steps);
    for (const std::uint32_t step : unroll(plan.steps)) {
      results[step] = compute(first + step * MapPlan::units);
    }
    for (const std::uint32_t step : unroll(plan.steps)) {
      write_group(output, first + step * MapPlan::units, results[step]);
    }
  } else if (plan.steps > 1) {
#pragma nounroll
    for (std::size_t group = first; group < plan.groups; group += MapPlan::units) {
      write_group(output, group, compute(group));
    }
  }
}

template <class Function, class Out, class... In>
void launch_map(const Client& client, std::size_t count, const Function& function,
                const ViewMut<Line<Out>>& output, const View<Line<In>>&... inputs) {
  std::uint32_t width = output.vector_size();
  ((width = std::lcm(width, inputs.vector_size())), ...);
  const MapPlan plan(count, width, std::max({sizeof(Out), sizeof(In)...}));
  cube::launch<map_elements<Function, Out, In...>>(client, plan.cubes(), MapPlan::units, plan,
                                                   function, output, inputs...);
}

template <class Output, class Function, class... Inputs>
void map_operands(const Client& client, const Output& output, const Function& function,
                  const Inputs&... inputs) {
  const Traversal traversal = traversal_of(output, inputs...);
  (require_no_hazard(output, inputs), ...);
  // With lines of one width, a plane's accesses to each operand are side by side.
  const std::size_t largest = std::max({sizeof(ElementOf<Output>), sizeof(ElementOf<Inputs>)...});
  const auto lines =
      lines_of(output, traversal, lines_for(client.properties(), line_bytes / largest));
  launch_map(client, element_count(traversal.shape), function, lines,
             View<Line<ElementOf<Inputs>>>(lines_of(inputs, traversal, lines.vector_size()))...);
}

template <class T>
struct Constant {
  T operator()() const { return value; }
  T value;
};

}  // namespace detail

/// Sets each element of `output` to `function` of the inputs' numbers there, converted as by
/// `static_cast`. The inputs broadcast to the output's shape. One of them may be the output itself.
template <KernelOutput Output, class Function, KernelInput... Inputs>
  requires std::is_invocable_v<const Function&, detail::ElementOf<Inputs>...>
void map_into(const detail::Caller& client, const Output& output, const Function& function,
              const Inputs&... inputs) {
  static_assert(detail::is_passable<Function>());
  detail::map_operands(client, detail::target(output), function, detail::operand(inputs)...);
}

/// The same into a new tensor, of the shape that all the inputs broadcast to.
template <class Function, KernelInput... Inputs>
  requires std::is_invocable_v<const Function&, detail::ElementOf<Inputs>...>
auto map(const detail::Caller& client, const Function& function, const Inputs&... inputs) {
  using Result = std::invoke_result_t<const Function&, detail::ElementOf<Inputs>...>;
  Dims shape;
  ((shape = detail::common_shape(shape, detail::shape_of(detail::operand(inputs)))), ...);
  auto output = client.empty_tensor<std::remove_cvref_t<Result>>(shape);
  map_into(client, output, function, inputs...);
  return output;
}

template <KernelOutput Output, class Value = detail::ElementOf<Output>>
void fill(const detail::Caller& client, const Output& output, const Value& value) {
  using T = detail::ElementOf<Output>;
  map_into(client, output, detail::Constant<T>{static_cast<T>(value)});
}

}  // namespace cube
