#include "planning.hpp"

#include <fmt/format.h>

#include <array>

#include "cube/client/error.hpp"
#include "cube/matmul/geometry.hpp"
#include "numbers.hpp"

namespace cube::matmul {
namespace detail {
namespace {

constexpr std::uint32_t max_factor = 256;
constexpr std::uint32_t max_sums_per_unit = 256;

/// Empty if there is none.
std::string_view find_flaw(const Plan& plan, const Problem& problem) {
  const Blueprint& b = plan.blueprint;
  for (const std::uint32_t factor :
       {b.tile.m, b.tile.n, b.tile.k, b.partition.m, b.partition.n, b.partition.k, b.teams_m,
        b.teams_n, b.resident_cubes, b.cluster_m, b.cluster_n}) {
    if (factor == 0 || factor > max_factor) return "each size must be from 1 to 256";
  }
  if (plan.splits == 0) return "it needs at least 1 split";
  const FamilyTraits& family = traits_of(b.family);
  if (b.relays && (!family.loads_boxes || plan.splits != 1))
    return "only the hopper family relays, and then with 1 split";
  if (family.is_for_caches) return family.find_flaw(b, problem);
  if (b.stages < 2 || b.stages > 32) return "it needs from 2 to 32 stages";
  if (family.has_tensor_cores == (problem.element == Scalar::F32)) {
    return "the registers family is for floats without allow_tf32, and the others for the rest";
  }
  if (std::size_t{b.partition.m * b.tile.m} * b.partition.n * b.tile.n >
      max_sums_per_unit * family.team_units) {
    return "a unit holds at most 256 sums";
  }
  return family.find_flaw(b, problem);
}

}  // namespace

const FamilyTraits& traits_of(Family family) {
  static constexpr std::array all{&hopper_family, &ampere_family, &registers_family, &host_family};
  return *all.at(static_cast<std::size_t>(family));
}

bool must_promote(Family family, const Problem& problem, const DeviceProperties& device) {
  return problem.element_bytes == 1 && !problem.fast_accumulation &&
         traits_of(family).loses_bits(device);
}

std::string name_of(const DeviceProperties& device) {
  return device.is_host() ? "the host" : fmt::format("sm_{}", device.architecture);
}

void require_valid(const Plan& plan, const Problem& problem, const DeviceProperties& device) {
  if (const std::string_view flaw = find_flaw(plan, problem); !flaw.empty()) {
    throw Error(fmt::format("matmul cannot follow the plan '{}': {}", plan.to_string(), flaw));
  }
  // A want of fp8 is left for the kernel to report.
  const FamilyTraits& family = traits_of(plan.blueprint.family);
  if (!family.loads_boxes || family.is_on(device, problem.element)) return;
  throw UnsupportedError(fmt::format("the plan '{}' needs sm_90, and the device is {}",
                                     plan.to_string(), name_of(device)));
}

Problem oriented(Problem problem, const Plan& plan) {
  if (!plan.transposes) return problem;
  std::swap(problem.m, problem.n);
  std::swap(problem.lhs, problem.rhs);
  problem.out.order = MatrixOrder::ColumnMajor;
  return problem;
}

std::size_t blocks_of(const Problem& problem, const Blueprint& blueprint) {
  return problem.batches * blueprint.cluster_cubes() *
         divide_up(problem.m, blueprint.block_m() * blueprint.cluster_m) *
         divide_up(problem.n, blueprint.block_n() * blueprint.cluster_n);
}

tiles::Shares shares_of(const Problem& problem, const Blueprint& b,
                        const DeviceProperties& device) {
  // In cycles: a parcel waits for memory once, and a step is held up by its products or its loads.
  const double sums = b.block_m() * b.block_n(), parcel = 1500 + sums / 8;
  const double step = b.partition.k * std::max(sums / 32, 3.0 * (b.block_m() + b.block_n()));
  return {static_cast<std::uint32_t>(blocks_of(problem, b) / b.cluster_cubes()),
          static_cast<std::uint32_t>(divide_up(problem.k, b.block_k())),
          divide_up(device.multiprocessors * b.resident_cubes, b.cluster_cubes()), parcel / step};
}

bool needs_widening(Scalar element, const DeviceProperties& device) {
  return !host_family.is_on(device, element) && !ampere_family.is_on(device, element) &&
         !hopper_family.is_on(device, element);
}

Supply supply_of(StageIdent ident, const Problem& problem, const Blueprint& blueprint) {
  const bool is_lhs = ident == StageIdent::Lhs;
  const std::size_t reads = is_lhs ? divide_up(problem.n, blueprint.block_n())
                                   : divide_up(problem.m, blueprint.block_m());
  const Operand operand{is_lhs, is_lhs ? problem.lhs : problem.rhs,
                        is_lhs ? blueprint.block_m() : blueprint.block_n(), reads,
                        problem.batches * (is_lhs ? problem.m : problem.n) * problem.k};
  return traits_of(blueprint.family).supply(operand, problem, blueprint);
}

std::uint32_t transposed_box_rows(const Blueprint& blueprint) {
  for (const std::uint32_t rows : {64, 48, 32, 16}) {
    if (blueprint.tile.n % rows == 0) return rows;
  }
  return 0;
}

Delivery delivery_of(const Problem& problem, const Blueprint& blueprint) {
  const Storage& out = problem.out;
  const bool transposes = out.order != MatrixOrder::RowMajor;
  const std::uint32_t tile_bytes = blueprint.tile.n * problem.result_bytes;
  const bool fills_boxes = transposes
                               ? problem.result_bytes == 2 && transposed_box_rows(blueprint) != 0
                               : tile_bytes >= row_bytes && tile_bytes % 32 == 0;
  if (!traits_of(blueprint.family).loads_boxes || out.is_view || !fills_boxes)
    return Delivery::Lines;
  // A tensor map overwrites the rest of the 16 bytes in which a row ends.
  if (out.line_width * problem.result_bytes == line_bytes) return Delivery::Boxes;
  const bool is_large = problem.batches * problem.m * problem.n >= 16 * worth_copying;
  return is_large && out.line_width == 1 && out.alignment != 0 &&
                 (transposes ? problem.m : problem.n) >= row_bytes
             ? Delivery::BoxesThenCopy
             : Delivery::Lines;
}

}  // namespace detail

std::string Plan::to_string() const {
  const Blueprint& b = blueprint;
  std::string text =
      fmt::format("{} {}x{}x{} of {}x{}x{} by {}x{} teams, {} stages",
                  detail::traits_of(b.family).name, b.block_m(), b.block_n(), b.block_k(), b.tile.m,
                  b.tile.n, b.tile.k, b.teams_m, b.teams_n, b.stages);
  if (b.resident_cubes != 1) text += fmt::format(", {} resident", b.resident_cubes);
  if (b.cluster_cubes() != 1) text += fmt::format(", {}x{} cluster", b.cluster_m, b.cluster_n);
  if (b.promotes) text += ", promoting";
  if (b.scheme == PartitionSchedulerScheme::Offset) text += ", offset";
  if (b.relays) text += ", relaying";
  if (splits != 1) text += fmt::format(", {} splits", splits);
  if (transposes) text += ", transposed";
  return text;
}

}  // namespace cube::matmul
