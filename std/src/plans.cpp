#include "cube/std/detail/plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <vector>

#include "cube/client/error.hpp"

namespace cube::detail {
namespace {

constexpr std::size_t plane_units = 32;
/// The batches of loads that make a unit of a reduction worth starting.
constexpr std::size_t least_rounds = 4;

using AxisNumbers = std::vector<std::size_t>;

/// `bit_ceil`, but at most `limit`.
std::uint32_t power_covering(std::size_t number, std::size_t limit) {
  return std::bit_ceil(std::min(number, limit));
}

}  // namespace

Lines plan_lines(const Storage& storage, const Traversal& traversal, std::size_t multiple) {
  const Axes axes = merged(permuted(broadcast(storage.axes, traversal.shape), traversal.order));
  const std::size_t bits = line_granularity(axes.shape, axes.strides) | multiple |
                           (storage.address | line_bytes) / storage.element_size;
  const std::size_t width = std::size_t{1} << std::countr_zero(bits);
  return {LinearLayout(axes.shape, axes.strides, width), width};
}

void require_distinct_elements(const Axes& output) {
  const Axes axes = merged(output);
  const std::size_t count = element_count(axes.shape);
  if (count == 0 ||
      (count <= span_of(axes.shape, axes.strides) && std::ranges::count(axes.strides, 0) == 0))
    return;
  throw Error(fmt::format(
      "an output cannot be broadcast or overlap itself, and this has shape {} and strides {}",
      output.shape.to_string(), output.strides.to_string()));
}

void require_same_or_apart(const Storage& output, const Storage& input) {
  if (output.address != input.address || element_count(output.axes.shape) == 0) return;
  const Axes written = merged(output.axes);
  const Axes read = merged(broadcast(input.axes, output.axes.shape));
  if (written.shape == read.shape && written.strides == read.strides &&
      output.element_size == input.element_size) {
    return;
  }
  throw Error(fmt::format(
      "an output with strides {} would overwrite an input with strides {} before it is read",
      output.axes.strides.to_string(), input.axes.strides.to_string()));
}

void require_output_shape(const Dims& output, const Dims& result) {
  if (output == result) return;
  throw Error(fmt::format("the output has shape {}, and the result has shape {}",
                          output.to_string(), result.to_string()));
}

MapPlan::MapPlan(std::size_t count, std::size_t group_width, std::size_t element_size)
    : groups(count / group_width),
      width(group_width),
      steps(std::clamp<std::size_t>(line_bytes / (group_width * element_size), 1, 8)) {}

CubeCount MapPlan::cubes() const { return divide_up(groups, units * steps); }

Patches::Patches(const DeviceProperties& device, std::size_t all_rows, std::size_t all_columns,
                 std::uint32_t widest_line, bool transposes)
    // A GPU's memory does best with few patches in flight, so short lines get larger cubes there.
    : units(transposes && widest_line <= 4 && !device.is_host() ? 512 : 256) {
  const std::size_t area = std::max(side * side, widest_line * std::max(widest_line, units));
  const auto covering = [&](std::size_t extent, std::size_t most) {
    return std::max<std::uint32_t>(power_covering(extent, most), widest_line);
  };
  columns = transposes ? covering(all_columns, area / covering(all_rows, side))
                       : std::max(units, widest_line);
  rows = area / columns;
  down = Divisor(divide_up(all_rows, rows));
  across = Divisor(divide_up(all_columns, columns));
  count = divide_up(all_rows, rows) * divide_up(all_columns, columns);
}

std::optional<Transposition> plan_transposition(const Axes& output, const Axes& input) {
  constexpr std::size_t area = Patches::side * Patches::side;
  const Dims order = memory_order(output);
  const Axes from = permuted(broadcast(input, output.shape), order);
  const std::size_t rank = order.size();
  if (rank < 2 || element_count(from.shape) == 0) return std::nullopt;
  const std::size_t fastest = memory_order(from)[rank - 1];
  if (fastest == rank - 1 || from.strides[rank - 1] == 0) return std::nullopt;

  // Each side of the matrices takes in the axes before it that carry on from it in the input.
  const auto start_of = [&](std::size_t last, std::size_t least) {
    while (last > least && from.strides[last - 1] == from.shape[last] * from.strides[last]) --last;
    return last;
  };
  const std::size_t first_row = start_of(fastest, 0),
                    first_column = start_of(rank - 1, fastest + 1);
  AxisNumbers batch, down, along;
  Transposition plan{.rows = 1, .columns = 1};
  for (std::size_t axis = 0; axis < rank; ++axis) {
    const bool is_row = axis >= first_row && axis <= fastest, is_column = axis >= first_column;
    (is_row ? down : (is_column ? along : batch)).push_back(order[axis]);
    if (is_row || is_column) (is_row ? plan.rows : plan.columns) *= from.shape[axis];
  }
  // A matrix too small to fill any patch is served by the cache.
  if (power_covering(plan.rows, area) * power_covering(plan.columns, area) < area)
    return std::nullopt;
  const auto traversal = [&](const AxisNumbers& outer, const AxisNumbers& inner) {
    AxisNumbers all = batch;
    for (const AxisNumbers* side : {&outer, &inner})
      all.insert(all.end(), side->begin(), side->end());
    return Traversal{output.shape, all};
  };
  plan.straight = traversal(down, along);
  plan.across = traversal(along, down);
  return plan;
}

Dims reduced_shape(const Dims& shape, std::optional<int> axis) {
  if (!axis) return {};
  AxisNumbers rest(shape.begin(), shape.end());
  rest.erase(rest.begin() + axis_index(shape, *axis));
  return rest;
}

Reduction plan_reduction(const Traversal& input, const Dims& output, std::optional<int> axis) {
  const Dims result = reduced_shape(input.shape, axis);
  Reduction reduction{input, {output, row_major_order(output.size())}, 1, 1, 1};
  if (result.size() == 0) {
    if (element_count(output) != 1) require_output_shape(output, result);
    reduction.len = element_count(input.shape);
    return reduction;
  }

  const std::size_t reduced = axis_index(input.shape, *axis);
  const bool keeps_axis = output.size() == input.shape.size() && output[reduced] == 1 &&
                          reduced_shape(output, axis) == result;
  if (!keeps_axis) require_output_shape(output, result);
  AxisNumbers order;
  std::size_t* extent = &reduction.outer;
  for (const std::size_t next : input.order) {
    if (next == reduced) {
      reduction.len = input.shape[next];
      extent = &reduction.inner;
    } else {
      *extent *= input.shape[next];
      order.push_back(next < reduced ? next : next - 1);
    }
  }
  reduction.output.order = keeps_axis ? input.order : Dims(order);
  return reduction;
}

ReducePass::ReducePass(const Reduction& reduction, std::size_t line_width, std::size_t total_size,
                       const DeviceProperties& device)
    : count(reduction.len),
      outer(reduction.outer),
      len(reduction.inner == 1 ? reduction.len / line_width : reduction.len),
      inner(reduction.inner == 1 ? 1 : reduction.inner / line_width),
      width(line_width),
      // The planes of a cube run one after another on the host, so a larger team gains nothing.
      units(device.is_host() && reduction.inner == 1 ? plane_units : 256),
      is_along_lines(reduction.inner == 1) {
  choose_team();
  if (device.is_host()) {
    // A span is the same for any number of threads.
    constexpr std::size_t along = 1 << 16, across = 256, swept_bytes = 32 << 10;
    if (!is_along_lines && inner >= plane_units) {
      team = 1;
      units = plane_units;
      const std::size_t room = std::max<std::size_t>(swept_bytes / (units * width * total_size), 1);
      sweep = power_covering(inner / units, std::bit_floor(room));
    }
    span = std::max(team == 1 ? across : along, divide_up(len, device.max_cube_count[1]));
    spans = std::max<std::size_t>(divide_up(len, span), 1);
    is_last = spans == 1;
    return;
  }
  // Where the columns are too few to fill the device several times over, they are cut into spans.
  constexpr std::size_t cubes_per_multiprocessor = 32;
  const std::size_t wanted = device.multiprocessors * cubes_per_multiprocessor / cubes().x;
  const std::size_t round = std::size_t{team} * batch;
  const std::size_t rounds = divide_up(len, round);
  if (wanted < 2 || rounds <= 2 * least_rounds) return;
  span = std::max<std::size_t>(divide_up(rounds, wanted), least_rounds) * round;
  spans = divide_up(len, span);
  is_last = false;
}

void ReducePass::choose_team() {
  const std::size_t most = std::bit_floor(std::max<std::size_t>(len / batch, 1));
  // A team within one plane needs no barrier, so it grows only once each unit has plenty to do.
  const std::size_t wanted = is_along_lines ? std::max(plane_units, most / least_rounds)
                                            : units / power_covering(inner, plane_units);
  team = std::min<std::size_t>({wanted, most, units});
  span = len;
}

ReducePass ReducePass::last_pass() const {
  ReducePass last = *this;
  last.len = spans;
  last.inner = is_along_lines ? 1 : inner * width;
  last.width = 1;
  last.spans = 1;
  last.is_first = false;
  last.is_last = true;
  if (sweep == 1) last.choose_team();
  last.span = last.len;
  return last;
}

std::size_t ReducePass::partial_results() const {
  return is_last ? 0 : outer * spans * (is_along_lines ? 1 : inner * width);
}

CubeCount ReducePass::cubes() const {
  return {divide_up(outer * inner, sweep * units / team), spans};
}

bool takes_numbers(const Dims& output, const Dims& shape) {
  if (output == shape) return false;
  const Dims numbers = with_extent(shape, -1, 1);
  if (output == numbers) return true;
  throw Error(fmt::format(
      "the output has shape {}, and the result has shape {}, or {} as a number for each row",
      output.to_string(), shape.to_string(), numbers.to_string()));
}

void RowNeeds::add_input(std::size_t line_width, std::size_t element_size, bool repeats) {
  width = std::lcm(width, line_width);
  if (!repeats) bytes = std::max(bytes, element_size);
  repeating += repeats ? 1 : 0;
}

void RowNeeds::add_output(std::size_t line_width, bool takes_number) {
  width = std::lcm(width, line_width);
  numbers |= (takes_number ? 1U : 0U) << outputs++;
}

RowPlan::RowPlan(std::size_t all_rows, std::size_t columns, const RowNeeds& needs,
                 const DeviceProperties& device)
    : rows(all_rows), groups(columns / needs.width), width(needs.width), numbers(needs.numbers) {
  constexpr std::size_t unit_bytes = 128, most_in_small_team = 256;
  const std::size_t most_steps =
      std::max<std::size_t>(unit_bytes / (width * std::max<std::size_t>(needs.bytes, 4)), 1);
  const std::size_t most_cubes = device.has(Feature::Clusters) ? 8 : 1;
  const std::size_t usual_team = device.is_host() ? plane_units : 512;
  const std::size_t largest_team = device.is_host() ? plane_units : 1024;
  is_held = groups != 0 && groups <= most_cubes * largest_team * most_steps;
  // A short row goes to many units, whose accesses are then side by side. After that the units'
  // shares grow, then the team, then the cluster, and last the team again. A small team has the
  // registers for a quarter more, which is better than to double and stand half idle.
  team = power_covering(divide_up(groups, most_steps + most_steps / 4), usual_team);
  if (team > most_in_small_team) team = power_covering(divide_up(groups, most_steps), usual_team);
  team = std::max(team, power_covering(divide_up(groups, 2), plane_units));
  if (team == usual_team) {
    cluster = power_covering(divide_up(groups, team * most_steps), most_cubes);
    if (is_held && groups > std::size_t{cluster} * team * most_steps) team = largest_team;
  }
  steps =
      is_held ? divide_up(groups, cluster * team) : divide_up(most_steps, device.is_host() ? 4 : 2);
  units = std::max(team, device.is_host() ? 32U : 128U);
  // A team that waits at barriers needs other cubes beside it, and so has registers for only one.
  holds_all = team <= (needs.repeating > 1 ? plane_units : most_in_small_team);
  is_whole = groups % (std::size_t{cluster} * team * steps) == 0;
  whole_steps = is_held ? groups / (cluster * team) : 0;
}

HostSoftmaxPlan::HostSoftmaxPlan(const Dims& shape, std::size_t accumulator_size,
                                 const DeviceProperties& device)
    : columns(shape[axis_index(shape, -1)]), is_whole(columns % (steps * plane_units) == 0) {
  constexpr std::size_t most_held = 1024, cubes_per_thread = 8, most_rows = 32;
  const std::size_t fitting = device.max_shared_bytes / 2 / accumulator_size;
  if (!device.is_host() || columns * accumulator_size <= most_held * sizeof(float) ||
      columns > fitting)
    return;
  room = fitting;
  rows = element_count(shape) / columns;
  rows_per_cube =
      std::clamp<std::size_t>(rows / (cubes_per_thread * device.multiprocessors), 1, most_rows);
}

}  // namespace cube::detail
