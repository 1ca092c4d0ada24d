// Lists the plans for a problem, with the fastest first.
#include <algorithm>

#include "cost_model.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul {
namespace detail {
namespace {

constexpr std::uint32_t least_stages = 3;

/// How many stages fit in one cube's part of a multiprocessor's shared memory.
std::size_t stages_that_fit(const Plan& plan, const Problem& problem,
                            const DeviceProperties& device) {
  constexpr std::size_t drivers_share = 1024;
  const Blueprint& blueprint = plan.blueprint;
  const std::size_t own =
      (device.max_shared_bytes + drivers_share) / blueprint.resident_cubes - drivers_share;
  // For the barriers, and the slabs through which the sums leave. Those of floats have 64 rows.
  const bool turns_slabs = plan.transposes && problem.result_bytes == 2;
  const std::size_t slab_rows = turns_slabs ? transposed_box_rows(blueprint) : 64;
  const std::size_t reserved = traits_of(blueprint.family).loads_boxes
                                   ? 2048 + blueprint.teams() * 2 * slab_rows * row_bytes
                                   : 0;
  const std::size_t stage =
      (blueprint.block_m() + blueprint.block_n()) * blueprint.block_k() * problem.element_bytes;
  return (own - reserved) / stage;
}

/// Gives up resident cubes until a useful number of stages fits, and then the stages that do not.
bool shrink_to_fit(Plan& plan, const Problem& problem, const DeviceProperties& device) {
  Blueprint& blueprint = plan.blueprint;
  while (blueprint.resident_cubes > 1 && stages_that_fit(plan, problem, device) < least_stages)
    --blueprint.resident_cubes;
  blueprint.stages =
      std::min<std::size_t>(blueprint.stages, stages_that_fit(plan, problem, device));
  return blueprint.stages >= least_stages;
}

std::vector<Blueprint> blueprints_for(const Problem& problem, const DeviceProperties& device) {
  std::vector<Blueprint> all;
  for (const Family family : {Family::Hopper, Family::Ampere, Family::Registers}) {
    const FamilyTraits& traits = traits_of(family);
    if (traits.has_tensor_cores != (problem.element == Scalar::F32) &&
        traits.is_on(device, problem.element))
      traits.add_blueprints(problem, must_promote(family, problem, device), all);
  }
  return all;
}

/// Adds the plan, and its forms that share k among cubes to fill half or all of the device.
void add_forms(Plan plan, const Problem& problem, const DeviceProperties& device,
               std::vector<Plan>& all) {
  all.push_back(plan);
  const Blueprint& blueprint = plan.blueprint;
  const Problem seen = oriented(problem, plan);
  if (traits_of(blueprint.family).loads_boxes && shares_of(seen, blueprint, device).helps != 0)
    all.emplace_back(plan).blueprint.relays = true;
  const std::size_t cubes = std::size_t{device.multiprocessors} * blueprint.resident_cubes;
  for (const std::size_t wanted : {cubes / 2, cubes}) {
    const std::size_t splits =
        std::min(wanted / std::max<std::size_t>(blocks_of(seen, blueprint), 1),
                 divide_up(problem.k, blueprint.block_k()) / 2);
    if (splits <= plan.splits) continue;
    plan.splits = splits;
    all.push_back(plan);
  }
}

}  // namespace
}  // namespace detail

std::vector<Plan> plans_for(const Problem& problem, const DeviceProperties& device) {
  Problem multiplied = problem;
  if (detail::needs_widening(problem.element, device)) {
    multiplied.element = Scalar::F16;
    multiplied.element_bytes = 2;
  }
  std::vector<Plan> plans;
  for (const Blueprint& blueprint : detail::blueprints_for(multiplied, device)) {
    // Transposing puts the problem's short side along the block's, or m along the finer sizes.
    const bool suits = blueprint.block_n() < blueprint.block_m()
                           ? problem.m <= blueprint.block_n()
                           : problem.n <= blueprint.block_m() && problem.n < problem.m;
    const bool has_fine_sizes = blueprint.family == Family::Hopper && problem.result_bytes == 2;
    for (const bool transposes : {false, true}) {
      Plan plan{blueprint, 1, transposes};
      if ((!transposes || suits || has_fine_sizes) &&
          detail::shrink_to_fit(plan, multiplied, device))
        detail::add_forms(plan, multiplied, device, plans);
    }
  }
  detail::rank(plans,
               [&](const Plan& plan) { return detail::cycles_of(multiplied, plan, device); });
  if (!device.is_host()) return plans;
  // A GPU's plans run on the host too, though slowly, for those who ask for their family.
  std::vector<Plan> all = detail::host_plans(problem, device);
  all.insert(all.end(), plans.begin(), plans.end());
  return all;
}

}  // namespace cube::matmul
