#include "cost_model.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

// The sweep says too little about these. The waits are in cycles, and the rates are for each cycle:
// of bytes, of lines and of sums.
constexpr double barrier_wait = 200, line_latency = 1200;
constexpr double line_cache_rate = 62, line_issue_rate = 6;
constexpr double line_write_rate = 4, number_write_rate = 2;
constexpr double multicast_share = 0.65, loading_share_of_products = 0.25;

/// How much longer the cache takes over rows that do not start where its own do.
double straddling(const Storage& storage) {
  if (storage.alignment == row_bytes || storage.is_view) return 1;
  return storage.alignment <= line_bytes ? 2.7 : 1.7;
}

/// What one step reads of an operand.
struct Reading {
  Storage storage;
  std::size_t blocks;
  /// A block's rows, and how many the last block lacks.
  std::uint32_t block_rows, missing;
  /// How many the first block has.
  double rows;
  bool is_shared;
};

class CostModel {
 public:
  CostModel(const Problem& problem, const Plan& plan, const DeviceProperties& device,
            const Costs& costs)
      : problem_(oriented(problem, plan)),
        blueprint_(plan.blueprint),
        lhs_(reading(problem_.lhs, true)),
        rhs_(reading(problem_.rhs, false)),
        splits_(plan.splits),
        multiprocessors_(device.multiprocessors),
        rates_(device.rates),
        shares_(blueprint_.relays ? shares_of(problem_, blueprint_, device) : tiles::Shares()),
        costs_(costs) {}

  [[nodiscard]] double cycles() const {
    const std::size_t work = std::max<std::size_t>(blocks_of(problem_, blueprint_) * splits_, 1);
    const std::size_t turns = divide_up(work, multiprocessors_);
    const double together = std::min<std::size_t>(turns, blueprint_.resident_cubes);
    const double steps = divide_up(divide_up(problem_.k, blueprint_.block_k()), splits_);
    const double own_steps = steps * turns - shares_.helps * shares_.helper_steps;
    const double busy_share = steps * work / (std::max(own_steps, 1.0) * multiprocessors_);
    const double usual = step(together, busy_share, false);
    // Some multiprocessor takes blocks at the edge, and the launch lasts as long as the slowest.
    const std::size_t down = std::max<std::size_t>(lhs_.blocks, 1);
    const double at_edge =
        own_steps / turns * (multiprocessors_ % down == 0 ? turns : divide_up(turns, down));
    const double own = own_steps * usual + at_edge * (step(together, busy_share, true) - usual) +
                       (turns - 1) * writing() / together;
    const double bytes =
        operand_bytes(problem_.m) + operand_bytes(problem_.n) + results() * problem_.result_bytes;
    const double collecting = shares_.helps * (costs_.parcel_wait + sums() / costs_.parcel_rate);
    return overlapped({own, moving(bytes)}) + writing() + collecting + launches();
  }

 private:
  [[nodiscard]] double step(double together, double busy_share, bool at_edge) const {
    // Outside the hopper family, the units that multiply spend some of their time on the loads.
    const bool is_hopper = traits_of(blueprint_.family).loads_boxes;
    const double loading = is_hopper ? loading_boxes(busy_share, at_edge) : loading_lines();
    const double working =
        multiplying(together) + (is_hopper ? 0 : loading * loading_share_of_products);
    return overlapped({working, loading, waiting() / together});
  }

  /// Things that run at once still get in one another's way, and most when they are equal.
  [[nodiscard]] double overlapped(std::initializer_list<double> times) const {
    double sum = 0;
    for (const double time : times) sum += std::pow(time, costs_.sharpness);
    return std::pow(sum, 1 / costs_.sharpness);
  }

  [[nodiscard]] Reading reading(const Storage& storage, bool is_lhs) const {
    const Supply supply =
        supply_of(is_lhs ? StageIdent::Lhs : StageIdent::Rhs, problem_, blueprint_);
    const Storage copy{supply.order, row_bytes, line_bytes / problem_.element_bytes};
    const std::size_t block = is_lhs ? blueprint_.block_m() : blueprint_.block_n();
    const std::size_t extent = is_lhs ? problem_.m : problem_.n;
    return {supply.is_copied ? copy : storage,
            divide_up(extent, block),
            static_cast<std::uint32_t>(block),
            static_cast<std::uint32_t>(round_up(extent, block) - extent),
            static_cast<double>(std::min(block, extent)),
            (is_lhs ? blueprint_.cluster_n : blueprint_.cluster_m) != 1};
  }

  /// Small partitions read shared memory more often for each product, and cubes that run `together`
  /// fill one another's waits at barriers.
  [[nodiscard]] double multiplying(double together) const {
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
      const double columns = (1 + blueprint_.partition.m) / 2.0 * blueprint_.tile.n;
      return on_tensor_cores * std::max(0.92 + costs_.wide_tile_columns / columns,
                                        0.5 + costs_.narrow_tile_columns / blueprint_.tile.n) +
             (blueprint_.teams() == 1 ? costs_.lone_team_wait : 0) +
             (blueprint_.relays ? costs_.relay_wait : 0) +
             (blueprint_.cluster_cubes() == 1 ? 0 : costs_.cluster_wait);
    }
    const double plainly =
        products / rates_.float_products * (1.1 + reads / 6) * by_k(lhs_) * by_k(rhs_);
    return (family.has_tensor_cores ? on_tensor_cores * (1.2 + reads) : plainly) +
           barrier_wait / (together * together);
  }

  /// The limit is either the multiprocessor's copy engine, or the cache, which all the busy ones
  /// share.
  [[nodiscard]] double loading_boxes(double busy_share, bool at_edge) const {
    double engine = 0, cache = 0;
    for (const Reading& operand : {lhs_, rhs_}) {
      const std::uint32_t missing = at_edge || operand.blocks == 1 ? operand.missing : 0;
      const std::uint32_t piece = piece_of(operand.block_rows);
      const bool in_pieces = missing >= piece && operand.rows >= piece;
      engine += costs_.box * (in_pieces ? operand.block_rows / piece : 1) +
                costs_.box_row * operand.block_rows +
                costs_.missing_box_row * (in_pieces ? missing % piece : missing);
      cache += operand.rows * row_bytes / costs_.box_cache_rate * straddling(operand.storage) *
               (operand.is_shared ? multicast_share : 1);
    }
    return blueprint_.partition.k * std::max(engine, cache * busy_share);
  }

  [[nodiscard]] double loading_lines() const {
    double total = 0;
    for (const Reading& operand : {lhs_, rhs_}) {
      const double numbers = operand.rows * blueprint_.block_k();
      total +=
          std::max(numbers * problem_.element_bytes / line_cache_rate * straddling(operand.storage),
                   numbers / operand.storage.line_width / line_issue_rate);
    }
    return total;
  }

  /// The least that a step can take. Lines that pass through registers are only one step ahead,
  /// and `wgmma` holds two stages at a time.
  [[nodiscard]] double waiting() const {
    if (traits_of(blueprint_.family).loads_boxes)
      return costs_.box_latency / std::max(blueprint_.stages - 2, 1U);
    const auto is_held = [&](const Reading& operand) {
      return operand.storage.is_view || operand.storage.line_width * problem_.element_bytes < 4;
    };
    return is_held(lhs_) || is_held(rhs_) ? 2 * line_latency
                                          : line_latency / (blueprint_.stages - 1);
  }

  [[nodiscard]] double writing() const {
    const bool transposes = problem_.out.order != MatrixOrder::RowMajor;
    const bool in_numbers = transposes || (splits_ == 1 && problem_.out.line_width == 1);
    if (delivery_of(problem_, blueprint_) == Delivery::Lines || (transposes && splits_ != 1))
      return costs_.start_of_writing +
             lhs_.rows * rhs_.rows / (in_numbers ? number_write_rate : line_write_rate);
    const double columns =
        transposes ? transposed_box_rows(blueprint_) : std::gcd(blueprint_.tile.n, 64U);
    const double slabs =
        blueprint_.partition.m * blueprint_.partition.n * blueprint_.tile.n / columns;
    return costs_.start_of_writing + slabs * costs_.slab_wait + sums() / costs_.box_write_rate;
  }

  [[nodiscard]] double moving(double bytes) const {
    return bytes * costs_.memory_share / (rates_.memory_bytes * multiprocessors_);
  }

  /// All that the kernel's own loop does not cover: its start, and the kernels before and after it.
  [[nodiscard]] double launches() const {
    const auto copying = [&](double bytes) { return costs_.launch + moving(2 * bytes); };
    double total = costs_.first_launch +
                   (blueprint_.cluster_cubes() == 1 ? 0 : costs_.cluster_launch) +
                   (blueprint_.relays ? costs_.relay_launch : 0);
    for (const StageIdent ident : {StageIdent::Lhs, StageIdent::Rhs}) {
      if (supply_of(ident, problem_, blueprint_).is_copied)
        total += copying(operand_bytes(ident == StageIdent::Lhs ? problem_.m : problem_.n));
    }
    if (splits_ != 1) {
      total += copying(results() * splits_ * sizeof(float) * costs_.uncached_share_of_splits) +
               splits_ * costs_.split_wait;
    } else if (delivery_of(problem_, blueprint_) == Delivery::BoxesThenCopy) {
      total += copying(results() * problem_.result_bytes);
    }
    return total;
  }

  [[nodiscard]] double results() const {
    return static_cast<double>(problem_.batches) * problem_.m * problem_.n;
  }

  [[nodiscard]] double operand_bytes(std::size_t rows) const {
    return static_cast<double>(problem_.batches) * rows * problem_.k * problem_.element_bytes;
  }

  [[nodiscard]] double sums() const { return blueprint_.block_m() * blueprint_.block_n(); }

  Problem problem_;
  Blueprint blueprint_;
  Reading lhs_, rhs_;
  std::size_t splits_;
  std::size_t multiprocessors_;
  DeviceRates rates_;
  tiles::Shares shares_;
  Costs costs_;
};

}  // namespace

double cycles_of(const Problem& problem, const Plan& plan, const DeviceProperties& device,
                 const Costs& costs) {
  return CostModel(problem, plan, device, costs).cycles();
}

}  // namespace cube::matmul::detail
