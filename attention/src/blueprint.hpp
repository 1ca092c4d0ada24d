// The comptime shape of each kernel, and how it is chosen.
#pragma once

#include <vector>

#include "problem.hpp"

namespace cube::attention::detail {

/// A cube keeps a block of one side's rows, and meets the other side's a step at a time.
struct Blueprint {
  [[nodiscard]] constexpr std::uint32_t block() const { return crew.groups * tiles::group_rows; }

  tiles::Crew crew;
  std::uint32_t step, stages;
  /// The head sizes, with their padding.
  std::uint32_t key_columns, value_columns;
  /// How much of each a product needs.
  std::uint32_t key_depth, value_depth;
  /// Whether results leave through shared memory and a tensor map.
  bool has_outbox;
};

struct ForwardBlueprint : Blueprint {
  [[nodiscard]] constexpr std::uint32_t block_rows() const {
    return has_few_queries ? packed_heads : block();
  }

  /// How many heads that share their keys share a block too, a row for each in turn.
  std::uint32_t packed_heads = 1;
  /// Whether the queries are kept in registers.
  bool holds_block = false;
  std::uint32_t block_stages = 1, value_stages = stages;
  /// Whether a plane takes each query, with no tiles.
  bool has_few_queries = false;
};

struct ForwardPlan {
  ForwardBlueprint blueprint;
  std::uint32_t splits;
};

ForwardPlan plan_forward(const Problem& problem, bool converts, const Options& options,
                         const DeviceProperties& device);

/// One kernel of the backward pass.
struct Pass : Blueprint {
  /// Whether its blocks are of keys, and not of queries.
  bool keeps_keys = true;
  /// Which gradients it gives. With blocks of keys, that of the queries is added up in memory.
  bool for_queries = false, for_keys = false, for_values = false;
};

std::vector<Pass> plan_backward(const Problem& problem, const Options& options,
                                const DeviceProperties& device);

}  // namespace cube::attention::detail
