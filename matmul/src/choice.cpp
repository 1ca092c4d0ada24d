#include "choice.hpp"

#include <fmt/format.h>

#include <bit>
#include <tuple>

#include "cube/client/tune.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

constexpr std::size_t tuned_plans = 12;

/// Whether it adds each sum's products one after another, whatever its blocks.
bool adds_in_order(const Plan& plan) {
  const Blueprint& blueprint = plan.blueprint;
  return plan.splits == 1 && !blueprint.relays &&
         (blueprint.family != Family::Host || blueprint.partition.m != 1);
}

std::vector<Plan> plans_within(const Problem& problem, const DeviceProperties& device,
                               const Options& options) {
  std::vector<Plan> plans = plans_for(problem, device);
  std::optional<Family> family = options.family;
  if (!family && device.is_host()) family = Family::Host;
  if (!family && options.batch_invariant) {
    for (const Plan& plan : plans)
      family = std::min(family.value_or(Family::Host), plan.blueprint.family);
  }
  std::erase_if(plans, [&](const Plan& plan) {
    return (family && plan.blueprint.family != *family) ||
           (options.batch_invariant && !adds_in_order(plan));
  });
  if (!plans.empty()) return plans;
  throw UnsupportedError(fmt::format("matmul has no {} kernel for these numbers on {}",
                                     family ? traits_of(*family).name : "suitable",
                                     name_of(device)));
}

/// Every plan is right for every problem, so one that is made for another is safe.
Problem planned_for(Problem problem, const Request& request) {
  std::size_t& rows = request.out.geometry().is_row_major() ? problem.m : problem.n;
  if (request.options.few_kernels) rows = typical_rows(rows);
  return problem;
}

/// Problems that agree in the first three bits of each size share their tuning.
Problem rounded(Problem problem) {
  for (std::size_t* size : {&problem.batches, &problem.m, &problem.n, &problem.k}) {
    *size = round_up(*size, std::max<std::size_t>(std::bit_floor(*size) / 4, 1));
  }
  return problem;
}

std::string tuning_key(const Problem& problem, const Request& request) {
  const auto of = [](const Storage& storage) {
    return fmt::format("{}{}/{}", storage.order == MatrixOrder::RowMajor ? 'r' : 'c',
                       storage.alignment, storage.line_width);
  };
  return fmt::format("matmul {}x{}x{}x{} type {} to {} bytes, {} {} {}{}{}{}", problem.batches,
                     problem.m, problem.n, problem.k, static_cast<int>(problem.element),
                     problem.result_bytes, of(problem.lhs), of(problem.rhs), of(problem.out),
                     problem.fast_accumulation ? ", fast" : "",
                     request.epilogue != nullptr ? ", fused" : "",
                     request.options.batch_invariant ? ", invariant" : "");
}

}  // namespace

Plan best_plan(const Problem& problem, const Request& request, const DeviceProperties& device) {
  const Options& options = request.options;
  const Problem planned = planned_for(problem, request);
  return library::remembered(std::tuple(planned, options.family, options.batch_invariant, device),
                             [&] { return plans_within(planned, device, options).front(); });
}

void follow_fastest(const Client& client, const Problem& problem, const Request& request,
                    const std::function<void(const Plan&)>& follow) {
  const Problem similar = rounded(planned_for(problem, request));
  std::vector<Candidate> candidates;
  for (const Plan& plan : plans_within(similar, client.properties(), request.options)) {
    if (candidates.size() == tuned_plans) break;
    candidates.push_back({plan.to_string(), [follow, plan] { follow(plan); }});
  }
  tune(client, tuning_key(similar, request), candidates);
}

}  // namespace cube::matmul::detail
