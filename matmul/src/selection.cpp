// Lists the plans for a problem, with the fastest first.
#include <algorithm>

#include "cost_model.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul {
namespace detail {
namespace {

constexpr std::uint32_t least_stages = 3;

/// Such a tile fills no box of halves unless it is transposed, and is listed only for that.
bool is_only_transposed(const Blueprint& blueprint) {
  return traits_of(blueprint.family).loads_boxes && blueprint.tile.n > 64 &&
         blueprint.tile.n % 64 != 0;
}

/// How many stages fit in one cube's part of a multiprocessor's shared memory.
std::size_t stages_that_fit(const Blueprint& blueprint, const Problem& problem,
                            const DeviceProperties& device) {
  constexpr std::size_t drivers_share = 1024;
  const std::size_t own =
      (device.max_shared_bytes + drivers_share) / blueprint.resident_cubes - drivers_share;
  // For the barriers, and the slabs through which the sums leave.
  const std::size_t slab_rows = is_only_transposed(blueprint) ? transposed_box_rows(blueprint) : 64;
  const std::size_t reserved = traits_of(blueprint.family).loads_boxes
                                   ? 2048 + blueprint.teams() * 2 * slab_rows * row_bytes
                                   : 0;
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

std::vector<Blueprint> blueprints_for(const Problem& problem, const DeviceProperties& device) {
  std::vector<Blueprint> all;
  for (const Family family : {Family::Hopper, Family::Ampere, Family::Registers}) {
    const FamilyTraits& traits = traits_of(family);
    if (traits.has_tensor_cores != (problem.element == Scalar::F32) &&
        traits.is_on(device, problem.element))
      traits.add_blueprints(problem, must_promote(family, problem, device), all);
  }
  for (Blueprint& blueprint : all) shrink_to_fit(blueprint, problem, device);
  std::erase_if(all, [](const Blueprint& blueprint) { return blueprint.stages < least_stages; });
  return all;
}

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

void add_transposed(const Blueprint& blueprint, const Problem& problem,
                    const DeviceProperties& device, std::vector<Ranked>& all) {
  const Plan plan{blueprint, 1, true};
  const CostModel model(problem, plan, device);
  // Over many turns the operands outgrow the cache, and small blocks then lose more than they gain.
  const bool is_small = blueprint.block_m() * blueprint.block_n() < 128 * 192;
  if (!is_small || model.blocks() <= 3 * device.multiprocessors)
    all.push_back({model.cycles(), plan});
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
    if (detail::is_only_transposed(blueprint)) {
      detail::add_transposed(blueprint, multiplied, device, all);
      continue;
    }
    detail::add_with_splits({blueprint, 1, false}, multiplied, device, all);
    // Transposing is for putting the problem's short side along the block's.
    const bool suits = blueprint.block_n() < blueprint.block_m()
                           ? problem.m <= blueprint.block_n()
                           : problem.n <= blueprint.block_m() && problem.n < problem.m;
    if (suits) detail::add_with_splits({blueprint, 1, true}, multiplied, device, all);
  }
  std::ranges::sort(all, {}, &Ranked::cycles);
  // A GPU's plans run on the host too, though slowly, for those who ask for their family.
  std::vector<Plan> plans =
      device.is_host() ? detail::host_plans(problem, device) : std::vector<Plan>();
  for (const Ranked& ranked : all) plans.push_back(ranked.plan);
  return plans;
}

}  // namespace cube::matmul
