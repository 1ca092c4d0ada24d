// How each everyday kernel divides its work. Plans are made on the host, and are launch arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "cube/device_properties.hpp"
#include "cube/std/detail/axes.hpp"
#include "cube/std/detail/index_math.hpp"
#include "cube/std/memory_layouts.hpp"
#include "cube/topology.hpp"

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

/// A unit takes `steps` groups of `width` elements.
struct MapPlan {
  MapPlan(std::size_t count, std::size_t group_width, std::size_t element_size);

  [[nodiscard]] CubeCount cubes() const;

  static constexpr std::uint32_t units = 256;
  std::size_t groups;
  [[cube::comptime]] std::uint32_t width;
  [[cube::comptime]] std::uint32_t steps;
};

/// How the matrices that a copy writes are cut. A cube takes a patch.
struct Patches {
  static constexpr std::uint32_t units = 256, side = 64;

  /// A thin matrix that is transposed gets a thin patch.
  Patches(std::size_t all_rows, std::size_t all_columns, std::uint32_t widest_line,
          bool transposes);

  [[cube::comptime]] std::uint32_t rows, columns;
  std::uint32_t down, across;
};

struct Transposition {
  /// As `[batch..., rows, columns]` and `[batch..., columns, rows]`.
  Axes input, output;
};

/// Nothing if a copy in the output's order reads well enough.
std::optional<Transposition> plan_transposition(const Axes& output, const Axes& input);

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

/// A team of units takes a row, in chunks of `steps` groups of `width` elements for each unit.
struct SoftmaxPlan {
  SoftmaxPlan(const Dims& shape, std::size_t group_width, std::size_t accumulator_size,
              const DeviceProperties& device);

  [[nodiscard]] std::uint32_t units() const;
  [[nodiscard]] CubeCount cubes() const;

  std::size_t rows, groups;
  [[cube::comptime]] std::uint32_t width;
  [[cube::comptime]] std::uint32_t team;
  [[cube::comptime]] std::uint32_t steps;
  /// A row of one chunk stays in registers, and a longer one is read twice.
  [[cube::comptime]] bool is_one_chunk;
  [[cube::comptime]] bool chunks_are_whole;
  /// On the host exponentials cost more than the cache does, so those of a row of up to so many
  /// chunks wait in shared memory.
  [[cube::comptime]] std::uint32_t parked_chunks = 0;
  /// The most that a team takes in turn.
  std::size_t rows_per_cube = 1;
};

}  // namespace cube::detail
