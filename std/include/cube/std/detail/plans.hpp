// How each everyday kernel divides its work. Plans are made on the host, and are launch arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cube/client/device_properties.hpp"
#include "cube/kernel/topology.hpp"
#include "cube/std/detail/axes.hpp"
#include "cube/std/detail/index_math.hpp"
#include "cube/std/memory_layouts.hpp"

namespace cube::detail {

/// The order in which a kernel visits elements: row-major, once `shape` is permuted by `order`.
struct Traversal {
  Dims shape;
  Dims order;
};

/// A tensor without its element type.
struct Storage {
  Axes axes;
  std::uint64_t address;
  std::size_t element_size;
};

struct Lines {
  LinearLayout layout;
  std::size_t width;
};

/// The widest lines whose width divides `multiple`.
Lines plan_lines(const Storage& storage, const Traversal& traversal, std::size_t multiple);

/// What to ask `plan_lines` for. On the host the numbers of neighbouring units make a vector, which
/// lines would have to be shuffled into.
inline std::size_t lines_for(const DeviceProperties& device, std::size_t multiple) {
  return device.is_host() ? 1 : multiple;
}

/// Throws `Error` for an output that would be written twice in one place.
void require_distinct_elements(const Axes& output);
/// Throws `Error` if the two start at one address and are not the same elements in the same order.
void require_same_or_apart(const Storage& output, const Storage& input);
/// Throws an `Error` that shows both shapes if they differ.
void require_output_shape(const Dims& output, const Dims& result);

/// How the matrices that a copy or a map writes are cut. A cube takes a patch.
struct Patches {
  static constexpr std::uint32_t side = 64;

  /// A thin matrix that is transposed gets a thin patch.
  Patches(const DeviceProperties& device, std::size_t all_rows, std::size_t all_columns,
          std::uint32_t widest_line, bool transposes);

  [[cube::comptime]] std::uint32_t units, rows, columns;
  /// A cube's loads all wait for it to divide by these.
  Divisor down, across;
  /// In one matrix.
  std::size_t count;
};

/// A map as one of matrices, whose rows lie side by side in an input and whose columns do in the
/// output.
struct Transposition {
  /// As `[batch..., rows, columns]` and `[batch..., columns, rows]`.
  Traversal straight, across;
  std::size_t rows, columns;
};

/// Nothing if the input reads well enough in the output's order.
std::optional<Transposition> plan_transposition(const Axes& output, const Axes& input);

/// A unit takes `steps` groups of `width` elements.
struct MapPlan {
  MapPlan(std::size_t count, std::size_t group_width, std::size_t element_size);

  [[nodiscard]] CubeCount cubes() const;

  static constexpr std::uint32_t units = 256;
  std::size_t groups;
  [[cube::comptime]] std::uint32_t width;
  [[cube::comptime]] std::uint32_t steps;
};

/// A cube takes a patch of a `Transposition`, and a unit writes groups of `width` elements.
struct PatchPlan {
  Patches patches;
  std::size_t rows, columns;
  [[cube::comptime]] std::uint32_t width;
};

/// A reduction, as one along the middle axis of `[outer, len, inner]`.
struct Reduction {
  Traversal input, output;
  std::size_t outer, len, inner;
};

/// The shape without `axis`. With no axis, it has none left.
Dims reduced_shape(const Dims& shape, std::optional<int> axis);

/// `output` may lack the reduced axes, or have them with size 1.
Reduction plan_reduction(const Traversal& input, const Dims& output, std::optional<int> axis);

/// One launch of a reduction. A team of units takes a span of one column of lines.
struct ReducePass {
  /// The first pass, over lines of `line_width`.
  ReducePass(const Reduction& reduction, std::size_t line_width, std::size_t total_size,
             const DeviceProperties& device);

  /// The pass that combines what this one leaves for each span.
  [[nodiscard]] ReducePass last_pass() const;
  [[nodiscard]] std::size_t partial_results() const;
  [[nodiscard]] CubeCount cubes() const;

  /// How many loads a unit has in flight.
  static constexpr std::uint32_t batch = 4;

  /// Of the elements behind each result.
  std::size_t count;
  // These count lines.
  std::size_t outer, len, inner, span = 0, spans = 1;
  [[cube::comptime]] std::uint32_t width;
  [[cube::comptime]] std::uint32_t units;
  [[cube::comptime]] std::uint32_t team = 1;
  /// Whether the axis is the innermost, so that a line's lanes go to one result.
  [[cube::comptime]] bool is_along_lines;
  [[cube::comptime]] bool is_first = true;
  [[cube::comptime]] bool is_last = true;
  /// How many columns a unit takes in turn, a few rows of each, so that a CPU reads along the rows.
  [[cube::comptime]] std::uint32_t sweep = 1;

 private:
  void choose_team();
};

/// Whether an output takes one number for each row of `shape`, and not the row. Throws `Error` if
/// it fits neither.
bool takes_numbers(const Dims& output, const Dims& shape);

/// What the operands of a function of rows ask of its plan.
struct RowNeeds {
  void add_input(std::size_t line_width, std::size_t element_size, bool repeats);
  void add_output(std::size_t line_width, bool takes_number);

  std::size_t width = 1;
  /// Of the inputs that differ from row to row, for each column.
  std::size_t bytes = 0;
  std::uint32_t repeating = 0, outputs = 0, numbers = 0;
};

/// A team of units in each of `cluster` cubes takes a row, in chunks of `steps` groups of `width`
/// elements for each unit. How many rows there are changes nothing but their count.
struct RowPlan {
  RowPlan(std::size_t all_rows, std::size_t columns, const RowNeeds& needs,
          const DeviceProperties& device);

  [[nodiscard]] CubeCount cubes() const { return divide_up(rows, units / team) * cluster; }

  std::size_t rows, groups;
  [[cube::comptime]] std::uint32_t width, team, units, cluster = 1, steps;
  /// A row of one chunk stays in registers, and a longer one is read in each pass.
  [[cube::comptime]] bool is_held;
  /// Whether the inputs that repeat stay there too.
  [[cube::comptime]] bool holds_all;
  /// Whether all the units have a group at every step, and if not, at how many of a row that is
  /// held.
  [[cube::comptime]] bool is_whole;
  [[cube::comptime]] std::uint32_t whole_steps;
  /// A bit for each output that takes a number.
  [[cube::comptime]] std::uint32_t numbers;
};

/// A cube of one plane takes rows in turn.
struct HostSoftmaxPlan {
  HostSoftmaxPlan(const Dims& shape, std::size_t accumulator_size, const DeviceProperties& device);

  static constexpr std::uint32_t steps = 2;
  std::size_t rows = 0, columns, rows_per_cube = 1;
  /// For a row in shared memory. It is 0 where this way does not suit.
  [[cube::comptime]] std::uint32_t room = 0;
  [[cube::comptime]] bool is_whole;
};

}  // namespace cube::detail
