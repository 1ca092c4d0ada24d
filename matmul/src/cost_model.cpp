#include "cost_model.hpp"

#include <algorithm>
#include <cmath>

#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

// In cycles.
constexpr double latency = 1200;
constexpr double launch = 3900;
constexpr double cluster_launch = 3300;
constexpr double barrier_wait = 200;
constexpr double lone_team_wait = 70;
constexpr double start_of_writing = 190;
constexpr double box_row = 1.5;
constexpr double missing_box_row = 5.7;
// In bytes for each cycle.
constexpr double box_cache_rate = 81;
constexpr double line_cache_rate = 62;
// In lines, or sums, for each cycle.
constexpr double line_issue_rate = 6;
constexpr double box_write_rate = 12;
constexpr double line_write_rate = 4;
constexpr double number_write_rate = 2;
// Shares of the full cost.
constexpr double multicast_share = 0.65;
constexpr double uncached_share_of_splits = 0.64;
constexpr double loading_share_of_products = 0.25;

/// Two things that run at once still get in one another's way, and most when they are equal.
double overlapped(double a, double b) { return std::sqrt(std::hypot(a * a, b * b)); }

/// How much longer the cache takes over rows that do not start where its own do.
double straddling(const Storage& storage) {
  if (storage.alignment == row_bytes || storage.is_view) return 1;
  return storage.alignment <= line_bytes ? 2.7 : 1.7;
}

}  // namespace

CostModel::CostModel(const Problem& problem, const Plan& plan, const DeviceProperties& device)
    : problem_(oriented(problem, plan)),
      blueprint_(plan.blueprint),
      lhs_(reading(problem_.lhs, true)),
      rhs_(reading(problem_.rhs, false)),
      splits_(plan.splits),
      multiprocessors_(device.multiprocessors),
      rates_(device.rates) {}

std::size_t CostModel::blocks() const {
  const auto along = [](std::size_t extent, std::size_t block, std::size_t cluster) {
    return round_up(divide_up(extent, block), cluster);
  };
  return problem_.batches * along(problem_.m, blueprint_.block_m(), blueprint_.cluster_m) *
         along(problem_.n, blueprint_.block_n(), blueprint_.cluster_n);
}

std::size_t CostModel::steps() const { return divide_up(problem_.k, blueprint_.block_k()); }

double CostModel::cycles() const {
  const std::size_t work = std::max<std::size_t>(blocks() * splits_, 1);
  const std::size_t turns = divide_up(work, multiprocessors_);
  const double together = std::min<std::size_t>(turns, blueprint_.resident_cubes);
  const double busy_share = static_cast<double>(work) / (turns * multiprocessors_);
  const double multiplied = multiplying(together);
  // Outside the hopper family, the units that multiply spend some of their time on the loads.
  const bool is_hopper = traits_of(blueprint_.family).loads_boxes;
  const double loading = is_hopper ? loading_boxes(busy_share) : loading_lines();
  const double working =
      overlapped(multiplied + (is_hopper ? 0 : loading * loading_share_of_products), loading);
  const double step = std::max(working, waiting() / together);
  // Some multiprocessor takes a block at the edge, and the launch lasts as long as the slowest.
  const double at_edge = std::max(overlapped(multiplied, loading_edge()) - step, 0.0);
  const double own = divide_up(steps(), splits_) * (turns * step + at_edge) + turns * writing();
  const double bytes =
      operand_bytes(problem_.m) + operand_bytes(problem_.n) + results() * problem_.result_bytes;
  return overlapped(own, bytes / (rates_.memory_bytes * multiprocessors_)) + other_kernels();
}

CostModel::Reading CostModel::reading(const Storage& storage, bool is_lhs) const {
  const Supply supply = supply_of(is_lhs ? StageIdent::Lhs : StageIdent::Rhs, problem_, blueprint_);
  const Storage copy{supply.order, row_bytes, line_bytes / problem_.element_bytes};
  const std::size_t block = is_lhs ? blueprint_.block_m() : blueprint_.block_n();
  const std::size_t extent = is_lhs ? problem_.m : problem_.n;
  const double rows = std::min(block, extent);
  return {supply.is_copied ? copy : storage, rows,
          static_cast<double>(round_up(extent, block) - extent), extent <= block,
          (is_lhs ? blueprint_.cluster_n : blueprint_.cluster_m) != 1};
}

/// Small partitions read shared memory more often for each product, and cubes that run `together`
/// fill one another's waits at barriers.
double CostModel::multiplying(double together) const {
  const double products = sums() * blueprint_.block_k();
  const double on_tensor_cores =
      products * problem_.element_bytes / (2 * rates_.tensor_core_products);
  const double reads = 16.0 / (blueprint_.partition.m * blueprint_.tile.m) +
                       16.0 / (blueprint_.partition.n * blueprint_.tile.n);
  const auto by_k = [&](const Reading& operand) {
    return operand.storage.order == MatrixOrder::RowMajor ? 1 + 1.5 / blueprint_.block_k() : 1;
  };
  const FamilyTraits& family = traits_of(blueprint_.family);
  if (family.loads_boxes) {
    return on_tensor_cores *
               std::max(0.92 + 2.6 / blueprint_.tile.n, 0.5 + 60.0 / blueprint_.tile.n) +
           (blueprint_.teams() == 1 ? lone_team_wait : 0);
  }
  const double plainly =
      products / rates_.float_products * (1.1 + reads / 6) * by_k(lhs_) * by_k(rhs_);
  return (family.has_tensor_cores ? on_tensor_cores * (1.2 + reads) : plainly) +
         barrier_wait / (together * together);
}

/// The limit is either the multiprocessor's copy engine, which is slow to fill in missing rows, or
/// the cache, which all the busy multiprocessors share.
double CostModel::loading_boxes(double busy_share) const {
  double engine = 0;
  double cache = 0;
  for (const Reading& operand : {lhs_, rhs_}) {
    engine += box_row * operand.rows +
              (operand.is_one_block ? missing_box_row * operand.missing_rows : 0);
    cache += operand.rows * row_bytes / box_cache_rate * straddling(operand.storage) *
             (operand.is_shared ? multicast_share : 1);
  }
  return blueprint_.partition.k * std::max(engine, cache * busy_share);
}

/// The same for a block that reaches past an operand's end. Only tall boxes were seen to suffer.
double CostModel::loading_edge() const {
  if (!traits_of(blueprint_.family).loads_boxes) return 0;
  double most_missing = 0;
  for (const Reading& operand : {lhs_, rhs_}) {
    const bool counts = operand.storage.order == MatrixOrder::RowMajor && operand.rows > 128 &&
                        !operand.is_one_block;
    if (counts) most_missing = std::max(most_missing, operand.missing_rows);
  }
  if (most_missing == 0) return 0;
  return blueprint_.partition.k *
         (box_row * (lhs_.rows + rhs_.rows) + missing_box_row * most_missing);
}

double CostModel::loading_lines() const {
  double total = 0;
  for (const Reading& operand : {lhs_, rhs_}) {
    const double numbers = operand.rows * blueprint_.block_k();
    total +=
        std::max(numbers * problem_.element_bytes / line_cache_rate * straddling(operand.storage),
                 numbers / operand.storage.line_width / line_issue_rate);
  }
  return total;
}

/// The least that a step can take. Lines that pass through registers are only one step ahead.
double CostModel::waiting() const {
  const auto is_held = [&](const Reading& operand) {
    return !traits_of(blueprint_.family).loads_boxes &&
           (operand.storage.is_view || operand.storage.line_width * problem_.element_bytes < 4);
  };
  return is_held(lhs_) || is_held(rhs_) ? 2 * latency : latency / (blueprint_.stages - 1);
}

double CostModel::writing() const {
  const bool transposes = problem_.out.order != MatrixOrder::RowMajor;
  if (delivery_of(problem_, blueprint_) != Delivery::Lines) {
    if (!transposes) return start_of_writing + sums() / box_write_rate;
    if (splits_ == 1)
      return start_of_writing + sums() / (line_write_rate + transposed_box_rows(blueprint_) / 8.0);
  }
  const bool in_numbers = transposes || (splits_ == 1 && problem_.out.line_width == 1);
  return start_of_writing + sums() / (in_numbers ? number_write_rate : line_write_rate);
}

double CostModel::other_kernels() const {
  const auto moving = [&](double bytes) {
    return launch + 2 * bytes / (rates_.memory_bytes * multiprocessors_);
  };
  double total = blueprint_.cluster_cubes() == 1 ? 0 : cluster_launch;
  if (supply_of(StageIdent::Lhs, problem_, blueprint_).is_copied) {
    total += moving(operand_bytes(problem_.m));
  }
  if (supply_of(StageIdent::Rhs, problem_, blueprint_).is_copied) {
    total += moving(operand_bytes(problem_.n));
  }
  if (splits_ != 1) {
    total += moving(results() * splits_ * sizeof(float) * uncached_share_of_splits);
  } else if (delivery_of(problem_, blueprint_) == Delivery::BoxesThenCopy) {
    total += moving(results() * problem_.result_bytes);
  }
  return total;
}

double CostModel::results() const {
  return static_cast<double>(problem_.batches) * problem_.m * problem_.n;
}

double CostModel::operand_bytes(std::size_t rows) const {
  return static_cast<double>(problem_.batches) * rows * problem_.k * problem_.element_bytes;
}

}  // namespace cube::matmul::detail
