// The two families whose units both load lines and multiply.
#include <bit>

#include "family.hpp"

namespace cube::matmul::detail {
namespace {

std::string_view find_block_flaw(const Blueprint& blueprint) {
  if (!std::has_single_bit(blueprint.block_m()) || !std::has_single_bit(blueprint.block_n()) ||
      !std::has_single_bit(blueprint.block_k())) {
    return "the sides of a block must be powers of two";
  }
  return blueprint.cluster_cubes() == 1 ? "" : "only the hopper family has clusters";
}

std::string_view find_ampere_flaw(const Blueprint& blueprint, const Problem& problem) {
  const bool fits = blueprint.tile == TileSize{16, 16, 32 / problem.element_bytes};
  return fits ? find_block_flaw(blueprint) : "a tile must be 16 by 16, and 32 bytes deep";
}

std::string_view find_registers_flaw(const Blueprint& blueprint, const Problem& /*problem*/) {
  const auto [m, n, k] = blueprint.tile;
  if (k != 4 || std::min(m, n) < (m * n == 512 ? 4 : 8) || (m * n != 512 && m * n != 2048)) {
    return "a tile must be 4 deep, and its sides must part into 32 squares of 4 or of 8";
  }
  if (blueprint.promotes) return "only the families on tensor cores promote their sums";
  return find_block_flaw(blueprint);
}

Supply supply_lines(const Operand& operand, const Problem& problem, const Blueprint& blueprint) {
  const Storage& storage = operand.storage;
  if (!storage.is_view && storage.line_width * problem.element_bytes == line_bytes)
    return {false, storage.order};
  const std::uint32_t turns =
      operand.block_rows * blueprint.block_k() / storage.line_width / blueprint.teams() / 32;
  return {storage.line_width > operand.span(blueprint) || turns > 32 ||
              (operand.reads > 2 && operand.reads * operand.numbers >= 4 * worth_copying),
          storage.order};
}

Supply supply_ampere(const Operand& operand, const Problem& problem, const Blueprint& blueprint) {
  if (problem.element_bytes != 2 && !operand.lies_along_k()) return {true, MatrixOrder::RowMajor};
  return supply_lines(operand, problem, blueprint);
}

/// Lines along k fill the registers in an order that slows the products, most of all for B.
Supply supply_registers(const Operand& operand, const Problem& problem,
                        const Blueprint& blueprint) {
  const std::size_t gain = operand.is_lhs ? problem.n : 3 * problem.m;
  if (operand.lies_along_k() && gain >= 1024 && operand.numbers >= (std::size_t{1} << 31) / gain)
    return {true, MatrixOrder::ColumnMajor};
  return supply_lines(operand, problem, blueprint);
}

bool has_mma(const DeviceProperties& device, Scalar element) {
  const bool is_fp8 = element == Scalar::E4M3 || element == Scalar::E5M2;
  return device.has(Feature::TensorCores) && (!is_fp8 || device.has(Feature::Fp8Mma));
}

void add_ampere_blueprints(const Problem& problem, bool promotes, std::vector<Blueprint>& all) {
  const auto add = [&](std::uint32_t teams_m, std::uint32_t teams_n, PartitionSize partition,
                       std::uint32_t resident_cubes) {
    all.push_back({Family::Ampere, TileSize{16, 16, 32 / problem.element_bytes}, partition, teams_m,
                   teams_n, 4, resident_cubes, 1, 1, promotes});
  };
  add(2, 2, {4, 4, 4}, 2);
  add(2, 2, {4, 4, 2}, 2);
  add(2, 4, {4, 4, 4}, 1);
  add(2, 2, {2, 4, 4}, 2);
  add(2, 2, {2, 2, 4}, 2);
  add(1, 4, {2, 1, 4}, 4);
  add(1, 4, {1, 1, 4}, 4);
}

/// A step stays within 1024 products for each unit, or its code would outgrow the cache.
void add_register_blueprints(const Problem& /*problem*/, bool /*promotes*/,
                             std::vector<Blueprint>& all) {
  const auto add = [&](TileSize tile, std::uint32_t teams_m, std::uint32_t teams_n,
                       PartitionSize partition, std::uint32_t resident_cubes) {
    all.push_back({Family::Registers, tile, partition, teams_m, teams_n, 3, resident_cubes});
  };
  add({32, 64, 4}, 2, 2, {2, 1, 2}, 2);
  add({32, 64, 4}, 2, 2, {1, 1, 4}, 3);
  add({16, 32, 4}, 2, 2, {2, 1, 4}, 4);
  add({16, 32, 4}, 1, 4, {1, 1, 4}, 4);
  // For a vector, or a few.
  add({4, 128, 4}, 1, 1, {1, 1, 4}, 6);
}

}  // namespace

constexpr FamilyTraits ampere_family{
    .name = "ampere",
    .team_units = 32,
    .run_width = 2,
    .has_tensor_cores = true,
    .is_on = has_mma,
    .loses_bits =
        [](const DeviceProperties& device) { return !device.has(Feature::PreciseFp8Mma); },
    .find_flaw = find_ampere_flaw,
    .supply = supply_ampere,
    .add_blueprints = add_ampere_blueprints};

constexpr FamilyTraits registers_family{
    .name = "registers",
    .team_units = 32,
    .run_width = 4,
    .is_on = [](const DeviceProperties&, Scalar) { return true; },
    .find_flaw = find_registers_flaw,
    .supply = supply_registers,
    .add_blueprints = add_register_blueprints};

}  // namespace cube::matmul::detail
