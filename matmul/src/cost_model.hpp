#pragma once

#include "cube/matmul/plan.hpp"

namespace cube::matmul::detail {

/// The constants that `cube-fit` writes: see docs/performance.md.
struct Costs {
  // In cycles.
  double box_latency = 770.4;
  double first_launch = 2381;
  double launch = 3425;
  double relay_launch = 5957;
  double relay_wait = 37.49;
  double parcel_wait = 245.6;
  double split_wait = 142;
  double slab_wait = 146.5;
  double box = 19.44;
  double cluster_launch = 1688;
  double cluster_wait = 86.4;
  double lone_team_wait = 62.46;
  double start_of_writing = 814.6;
  double box_row = 0.3361;
  double missing_box_row = 5.824;
  // In bytes for each cycle.
  double box_cache_rate = 119.9;
  // In sums for each cycle.
  double box_write_rate = 15.4;
  double parcel_rate = 5.549;
  // What a tile of `wgmma` costs besides its own columns. A team's wide ones share part of that.
  double wide_tile_columns = 12.59;
  double narrow_tile_columns = 52.76;
  // Shares of the full cost.
  double uncached_share_of_splits = 0.8829;
  double memory_share = 0.9346;
  // The higher, the less two things that run at once hinder one another.
  double sharpness = 2.96;
};

/// How long a plan takes. The device gives the rates of its memory and its arithmetic.
double cycles_of(const Problem& problem, const Plan& plan, const DeviceProperties& device,
                 const Costs& costs = {});

}  // namespace cube::matmul::detail
