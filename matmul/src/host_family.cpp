#include <algorithm>
#include <bit>

#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

/// Along n and k: a number for each unit of a plane.
constexpr std::uint32_t tile_side = 32;
/// The cycles that it takes to move one number, in a vector or by itself.
constexpr double vector_move = 0.6, lone_move = 2.5;
constexpr double cycles_of_a_launch = 10'000;
constexpr std::uint32_t blocks_per_thread = 8, least_split = 256;

/// Beside the sums there must be room for a row of B and a number of A, and a quarter stays free.
std::uint32_t rows_in_registers(const DeviceProperties& device) {
  const std::uint32_t for_a_row = tile_side * sizeof(float) / device.vector_bytes;
  const std::uint32_t spare = std::max(device.vector_registers / 4, for_a_row + 1);
  return std::max((device.vector_registers - spare) / for_a_row, 1U);
}

Blueprint host_blueprint(std::uint32_t tile_rows, TileSize block) {
  return {.family = Family::Host,
          .tile = {tile_rows, tile_side, tile_side},
          .partition = {block.m / tile_rows, block.n / tile_side, block.k / tile_side},
          .stages = 1};
}

std::vector<Blueprint> host_blueprints(const Problem& problem, const DeviceProperties& device) {
  const std::uint32_t most = rows_in_registers(device);
  const std::uint32_t few = std::min<std::size_t>(std::bit_ceil(problem.m), most);
  const bool streams = !problem.rhs.is_view || problem.rhs.line_width == 1;
  std::vector<Blueprint> all;
  if (streams && problem.rhs.order == MatrixOrder::RowMajor) {
    all.push_back(host_blueprint(few, {few, 128, 8192}));
  } else if (streams) {
    all.push_back(host_blueprint(few, {few, 8192, 32}));
  }
  for (const TileSize block : {TileSize{240, 256, 128}, {96, 256, 128}, {48, 64, 128}})
    all.push_back(host_blueprint(most, block));
  return all;
}

/// Threads take blocks as they become free, and on average the last is half a block behind.
double host_cycles(const Problem& problem, const Plan& plan, const DeviceProperties& device) {
  const Blueprint& blueprint = plan.blueprint;
  const bool turns = problem.rhs.order == MatrixOrder::RowMajor && blueprint.partition.m != 1;
  const auto for_part = [&](std::size_t m, std::size_t n) {
    const auto rows = static_cast<double>(round_up(m, blueprint.tile.m));
    const auto columns = static_cast<double>(round_up(n, tile_side));
    const double moves =
        rows * vector_move * static_cast<double>(divide_up(n, blueprint.block_n())) +
        columns * (turns ? lone_move : vector_move) *
            static_cast<double>(divide_up(m, blueprint.block_m()));
    const double for_each_k = rows * columns / device.rates.float_products + moves;
    const double writes = plan.splits == 1 ? 1 : 3;
    return for_each_k * static_cast<double>(divide_up(problem.k, plan.splits)) +
           writes * rows * columns * (plan.transposes ? lone_move : vector_move);
  };
  const double block = for_part(std::min<std::size_t>(problem.m, blueprint.block_m()),
                                std::min<std::size_t>(problem.n, blueprint.block_n()));
  const double all =
      for_part(problem.m, problem.n) * static_cast<double>(problem.batches * plan.splits);
  const double threads = device.multiprocessors;
  const double shared_out = std::max(block, all / threads + block / 2 * (1 - 1 / threads));
  return shared_out + (plan.splits == 1 ? 0 : cycles_of_a_launch);
}

std::string_view find_host_flaw(const Blueprint& blueprint, const Problem& /*problem*/) {
  if (blueprint.tile.m > 32 || blueprint.tile.n != 32 || blueprint.tile.k != 32) {
    return "a tile must be up to 32 by 32, and 32 deep";
  }
  const bool is_plain = blueprint.teams() == 1 && blueprint.stages == 1 &&
                        blueprint.cluster_cubes() == 1 && !blueprint.promotes;
  return is_plain ? "" : "the host family has 1 team and 1 stage, with no cluster or promotion";
}

/// A view's lines must not straddle two blocks.
Supply supply_host(const Operand& operand, const Problem& /*problem*/, const Blueprint& blueprint) {
  const Storage& storage = operand.storage;
  return {storage.is_view && operand.span(blueprint) % storage.line_width != 0, storage.order};
}

}  // namespace

constexpr FamilyTraits host_family{
    .name = "host",
    .team_units = 32,
    .run_width = 1,
    .is_for_caches = true,
    .is_on = [](const DeviceProperties& device, Scalar) { return device.is_host(); },
    .find_flaw = find_host_flaw,
    .supply = supply_host};

std::vector<Plan> host_plans(const Problem& problem, const DeviceProperties& device) {
  std::vector<Plan> plans;
  for (const bool transposes : {false, true}) {
    const Problem seen = oriented(problem, {.transposes = transposes});
    for (const Blueprint& blueprint : host_blueprints(seen, device)) {
      Plan plan = plans.emplace_back(blueprint, 1, transposes);
      // Where the blocks are few, splitting k evens the threads out.
      const std::size_t wanted = std::size_t{blocks_per_thread} * device.multiprocessors;
      plan.splits = std::min(wanted / std::max<std::size_t>(blocks_of(seen, blueprint), 1),
                             seen.k / std::max(blueprint.block_k(), least_split));
      if (plan.splits > 1) plans.push_back(plan);
    }
  }
  rank(plans, [&](const Plan& plan) { return host_cycles(oriented(problem, plan), plan, device); });
  return plans;
}

}  // namespace cube::matmul::detail
