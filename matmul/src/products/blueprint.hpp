// The comptime shape of the kernel, and how it is chosen.
//
// The kernel multiplies weights × activationsᵀ. So the weights, which a prologue leaves in
// registers, are the operand that may be there, and the number of rows comes in fine sizes.
#pragma once

#include <algorithm>
#include <numeric>

#include "support.hpp"

namespace cube::products::detail {

/// How many numbers along k share a scale, if not all.
inline constexpr std::uint32_t scale_block = 128;

/// As far as it bears on the plan. A *feature* is a row of the weights.
struct Problem {
  /// `features` are those of one matrix of weights.
  std::size_t rows, features, depth, matrices = 1;
  /// With these the matrices share the rows among them. Otherwise each meets all.
  bool has_offsets = false;
  std::uint32_t element_bytes = 2, inputs = 1;
  /// What 64 weights take on their way, with their scales.
  std::uint32_t weight_bytes = 128;
  /// The sum over the results, for one element.
  std::uint32_t result_bytes = 2;
  /// What a loader keeps of each row that it gathers. It is 0 if the rows follow one another.
  std::uint32_t gathering_registers = 0;
  bool is_packed = false, is_fp8 = false, has_scales = false;
  bool scales_each_step = false, scales_rows_each_step = false;
  /// Whether the user's rows are the features, and the user's weights stand as the rows.
  bool is_exchanged = false;

  /// How many rows of such a block at a time are known to share the scale of each step.
  [[nodiscard]] std::uint32_t rows_sharing(std::uint32_t block_rows) const {
    return scales_rows_each_step && is_exchanged ? std::gcd(block_rows, scale_block) : 1;
  }
  /// How many scales a unit needs for each step, of that block's rows.
  [[nodiscard]] std::uint32_t scales_across(std::uint32_t block_rows) const {
    return scales_rows_each_step ? block_rows / std::max(rows_sharing(block_rows), 4U) : 0;
  }

  bool operator==(const Problem&) const = default;
};

struct Blueprint {
  /// Of each tile, in all the groups.
  [[nodiscard]] constexpr std::uint32_t tile_features() const {
    return crew.groups * tiles::group_rows;
  }
  [[nodiscard]] constexpr std::uint32_t features() const {
    return tile_features() * tiles / inputs;
  }
  /// A block's rows are rounded up to a multiple of this.
  [[nodiscard]] constexpr std::uint32_t grain() const { return rows / widths; }

  tiles::Crew crew;
  /// Each group's. A pair of weights has one for each.
  std::uint32_t tiles, inputs;
  std::uint32_t rows, widths = 1;
  /// Of one step along k.
  std::uint32_t depth = 0, stages = 0;
  /// How many rows are finished and stored at a time.
  std::uint32_t slab = 0;
  /// Each group's for each result, if it stores through tensor maps.
  std::uint32_t outboxes = 0;
  std::uint32_t resident = 1;
  /// The cubes that take the same rows, and share their loads.
  std::uint32_t cluster = 1;
  /// Whether each step's product is added to floats outside the tensor cores.
  bool promotes = false;
  /// For a few rows of packed weights, `mma` is faster than the crew's `wgmma`.
  Engine multiplier = crew.engine;
  /// The cycles between a block's first loads. Stages that are asked for at once arrive together,
  /// and a prologue that sets the pace should start sooner.
  std::uint32_t spacing = 0;
};

struct Choice {
  Blueprint blueprint;
  std::uint32_t splits;
  double cycles = 0;
};

Choice choose(const Problem& problem, const Options& options, const DeviceProperties& device);

}  // namespace cube::products::detail
