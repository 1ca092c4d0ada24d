// A function of numbers, applied to every element.
#pragma once

#include <algorithm>
#include <numeric>
#include <optional>
#include <tuple>
#include <type_traits>

#include "cube/client/launch.hpp"
#include "cube/detail/caller.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/std/detail/operands.hpp"
#include "cube/std/detail/passable.hpp"
#include "cube/std/detail/patch.hpp"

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

template <class T>
struct PatchSource {
  View<Line<T>> lines;
  [[cube::comptime]] bool lies_across;
};

/// Calls `visit` with the index of a unit's group of that turn, unless it lies past an edge.
template <class Visit>
void with_group(const PatchPlan& plan, const PatchLines& lines, [[cube::comptime]] bool is_across,
                std::uint32_t turn, const Visit& visit) {
  const Coords3d origin = own_patch(plan.patches);
  const auto [batch, row, column] =
      lines.position(is_across ? Coords3d{origin[0], origin[2], origin[1]} : origin, turn);
  const std::size_t rows = is_across ? plan.columns : plan.rows,
                    columns = is_across ? plan.rows : plan.columns;
  if (row < rows && column < columns)
    visit((batch * rows + row) * (columns / lines.width) + column / lines.width);
}

/// One input's part of a patch. It can be read after a barrier.
template <class T>
class PatchOf {
 public:
  PatchOf(const PatchPlan& plan, const PatchSource<T>& source)
      : reads_(plan.patches, source.lies_across,
               source.lies_across ? source.lines.vector_size() : plan.width),
        held_(reads_.turns()) {
    for (const std::uint32_t turn : unroll(reads_.turns())) {
      held_[turn] = Line<T>::filled(reads_.width, T{});
      with_group(plan, reads_, source.lies_across, turn, [&](std::size_t group) {
        held_[turn] = read_group(source.lines, group, reads_.width);
      });
    }
    if (source.lies_across) turned_.emplace(reads_, held_);
  }

  [[nodiscard]] Line<T> read(const PatchLines& writes, std::uint32_t turn) const {
    return turned_ ? turned_->read(writes, turn) : held_[turn];
  }

 private:
  PatchLines reads_;
  LocalArray<Line<T>> held_;
  std::optional<TurnedPatch<T>> turned_;
};

template <class Function, class Out, class... In>
[[cube::kernel]] void map_patches(const PatchPlan& plan, const Function& function,
                                  const ViewMut<Line<Out>>& output,
                                  const PatchSource<In>&... inputs) {
  const PatchLines writes(plan.patches, false, plan.width);
  [&](const PatchOf<In>&... patches) {
    sync_cube();
    for (const std::uint32_t turn : unroll(writes.turns())) {
      with_group(plan, writes, false, turn, [&](std::size_t group) {
        write_group(output, group,
                    map_lanes<Out>(function, plan.width, patches.read(writes, turn)...));
      });
    }
  }(PatchOf<In>(plan, inputs)...);
}

/// Gives whether an input lies across the output, and so whether it has launched anything.
template <class Function, class Out, class... In>
bool map_transposing(const Client& client, const Tensor<Out>& output, const Function& function,
                     const Tensor<In>&... inputs) {
  const auto plan_for = [&](const auto& input) {
    return plan_transposition(storage_of(output).axes, storage_of(input).axes);
  };
  std::optional<Transposition> first;
  ((first = first ? first : plan_for(inputs)), ...);
  if (!first) return false;

  const auto results =
      lines_of(output, first->straight,
               first->columns | line_bytes / std::max({sizeof(Out), sizeof(In)...}));
  std::uint32_t widest = results.vector_size();
  std::size_t room = client.properties().max_shared_bytes;
  const auto source_of = [&]<class T>(const Tensor<T>& input) -> PatchSource<T> {
    constexpr std::size_t most_bytes = 2 * sizeof(T) * Patches::side * Patches::side;
    const auto own = plan_for(input);
    if (!own || own->across.order != first->across.order || room < most_bytes)
      return {lines_of(input, first->straight, results.vector_size()), false};
    room -= most_bytes;
    const View<Line<T>> lines = lines_of(input, first->across, first->rows);
    widest = std::max(widest, lines.vector_size());
    return {lines, true};
  };
  [&](const PatchSource<In>&... sources) {
    const PatchPlan plan{{client.properties(), first->rows, first->columns, widest, true},
                         first->rows,
                         first->columns,
                         results.vector_size()};
    const std::size_t batches = output.element_count() / (plan.rows * plan.columns);
    cube::launch<map_patches<Function, Out, In...>>(client, batches * plan.patches.count,
                                                    plan.patches.units, plan, function, results,
                                                    sources...);
  }(source_of(inputs)...);
  return true;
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
  if constexpr (sizeof...(Inputs) != 0 && InMemory<Output> && (InMemory<Inputs> && ...)) {
    if (map_transposing(client, output, function, inputs...)) return;
  }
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
