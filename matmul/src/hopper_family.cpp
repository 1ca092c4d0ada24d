#include "family.hpp"

namespace cube::matmul::detail {
namespace {

constexpr std::uint32_t group_rows = 64;
constexpr std::uint32_t max_box_rows = 256;

std::string_view find_hopper_flaw(const Blueprint& blueprint, const Problem& problem) {
  const auto [m, n, k] = blueprint.tile;
  if (m != group_rows || n % 8 != 0 || k * problem.element_bytes != row_bytes) {
    return "a tile must be 64 by a multiple of 8, and 128 bytes deep";
  }
  if (blueprint.teams() > 3) return "a cube has at most 3 teams";
  if (blueprint.cluster_cubes() > 8) return "a cluster has at most 8 cubes";
  const auto is_shareable = [](std::uint32_t rows, std::uint32_t sharers) {
    return rows % (8 * sharers) == 0 && rows / sharers <= max_box_rows;
  };
  if (!is_shareable(blueprint.block_m(), blueprint.cluster_n) ||
      !is_shareable(blueprint.block_n(), blueprint.cluster_m)) {
    return "each cube must load a multiple of 8 rows of an operand, up to 256";
  }
  return "";
}

Supply supply_boxes(const Operand& operand, const Problem& problem, const Blueprint& blueprint) {
  const std::uint32_t share =
      operand.block_rows / (operand.is_lhs ? blueprint.cluster_n : blueprint.cluster_m);
  const bool takes_either_order = problem.element_bytes == 2 && share % group_rows == 0 &&
                                  (operand.is_lhs || blueprint.tile.n % group_rows == 0);
  if (!takes_either_order && !operand.lies_along_k()) return {true, MatrixOrder::RowMajor};
  // Rows that straddle the cache's 32-byte sectors are legal, but take twice as long to read.
  const bool is_read_often = operand.reads >= (blueprint.cluster_cubes() == 1 ? 8 : 48);
  return {operand.storage.alignment < (is_read_often ? 2 * line_bytes : line_bytes),
          operand.storage.order};
}

void add_hopper_blueprints(const Problem& problem, bool promotes, std::vector<Blueprint>& all) {
  const auto add = [&](std::uint32_t teams, std::uint32_t tiles, std::uint32_t n) {
    // Promoting takes the registers of one more tile.
    if (promotes && (tiles + 1) * n > 384) return;
    Blueprint blueprint{.family = Family::Hopper,
                        .tile = {64, n, row_bytes / problem.element_bytes},
                        .partition = {tiles, 1, n < 64 ? 2U : 1U},
                        .teams_m = teams,
                        .stages = 8,
                        .promotes = promotes};
    all.push_back(blueprint);
    if (n < 128 || teams == 3) return;
    // The cubes of a cluster share the operand of which a block has more rows.
    (blueprint.block_m() > n ? blueprint.cluster_n : blueprint.cluster_m) = 2;
    all.push_back(blueprint);
  };
  for (const std::uint32_t n : {256, 192, 128, 64, 32, 16, 8}) {
    add(2, 1, n);
    add(1, 1, n);
  }
  add(2, 2, 128);
  // With three teams, a unit has only 128 registers.
  if (promotes) return;
  add(3, 1, 192);
  add(3, 1, 128);
  // Sizes in between let the blocks fill their last turn on the multiprocessors.
  if (problem.element_bytes != 2 || problem.result_bytes != 2) return;
  for (const std::uint32_t n : {240, 224, 208, 176, 160, 144, 112, 96, 80, 48}) add(2, 1, n);
  for (const std::uint32_t n : {192, 176, 160, 144, 112}) add(2, 2, n);
  for (const std::uint32_t n : {176, 160, 144}) add(3, 1, n);
}

}  // namespace

constexpr FamilyTraits hopper_family{
    .name = "hopper",
    .team_units = 128,
    .run_width = 2,
    .has_tensor_cores = true,
    .loads_boxes = true,
    .is_on = [](const DeviceProperties& device, Scalar) { return device.has(Feature::Wgmma); },
    .loses_bits = [](const DeviceProperties&) { return true; },
    .find_flaw = find_hopper_flaw,
    .supply = supply_boxes,
    .add_blueprints = add_hopper_blueprints};

}  // namespace cube::matmul::detail
