#pragma once

#include "cube/matmul/plan.hpp"

namespace cube::matmul::detail {

/// The constants that `cube-fit` writes: see docs/performance.md.
struct Costs {
  // In cycles.
  double box_latency = 881.3;
  double first_launch = 2120;
  double launch = 3493;
  double relay_launch = 4021;
  double relay_wait = 39.29;
  double parcel_wait = 399.9;
  double split_wait = 155;
  double slab_wait = 104.5;
  double box = 10.51;
  double cluster_launch = 1486;
  double cluster_wait = 84.01;
  double lone_team_wait = 44.24;
  double start_of_writing = 1151;
  double box_row = 0.2448;
  double missing_box_row = 7.478;
  // In bytes for each cycle.
  double box_cache_rate = 164.6;
  // In sums for each cycle.
  double box_write_rate = 16.6;
  double parcel_rate = 8;
  // What a tile of `wgmma` costs besides its own columns. A team's wide ones share part of that.
  double wide_tile_columns = 12.1;
  double narrow_tile_columns = 51.73;
  // Shares of the full cost.
  double uncached_share_of_splits = 0.5681;
  double memory_share = 0.8395;
  // The higher, the less two things that run at once hinder one another.
  double sharpness = 2.96;
};

/// How long a plan takes. The device gives the rates of its memory and its arithmetic.
double cycles_of(const Problem& problem, const Plan& plan, const DeviceProperties& device,
                 const Costs& costs = {});

}  // namespace cube::matmul::detail
