#include "blueprint.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

namespace cube::products::detail {
namespace {

using tiles::group_rows;

constexpr std::uint32_t row_bytes = 128, max_stages = 8, max_splits = 32;
/// For barriers and alignment, and what the driver takes of each cube.
constexpr std::uint32_t spare_bytes = 2048, drivers_bytes = 1024;
/// What a unit needs besides its tiles.
constexpr std::uint32_t spare_registers = 32;

// From an H100's and an H200's times. In cycles:
constexpr double waits_of_a_step = 165, start_of_block = 775, second_kernel = 940;
constexpr double gathered_row = 5;
// For each cycle of a multiprocessor:
constexpr double cache_bytes = 55, shared_memory_bytes = 100, stored_bytes = 15, partial_bytes = 12;
constexpr double decoded_weights = 29, promoted_sums = 54, scaled_sums = 64;
/// The shares of the prologue's time that hold up the tensor cores, and the group that runs it.
constexpr double decoding_against_products = 0.64, decoding_against_group = 0.73;

/// How many bytes of a stage make one cycle of its `spacing`.
constexpr std::uint32_t spaced_bytes = 14;

/// How much longer memory takes over rows of 128 bytes than over longer ones.
constexpr double short_row_share = 1.04;

/// Things that run at once still get in one another's way, and most when they are equal.
double overlapped(std::initializer_list<double> times) {
  constexpr double sharpness = 6;
  double sum = 0;
  for (const double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

/// What a plan is made for.
Problem planned_for(Problem problem, const Options& options) {
  std::size_t& rows = problem.is_exchanged ? problem.features : problem.rows;
  const std::size_t each = problem.has_offsets ? problem.matrices : 1;
  if (options.few_kernels) rows = matmul::detail::typical_rows(divide_up(rows, each)) * each;
  return problem;
}

class Planner {
 public:
  Planner(const Problem& problem, const Options& options, const DeviceProperties& device)
      : problem_(problem),
        wishes_(options.plan),
        device_(device),
        engine_(problem.element_bytes == 4 ? Engine::Plain
                                           : wishes_.engine.value_or(tiles::best_engine(device))),
        promotes_(problem.scales_each_step ||
                  (problem.is_fp8 && !options.fast_accumulation && engine_ != Engine::Plain)),
        may_split_(!options.batch_invariant && !problem.has_offsets) {}

  [[nodiscard]] Choice best() const {
    std::optional<Choice> best;
    double least = std::numeric_limits<double>::infinity();
    for (const Blueprint& blueprint : blueprints()) {
      for (const std::uint32_t splits : splits_for(blueprint)) {
        const double time = cycles(blueprint, splits);
        if (time < least) least = time, best = {blueprint, splits, time};
      }
    }
    if (best) return *best;
    throw ArgumentError(
        "no plan for this product fits both the device and the options: a plan has 1 or 2 groups "
        "and tiles, and a multiple of 16 rows up to 256, within the registers and shared memory");
  }

 private:
  static std::vector<std::uint32_t> or_wish(std::uint32_t wish, std::vector<std::uint32_t> all) {
    return wish != 0 ? std::vector{wish} : std::move(all);
  }

  [[nodiscard]] std::vector<std::uint32_t> row_counts() const {
    if (engine_ == Engine::Plain) return {8, 32};
    std::vector<std::uint32_t> counts{16, 32, 64, 128};
    if (engine_ != Engine::Wgmma) return counts;
    counts.push_back(256);
    if (!problem_.has_offsets) counts.insert(counts.end(), {8, 48, 96, 160, 192, 224});
    return counts;
  }

  [[nodiscard]] std::vector<Blueprint> blueprints() const {
    const bool is_plain = engine_ == Engine::Plain;
    const std::uint32_t plain_resident = device_.is_host() ? 1 : 4;
    std::vector<Blueprint> all;
    if (wishes_.groups > 2 || wishes_.tiles > 2 || wishes_.rows % 16 != 0 || wishes_.rows > 256)
      return all;
    for (const std::uint32_t groups : or_wish(wishes_.groups, {1, is_plain ? 1U : 2U})) {
      for (const std::uint32_t tiles :
           or_wish(wishes_.tiles, {problem_.inputs, is_plain ? problem_.inputs : 2})) {
        for (const std::uint32_t rows : or_wish(wishes_.rows, row_counts())) {
          for (const std::uint32_t resident :
               or_wish(wishes_.resident, {is_plain ? plain_resident : 2, 1})) {
            Blueprint blueprint{{engine_, groups}, tiles, problem_.inputs, rows};
            blueprint.resident = resident;
            if (tiles >= problem_.inputs && complete(blueprint)) all.push_back(blueprint);
          }
        }
      }
    }
    return all;
  }

  /// Fills in the rest, and says whether it fits.
  bool complete(Blueprint& b) const {
    const bool is_hopper = engine_ == Engine::Wgmma;
    b.promotes = promotes_;
    b.depth = row_bytes / problem_.element_bytes;
    if (is_hopper) suit_hopper(b);
    b.slab = std::gcd(b.grain(), is_hopper && problem_.result_bytes <= 2 ? 64U : 32U);
    // A fourth stage is worth more than long slabs.
    for (Blueprint other = b; stages_that_fit(b) == 3 && other.slab > 16;) {
      other.slab /= 2;
      if (stages_that_fit(other) > 3) b = other;
    }
    // Where the prologue sets the pace, more stages were seen to slow it down.
    const bool takes_many = is_hopper && !(problem_.is_packed && b.rows <= 64);
    b.stages = std::min(stages_that_fit(b), takes_many                 ? max_stages
                                            : engine_ == Engine::Plain ? 2
                                                                       : 4);
    return b.stages >= (is_hopper ? 3 : 2) && (engine_ == Engine::Plain || fits_registers(b));
  }

  void suit_hopper(Blueprint& b) const {
    const bool gathers = problem_.gathering_registers != 0;
    if (problem_.has_offsets && b.rows % 128 == 0) b.widths = 4;
    // Cubes that keep in step share their loads by themselves, and those of groups do not.
    if (problem_.has_offsets && b.rows == 256 && !gathers && problem_.features > b.features())
      b.cluster = 2;
    if (!promotes_ && b.rows <= (problem_.is_packed ? 128 : gathers ? 32 : 64)) b.depth *= 2;
    if (problem_.is_packed && b.rows <= 16) {
      b.multiplier = Engine::Mma;
      if (b.tiles == 1) b.depth *= 2;
      b.spacing = b.tile_features() * b.tiles * problem_.weight_bytes * b.depth / 64 / spaced_bytes;
    }
    b.outboxes = b.rows >= 32 ? 2 : 0;
    if (problem_.has_scales) b.crew.loaders = 32;
    if (gathers || problem_.scales_across(b.rows) > 4) b.crew.loaders = 128;
  }

  [[nodiscard]] std::uint32_t stages_that_fit(const Blueprint& b) const {
    const std::size_t room =
        (device_.max_shared_bytes + drivers_bytes) / b.resident - drivers_bytes;
    const std::size_t reserved =
        spare_bytes + b.outboxes * b.crew.groups * b.slab * group_rows * problem_.result_bytes;
    return (room - std::min(room, reserved)) / stage_bytes(b);
  }

  [[nodiscard]] std::uint32_t stage_bytes(const Blueprint& b) const {
    const std::uint32_t features = b.tile_features() * b.tiles;
    const std::uint32_t weights = problem_.is_packed ? problem_.weight_bytes * b.depth / 64
                                                     : b.depth * problem_.element_bytes;
    return features * weights + b.rows * b.depth * problem_.element_bytes +
           (problem_.has_scales ? (features + b.rows) * sizeof(float) : 0);
  }

  template <class Count>
  [[nodiscard]] Count gathered_rows(const Blueprint& b, Count rows) const {
    if (problem_.gathering_registers == 0) return 0;
    return problem_.is_exchanged ? b.features() : rows;
  }

  /// Loaders hand over the registers that they can spare.
  bool fits_registers(Blueprint& b) const {
    const std::uint32_t at_start = std::min(65'536 / b.crew.units() / b.resident / 8 * 8, 248U);
    const std::uint32_t of_loader =
        round_up(40 + gathered_rows(b, b.rows) / 16 * problem_.gathering_registers, 8);
    const bool hands_over = engine_ == Engine::Wgmma && b.crew.groups == 2 && b.resident == 1;
    b.crew.loader_registers = hands_over ? of_loader : 0;
    const std::uint32_t of_weights = problem_.is_packed       ? std::max(32U, b.tiles * b.depth / 4)
                                     : engine_ == Engine::Mma ? 32
                                                              : 0;
    const std::uint32_t of_tiles =
        (b.tiles + (promotes_ ? 1 : 0)) * b.rows / 2 + of_weights + problem_.scales_across(b.rows);
    return of_loader <= at_start &&
           of_tiles + spare_registers <=
               (hands_over ? (3 * at_start - of_loader) / 16 * 8 : at_start);
  }

  [[nodiscard]] std::size_t blocks_down(const Blueprint& b) const {
    if (!problem_.has_offsets) return problem_.matrices * divide_up(problem_.rows, b.rows);
    // Groups are uneven, so most end within a block.
    const std::size_t used = std::min(problem_.matrices, problem_.rows);
    return std::max(used, problem_.rows / b.rows + used * 3 / 4);
  }

  [[nodiscard]] std::size_t blocks(const Blueprint& b) const {
    return blocks_down(b) * divide_up(problem_.features, b.features());
  }

  [[nodiscard]] std::vector<std::uint32_t> splits_for(const Blueprint& b) const {
    if (!may_split_) return {1};
    const std::size_t steps = divide_up(problem_.depth, b.depth);
    const std::size_t filling = std::size_t{device_.multiprocessors} * b.resident / blocks(b);
    const auto within = [&](std::size_t splits) {
      return static_cast<std::uint32_t>(
          std::clamp<std::size_t>(splits, 1, std::min<std::size_t>(steps, max_splits)));
    };
    if (wishes_.splits != 0) return {within(wishes_.splits)};
    return {1, within(filling / 2), within(filling)};
  }

  [[nodiscard]] double weight_bytes() const {
    return problem_.is_packed ? problem_.weight_bytes / 64.0 : problem_.element_bytes;
  }

  /// Of one step, for one of the cubes that are `together` on a multiprocessor.
  [[nodiscard]] double step_cycles(const Blueprint& b, double rows, double together) const {
    const DeviceRates& rates = device_.rates;
    const double features = b.tile_features() * b.tiles, bytes = b.depth * problem_.element_bytes;
    const double multiplying = engine_ == Engine::Plain
                                   ? features * b.depth * (rows + 16) / rates.float_products
                                   : features * rows * bytes / (2 * rates.tensor_core_products);
    const double feeding = features / group_rows * (rows + (problem_.is_packed ? 0 : group_rows)) *
                           bytes / shared_memory_bytes;
    const double scaling = 4 * features * problem_.scales_across(b.rows) / scaled_sums;
    const double decoding = problem_.is_packed ? features * b.depth / decoded_weights : 0;
    const double promoting = promotes_ ? features * rows / promoted_sums : 0;
    const double gathering = gathered_rows(b, rows) * bytes / row_bytes * gathered_row;
    const double loading = (features * b.depth * weight_bytes() + rows * bytes) / cache_bytes;
    // A group does these one after another, and only other groups fill its waits.
    const double in_turn =
        (multiplying + promoting + decoding * decoding_against_group) / b.crew.groups;
    return overlapped({multiplying + decoding * decoding_against_products, feeding + scaling,
                       decoding, loading, gathering, (in_turn + waits_of_a_step) / together});
  }

  [[nodiscard]] double cycles(const Blueprint& b, std::uint32_t splits) const {
    const std::size_t turns = divide_up(blocks(b) * splits, device_.multiprocessors);
    const double together = std::min<std::size_t>(turns, b.resident);
    const std::size_t used = std::min(problem_.matrices, problem_.rows);
    // Each group's last block is rounded up by half a grain.
    const double rows =
        b.widths == 1 ? b.rows : divide_up(problem_.rows + used * b.grain() / 2, blocks_down(b));
    const double ending =
        (start_of_block + b.features() * rows * problem_.result_bytes / stored_bytes) / together;
    const double steps = divide_up(divide_up(problem_.depth, b.depth), splits);
    const double own =
        static_cast<double>(turns) * (steps * step_cycles(b, rows, together) + ending);

    const double share =
        static_cast<double>(problem_.features * problem_.inputs) / device_.multiprocessors;
    const double reading = share * static_cast<double>(used * problem_.depth) * weight_bytes() /
                           device_.rates.memory_bytes *
                           (b.depth * problem_.element_bytes == row_bytes ? short_row_share : 1);
    const double partials =
        share * static_cast<double>(2 * sizeof(float) * splits * problem_.rows * problem_.matrices);
    return overlapped({own, reading}) +
           (splits == 1 ? 0 : second_kernel + partials / partial_bytes);
  }

  const Problem& problem_;
  const Plan& wishes_;
  const DeviceProperties& device_;
  Engine engine_;
  bool promotes_, may_split_;
};

}  // namespace

Choice choose(const Problem& problem, const Options& options, const DeviceProperties& device) {
  const Problem planned = planned_for(problem, options);
  return library::remembered(
      std::tuple(planned, options.plan, options.fast_accumulation, options.batch_invariant, device),
      [&] { return Planner(planned, options, device).best(); });
}

}  // namespace cube::products::detail
