#include "cube/std/detail/plans.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "cube/error.hpp"

namespace cube::detail {
namespace {

constexpr std::size_t plane_units = 32;
/// The batches of loads that make a unit of a reduction worth starting.
constexpr std::size_t least_rounds = 4;

using AxisNumbers = std::vector<std::size_t>;

/// Merges the axes that both tensors can, in the output's order.
std::pair<Axes, Axes> merged_together(const Axes& output, const Axes& input) {
  AxisNumbers shape;
  AxisNumbers to;
  AxisNumbers from;
  for (const std::size_t axis : memory_order(output)) {
    const std::size_t extent = output.shape[axis];
    if (extent == 1) continue;
    if (shape.empty() || to.back() != extent * output.strides[axis] ||
        from.back() != extent * input.strides[axis]) {
      shape.push_back(1);
      to.emplace_back();
      from.emplace_back();
    }
    shape.back() *= extent;
    to.back() = output.strides[axis];
    from.back() = input.strides[axis];
  }
  return {{shape, to}, {shape, from}};
}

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

Patches::Patches(std::size_t all_rows, std::size_t all_columns, std::uint32_t widest_line,
                 bool transposes) {
  const std::size_t area = std::max(side * side, widest_line * std::max(widest_line, units));
  const auto covering = [&](std::size_t extent, std::size_t most) {
    return std::max<std::uint32_t>(power_covering(extent, most), widest_line);
  };
  columns = transposes ? covering(all_columns, area / covering(all_rows, side))
                       : std::max(units, widest_line);
  rows = area / columns;
  down = divide_up(all_rows, rows);
  across = divide_up(all_columns, columns);
}

std::optional<Transposition> plan_transposition(const Axes& output, const Axes& input) {
  constexpr std::size_t area = Patches::side * Patches::side;
  const auto [to, from] = merged_together(output, broadcast(input, output.shape));
  const std::size_t rank = to.shape.size();
  if (rank < 2 || element_count(to.shape) == 0) return std::nullopt;
  const std::size_t row_axis = rank - 1;
  const std::size_t column_axis = memory_order(from)[rank - 1];
  if (column_axis == row_axis || from.strides[row_axis] == 0) return std::nullopt;

  // A matrix too small to fill any patch is served by the cache.
  if (power_covering(to.shape[row_axis], area) * power_covering(to.shape[column_axis], area) < area)
    return std::nullopt;

  AxisNumbers order;
  for (std::size_t axis = 0; axis < row_axis; ++axis) {
    if (axis != column_axis) order.push_back(axis);
  }
  order.insert(order.end(), {row_axis, column_axis});
  const Axes read = permuted(from, order);
  std::swap(order[rank - 2], order[rank - 1]);
  return Transposition{read, permuted(to, order)};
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

SoftmaxPlan::SoftmaxPlan(const Dims& shape, std::size_t group_width, std::size_t accumulator_size,
                         const DeviceProperties& device)
    : width(group_width) {
  constexpr std::size_t kept_bytes = 128;
  const std::size_t largest_team = device.is_host() ? plane_units : 1024;
  const std::size_t columns = shape[shape.size() - 1];
  rows = element_count(shape) / columns;
  groups = columns / width;
  const std::size_t most_steps = std::max<std::size_t>(kept_bytes / (width * accumulator_size), 1);
  team = std::max(power_covering(divide_up(groups, 4), plane_units),
                  power_covering(divide_up(groups, most_steps), largest_team));
  is_one_chunk = groups <= team * most_steps;
  if (!is_one_chunk) team = std::max(largest_team / 2, plane_units);
  steps = is_one_chunk ? divide_up(groups, team) : divide_up(most_steps, 2);
  const std::size_t room = device.max_shared_bytes / 2 / (team * width * accumulator_size);
  const bool parks = device.is_host() && !is_one_chunk && groups <= room * team;
  // Without the shelf each chunk costs one more exponential, which on a CPU counts.
  if (device.is_host() && !is_one_chunk) steps = divide_up(parks ? 2U : 8U, width);
  chunks_are_whole = groups % (team * steps) == 0;
  if (!parks) return;
  parked_chunks = divide_up(room, steps);
  constexpr std::size_t cubes_per_thread = 8, most_rows = 32;
  rows_per_cube =
      std::clamp<std::size_t>(rows / (cubes_per_thread * device.multiprocessors), 1, most_rows);
}

std::uint32_t SoftmaxPlan::units() const { return is_one_chunk ? std::max(team, 128U) : team; }

CubeCount SoftmaxPlan::cubes() const { return divide_up(rows, rows_per_cube * units() / team); }

}  // namespace cube::detail
