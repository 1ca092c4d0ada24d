#include "planning.hpp"

#include <fmt/format.h>

#include <bit>

#include "cube/error.hpp"
#include "cube/matmul/geometry.hpp"
#include "numbers.hpp"

namespace cube::matmul {
namespace detail {
namespace {

constexpr std::uint32_t group_rows = 64;
constexpr std::uint32_t max_box_rows = 256;
constexpr std::uint32_t max_factor = 256;
constexpr std::uint32_t max_sums_per_unit = 256;
/// For fewer numbers than this, a launch costs more than awkward accesses do.
constexpr std::size_t worth_copying = std::size_t{1} << 17;

bool is_fp8(Scalar element) { return element == Scalar::E4M3 || element == Scalar::E5M2; }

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

std::string_view find_pipelined_flaw(const Blueprint& blueprint, const Problem& problem) {
  const auto [m, n, k] = blueprint.tile;
  if (blueprint.family == Family::Ampere) {
    if (m != 16 || n != 16 || k * problem.element_bytes != 32) {
      return "a tile must be 16 by 16, and 32 bytes deep";
    }
  } else if (k != 4 || std::min(m, n) < (m * n == 512 ? 4 : 8) || (m * n != 512 && m * n != 2048)) {
    return "a tile must be 4 deep, and its sides must part into 32 squares of 4 or of 8";
  }
  if (!std::has_single_bit(blueprint.block_m()) || !std::has_single_bit(blueprint.block_n()) ||
      !std::has_single_bit(blueprint.block_k())) {
    return "the sides of a block must be powers of two";
  }
  if (blueprint.cluster_cubes() != 1) return "only the hopper family has clusters";
  if (blueprint.promotes && blueprint.family == Family::Registers) {
    return "only the families on tensor cores promote their sums";
  }
  return "";
}

std::string_view find_host_flaw(const Blueprint& blueprint) {
  if (blueprint.tile.m > 32 || blueprint.tile.n != 32 || blueprint.tile.k != 32) {
    return "a tile must be up to 32 by 32, and 32 deep";
  }
  const bool is_plain = blueprint.teams() == 1 && blueprint.stages == 1 &&
                        blueprint.cluster_cubes() == 1 && !blueprint.promotes;
  return is_plain ? "" : "the host family has 1 team and 1 stage, with no cluster or promotion";
}

/// Empty if there is none.
std::string_view find_flaw(const Plan& plan, const Problem& problem) {
  const Blueprint& b = plan.blueprint;
  for (const std::uint32_t factor :
       {b.tile.m, b.tile.n, b.tile.k, b.partition.m, b.partition.n, b.partition.k, b.teams_m,
        b.teams_n, b.resident_cubes, b.cluster_m, b.cluster_n}) {
    if (factor == 0 || factor > max_factor) return "each size must be from 1 to 256";
  }
  if (plan.splits == 0) return "it needs at least 1 split";
  if (b.family == Family::Host) return find_host_flaw(b);
  if (b.stages < 2 || b.stages > 32) return "it needs from 2 to 32 stages";
  if ((b.family == Family::Registers) != (problem.element == Scalar::F32)) {
    return "the registers family is for floats without allow_tf32, and the others for the rest";
  }
  const std::size_t team_units = b.family == Family::Hopper ? 128 : 32;
  if (std::size_t{b.partition.m * b.tile.m} * b.partition.n * b.tile.n >
      max_sums_per_unit * team_units) {
    return "a unit holds at most 256 sums";
  }
  return b.family == Family::Hopper ? find_hopper_flaw(b, problem)
                                    : find_pipelined_flaw(b, problem);
}

}  // namespace

bool has_family(const DeviceProperties& device, Family family, Scalar element) {
  if (family == Family::Hopper) return device.has(Feature::Wgmma);
  if (family == Family::Host) return device.is_host();
  if (family == Family::Ampere && !device.has(Feature::TensorCores)) return false;
  return !is_fp8(element) || device.has(Feature::Fp8Mma);
}

bool must_promote(Family family, const Problem& problem, const DeviceProperties& device) {
  return is_fp8(problem.element) && !problem.fast_accumulation &&
         (family == Family::Hopper || !device.has(Feature::PreciseFp8Mma));
}

std::string_view name_of(Family family) {
  if (family == Family::Hopper) return "hopper";
  if (family == Family::Host) return "host";
  return family == Family::Ampere ? "ampere" : "registers";
}

std::string name_of(const DeviceProperties& device) {
  return device.is_host() ? "the host" : fmt::format("sm_{}", device.architecture);
}

void require_valid(const Plan& plan, const Problem& problem, const DeviceProperties& device) {
  if (const std::string_view flaw = find_flaw(plan, problem); !flaw.empty()) {
    throw Error(fmt::format("matmul cannot follow the plan '{}': {}", plan.to_string(), flaw));
  }
  // A want of fp8 is left for the kernel to report.
  if (plan.blueprint.family != Family::Hopper || device.has(Feature::Wgmma)) return;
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

bool needs_widening(Scalar element, const DeviceProperties& device) {
  return !device.is_host() && !has_family(device, Family::Ampere, element) &&
         !has_family(device, Family::Hopper, element);
}

Supply supply_of(StageIdent ident, const Problem& problem, const Blueprint& blueprint) {
  const bool is_lhs = ident == StageIdent::Lhs;
  const Storage& storage = is_lhs ? problem.lhs : problem.rhs;
  const std::uint32_t rows = is_lhs ? blueprint.block_m() : blueprint.block_n();
  if (blueprint.family == Family::Host) {
    const std::uint32_t span = storage.order == MatrixOrder::RowMajor ? blueprint.block_k() : rows;
    // A view's lines must not straddle two blocks.
    return {storage.is_view && span % storage.line_width != 0, storage.order};
  }
  const std::size_t reads = is_lhs ? divide_up(problem.n, blueprint.block_n())
                                   : divide_up(problem.m, blueprint.block_m());

  bool takes_either_order = blueprint.family == Family::Registers || problem.element_bytes == 2;
  if (blueprint.family == Family::Hopper) {
    const std::uint32_t share = rows / (is_lhs ? blueprint.cluster_n : blueprint.cluster_m);
    takes_either_order &= share % group_rows == 0 && (is_lhs || blueprint.tile.n % group_rows == 0);
  }
  if (!takes_either_order && storage.order != MatrixOrder::RowMajor) {
    return {true, MatrixOrder::RowMajor};
  }

  const std::size_t numbers = problem.batches * (is_lhs ? problem.m : problem.n) * problem.k;
  if (blueprint.family == Family::Registers && storage.order == MatrixOrder::RowMajor) {
    // Lines along k fill the registers in an order that slows the products, most of all for B.
    const std::size_t gain = is_lhs ? problem.n : 3 * problem.m;
    if (gain >= 1024 && numbers >= (std::size_t{1} << 31) / gain)
      return {true, MatrixOrder::ColumnMajor};
  }
  if (blueprint.family == Family::Hopper) {
    // Rows that straddle the cache's 32-byte sectors are legal, but take twice as long to read.
    const bool is_read_often = reads >= (blueprint.cluster_cubes() == 1 ? 8 : 48);
    return {storage.alignment < (is_read_often ? 2 * line_bytes : line_bytes), storage.order};
  }
  if (!storage.is_view && storage.line_width * problem.element_bytes == line_bytes) {
    return {false, storage.order};
  }
  const std::uint32_t span = storage.order == MatrixOrder::RowMajor ? blueprint.block_k() : rows;
  const std::uint32_t turns =
      rows * blueprint.block_k() / storage.line_width / blueprint.teams() / 32;
  return {storage.line_width > span || turns > 32 ||
              (reads > 2 && reads * numbers >= 4 * worth_copying),
          storage.order};
}

std::uint32_t transposed_box_rows(const Blueprint& blueprint) {
  for (const std::uint32_t rows : {64, 48, 32}) {
    if (blueprint.tile.n % rows == 0) return rows;
  }
  return 0;
}

Delivery delivery_of(const Problem& problem, const Blueprint& blueprint) {
  const Storage& out = problem.out;
  const bool transposes = out.order != MatrixOrder::RowMajor;
  const bool fills_boxes = transposes
                               ? problem.result_bytes == 2 && transposed_box_rows(blueprint) != 0
                               : blueprint.tile.n * problem.result_bytes % row_bytes == 0;
  if (blueprint.family != Family::Hopper || out.is_view || !fills_boxes) return Delivery::Lines;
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
  std::string text = fmt::format("{} {}x{}x{} of {}x{}x{} by {}x{} teams, {} stages",
                                 detail::name_of(b.family), b.block_m(), b.block_n(), b.block_k(),
                                 b.tile.m, b.tile.n, b.tile.k, b.teams_m, b.teams_n, b.stages);
  if (b.resident_cubes != 1) text += fmt::format(", {} resident", b.resident_cubes);
  if (b.cluster_cubes() != 1) text += fmt::format(", {}x{} cluster", b.cluster_m, b.cluster_n);
  if (b.promotes) text += ", promoting";
  if (b.scheme == PartitionSchedulerScheme::Offset) text += ", offset";
  if (splits != 1) text += fmt::format(", {} splits", splits);
  if (transposes) text += ", transposed";
  return text;
}

}  // namespace cube::matmul
