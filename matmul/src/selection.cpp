// Lists the plans for a problem, and ranks them by a model of the time that each takes.
#include <algorithm>

#include "cube/matmul/geometry.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul {
namespace detail {
namespace {

constexpr std::uint32_t least_stages = 3;

/// How many stages fit in one cube's part of a multiprocessor's shared memory.
std::size_t stages_that_fit(const Blueprint& blueprint, const Problem& problem,
                            const DeviceProperties& device) {
  constexpr std::size_t drivers_share = 1024;
  const std::size_t own =
      (device.max_shared_bytes + drivers_share) / blueprint.resident_cubes - drivers_share;
  // For the barriers, and the slabs through which the sums leave.
  const std::size_t reserved =
      blueprint.family == Family::Hopper ? 2048 + blueprint.teams() * 16384 : 0;
  const std::size_t stage =
      (blueprint.block_m() + blueprint.block_n()) * blueprint.block_k() * problem.element_bytes;
  return (own - reserved) / stage;
}

/// Gives up resident cubes until a useful number of stages fits, and then the stages that do not.
void shrink_to_fit(Blueprint& blueprint, const Problem& problem, const DeviceProperties& device) {
  while (blueprint.resident_cubes > 1 &&
         stages_that_fit(blueprint, problem, device) < least_stages) {
    --blueprint.resident_cubes;
  }
  blueprint.stages =
      std::min<std::size_t>(blueprint.stages, stages_that_fit(blueprint, problem, device));
}

void add_hopper_blueprints(const Problem& problem, std::vector<Blueprint>& all) {
  const bool promotes = problem.element_bytes == 1 && !problem.fast_accumulation;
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
    if (n < 128) return;
    blueprint.cluster_m = 2;
    all.push_back(blueprint);
  };
  for (const std::uint32_t n : {256, 192, 128, 64, 32, 16, 8}) {
    add(2, 1, n);
    add(1, 1, n);
  }
  add(2, 2, 128);
}

void add_ampere_blueprints(const Problem& problem, std::vector<Blueprint>& all) {
  const auto add = [&](std::uint32_t teams_m, std::uint32_t teams_n, PartitionSize partition,
                       std::uint32_t resident_cubes) {
    all.push_back({Family::Ampere, TileSize{16, 16, 32 / problem.element_bytes}, partition, teams_m,
                   teams_n, 4, resident_cubes});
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
void add_register_blueprints(std::vector<Blueprint>& all) {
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

std::vector<Blueprint> blueprints_for(const Problem& problem, const DeviceProperties& device) {
  std::vector<Blueprint> all;
  if (problem.element == Scalar::F32) {
    add_register_blueprints(all);
  } else {
    if (has_family(device, Family::Hopper)) add_hopper_blueprints(problem, all);
    add_ampere_blueprints(problem, all);
  }
  for (Blueprint& blueprint : all) shrink_to_fit(blueprint, problem, device);
  std::erase_if(all, [](const Blueprint& blueprint) { return blueprint.stages < least_stages; });
  return all;
}

/// The time of a plan in cycles, with rates for each multiprocessor that were measured on an H100.
class CostModel {
 public:
  CostModel(const Problem& problem, const Plan& plan, const DeviceProperties& device)
      : problem_(oriented(problem, plan)),
        blueprint_(plan.blueprint),
        lhs_(supplied(StageIdent::Lhs, problem_.lhs)),
        rhs_(supplied(StageIdent::Rhs, problem_.rhs)),
        splits_(plan.splits),
        multiprocessors_(device.multiprocessors) {}

  [[nodiscard]] std::size_t blocks() const {
    const auto along = [](std::size_t extent, std::size_t block, std::size_t cluster) {
      return round_up(divide_up(extent, block), cluster);
    };
    return problem_.batches * along(problem_.m, blueprint_.block_m(), blueprint_.cluster_m) *
           along(problem_.n, blueprint_.block_n(), blueprint_.cluster_n);
  }

  [[nodiscard]] std::size_t steps() const { return divide_up(problem_.k, blueprint_.block_k()); }

  [[nodiscard]] double cycles() const {
    const std::size_t turns = divide_up(blocks() * splits_, multiprocessors_);
    const double together = std::min<std::size_t>(turns, blueprint_.resident_cubes);
    const double step =
        std::max(overlapped(multiplying(together), loading()), waiting() / together);
    const double own = turns * (divide_up(steps(), splits_) * step + writing());
    const double bytes =
        operand_bytes(problem_.m) + operand_bytes(problem_.n) + results() * problem_.result_bytes;
    return overlapped(own, bytes / (memory_rate * multiprocessors_)) + other_kernels();
  }

 private:
  static constexpr double latency = 1200;
  static constexpr double launch = 6000;
  // In bytes for each cycle.
  static constexpr double memory_rate = 12.5;
  static constexpr double cache_rate = 62;

  /// Two things that run at once still get in one another's way a little.
  static double overlapped(double a, double b) { return std::max(a, b) + std::min(a, b) / 8; }

  [[nodiscard]] double sums() const { return blueprint_.block_m() * blueprint_.block_n(); }
  [[nodiscard]] double results() const {
    return static_cast<double>(problem_.batches) * problem_.m * problem_.n;
  }
  [[nodiscard]] double operand_bytes(std::size_t rows) const {
    return static_cast<double>(problem_.batches) * rows * problem_.k * problem_.element_bytes;
  }

  /// Of one step. Small partitions read shared memory more often for each product, and cubes that
  /// run `together` fill one another's waits at barriers.
  [[nodiscard]] double multiplying(double together) const {
    const double products = sums() * blueprint_.block_k();
    const double on_tensor_cores = products * problem_.element_bytes / 4096;
    const double reads = 16.0 / (blueprint_.partition.m * blueprint_.tile.m) +
                         16.0 / (blueprint_.partition.n * blueprint_.tile.n);
    const auto by_k = [&](const Storage& storage) {
      return storage.order == MatrixOrder::RowMajor ? 1 + 1.5 / blueprint_.block_k() : 1;
    };
    switch (blueprint_.family) {
      case Family::Hopper:
        return on_tensor_cores *
                   std::max(0.97 + 8.0 / blueprint_.tile.n, 0.5 + 40.0 / blueprint_.tile.n) +
               (blueprint_.teams() == 1 ? 30 : 0);
      case Family::Ampere: return on_tensor_cores * (1.2 + reads) + 200 / (together * together);
      case Family::Registers:
        return products / 128 * (1.1 + reads / 6) * by_k(lhs_) * by_k(rhs_) +
               200 / (together * together);
    }
    return 0;
  }

  /// Of one step.
  [[nodiscard]] double loading() const {
    const std::size_t rows = std::min<std::size_t>(blueprint_.block_m(), problem_.m);
    const std::size_t columns = std::min<std::size_t>(blueprint_.block_n(), problem_.n);
    return loading(lhs_, rows, blueprint_.cluster_n) + loading(rhs_, columns, blueprint_.cluster_m);
  }

  [[nodiscard]] double loading(const Storage& storage, std::size_t rows, double sharers) const {
    const double numbers = rows * blueprint_.block_k();
    const double cached = numbers * problem_.element_bytes / cache_rate;
    if (blueprint_.family != Family::Hopper)
      return std::max(cached, numbers / storage.line_width / 6);
    return storage.alignment == line_bytes ? 2.3 * cached / sharers
                                           : cached * (7 + 1 / sharers) / 8;
  }

  /// The least that one step can take. Lines that pass through registers are only one step ahead.
  [[nodiscard]] double waiting() const {
    const auto is_held = [&](const Storage& storage) {
      return blueprint_.family != Family::Hopper &&
             (storage.is_view || storage.line_width * problem_.element_bytes < 4);
    };
    return is_held(lhs_) || is_held(rhs_) ? 2 * latency : latency / (blueprint_.stages - 1);
  }

  /// How the kernel finds an operand.
  [[nodiscard]] Storage supplied(StageIdent ident, const Storage& storage) const {
    const Supply supply = supply_of(ident, problem_, blueprint_);
    return supply.is_copied ? Storage{supply.order, row_bytes, line_bytes / problem_.element_bytes}
                            : storage;
  }

  /// Of one block.
  [[nodiscard]] double writing() const {
    const bool in_lines = delivery_of(problem_, blueprint_) == Delivery::Lines;
    const bool in_numbers = problem_.out.order != MatrixOrder::RowMajor ||
                            (splits_ == 1 && problem_.out.line_width == 1);
    const double per_sum = !in_lines ? 1.0 / 16 : in_numbers ? 1.0 / 2 : 1.0 / 4;
    return (blueprint_.cluster_cubes() == 1 ? 400 : 1000) + sums() * per_sum;
  }

  [[nodiscard]] double other_kernels() const {
    const auto moving = [&](double bytes) {
      return launch + 2 * bytes / (memory_rate * multiprocessors_);
    };
    double total = blueprint_.cluster_cubes() == 1 ? 0 : launch / 3;
    if (supply_of(StageIdent::Lhs, problem_, blueprint_).is_copied) {
      total += moving(operand_bytes(problem_.m));
    }
    if (supply_of(StageIdent::Rhs, problem_, blueprint_).is_copied) {
      total += moving(operand_bytes(problem_.n));
    }
    if (splits_ != 1) {
      total += moving(results() * splits_ * sizeof(float) * 0.75);
    } else if (delivery_of(problem_, blueprint_) == Delivery::BoxesThenCopy) {
      total += moving(results() * problem_.result_bytes);
    }
    return total;
  }

  Problem problem_;
  Blueprint blueprint_;
  Storage lhs_, rhs_;
  std::size_t splits_;
  std::size_t multiprocessors_;
};

struct Ranked {
  double cycles;
  Plan plan;
};

/// Adds the plan, and its forms that split k to fill half or all of the device.
void add_with_splits(Plan plan, const Problem& problem, const DeviceProperties& device,
                     std::vector<Ranked>& all) {
  const CostModel whole(problem, plan, device);
  all.push_back({whole.cycles(), plan});
  const std::size_t cubes = std::size_t{device.multiprocessors} * plan.blueprint.resident_cubes;
  for (const std::size_t wanted : {cubes / 2, cubes}) {
    const std::size_t splits =
        std::min(wanted / std::max<std::size_t>(whole.blocks(), 1), whole.steps() / 2);
    if (splits <= plan.splits) continue;
    plan.splits = splits;
    all.push_back({CostModel(problem, plan, device).cycles(), plan});
  }
}

}  // namespace
}  // namespace detail

std::vector<Plan> plans_for(const Problem& problem, const DeviceProperties& device) {
  using detail::Ranked;
  Problem multiplied = problem;
  if (detail::needs_widening(problem.element, device)) {
    multiplied.element = Scalar::F16;
    multiplied.element_bytes = 2;
  }
  std::vector<Ranked> all;
  for (const Blueprint& blueprint : detail::blueprints_for(multiplied, device)) {
    detail::add_with_splits({blueprint, 1, false}, multiplied, device, all);
    // Transposing is for putting the problem's short side along the block's.
    const bool suits = blueprint.block_n() < blueprint.block_m()
                           ? problem.m <= blueprint.block_n()
                           : problem.n <= blueprint.block_m() && problem.n < problem.m;
    if (suits) detail::add_with_splits({blueprint, 1, true}, multiplied, device, all);
  }
  std::ranges::sort(all, {}, &Ranked::cycles);
  std::vector<Plan> plans(all.size());
  std::ranges::transform(all, plans.begin(), &Ranked::plan);
  return plans;
}

}  // namespace cube::matmul
