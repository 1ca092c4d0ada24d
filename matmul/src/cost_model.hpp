#pragma once

#include "cube/matmul/plan.hpp"

namespace cube::matmul::detail {

/// The constants that `cube-fit` writes: see docs/performance.md.
struct Costs {
  // In cycles.
  double box_latency = 720;
  double first_launch = 2334;
  double launch = 3425;
  double relay_launch = 6502;
  double parcel_wait = 301;
  double split_wait = 142;
  double slab_wait = 136.9;
  double box = 20.39;
  double cluster_launch = 1688;
  double cluster_wait = 94.3;
  double lone_team_wait = 62.46;
  double start_of_writing = 830.9;
  double box_row = 0.3925;
  double missing_box_row = 5.94;
  // In bytes for each cycle.
  double box_cache_rate = 106.8;
  // In sums for each cycle.
  double box_write_rate = 16.16;
  double parcel_rate = 3.958;
  // What a tile of `wgmma` costs besides its own columns.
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
