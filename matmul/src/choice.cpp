#include "choice.hpp"

#include <fmt/format.h>

#include <bit>
#include <deque>

#include "cube/tune.hpp"
#include "numbers.hpp"
#include "planning.hpp"

namespace cube::matmul::detail {
namespace {

constexpr std::size_t tuned_plans = 12;
constexpr std::size_t remembered_plans = 32;

std::vector<Plan> plans_within(const Problem& problem, const DeviceProperties& device,
                               std::optional<Family> family) {
  std::vector<Plan> plans = plans_for(problem, device);
  if (!family && device.is_host()) family = Family::Host;
  std::erase_if(plans,
                [&](const Plan& plan) { return family && plan.blueprint.family != *family; });
  if (!plans.empty()) return plans;
  throw UnsupportedError(fmt::format("matmul has no {} kernel for these numbers on {}",
                                     family ? traits_of(*family).name : "suitable",
                                     name_of(device)));
}

/// Problems that agree in the first three bits of each size share their tuning.
Problem rounded(Problem problem) {
  for (std::size_t* size : {&problem.batches, &problem.m, &problem.n, &problem.k}) {
    *size = round_up(*size, std::max<std::size_t>(std::bit_floor(*size) / 4, 1));
  }
  return problem;
}

std::string tuning_key(const Problem& problem, bool has_epilogue) {
  const auto of = [](const Storage& storage) {
    return fmt::format("{}{}/{}", storage.order == MatrixOrder::RowMajor ? 'r' : 'c',
                       storage.alignment, storage.line_width);
  };
  return fmt::format("matmul {}x{}x{}x{} type {} to {} bytes, {} {} {}{}{}", problem.batches,
                     problem.m, problem.n, problem.k, static_cast<int>(problem.element),
                     problem.result_bytes, of(problem.lhs), of(problem.rhs), of(problem.out),
                     problem.fast_accumulation ? ", fast" : "", has_epilogue ? ", fused" : "");
}

}  // namespace

/// Ranking takes longer than a launch, so each thread remembers its latest choices.
Plan best_plan(const Problem& problem, const DeviceProperties& device,
               std::optional<Family> family) {
  using Question = std::tuple<Problem, std::optional<Family>, DeviceProperties>;
  thread_local std::deque<std::pair<Question, Plan>> latest;
  const Question question{problem, family, device};
  for (const auto& [asked, plan] : latest) {
    if (asked == question) return plan;
  }
  latest.emplace_front(question, plans_within(problem, device, family).front());
  if (latest.size() > remembered_plans) latest.pop_back();
  return latest.front().second;
}

void follow_fastest(const Client& client, const Problem& problem, const Request& request,
                    const std::function<void(const Plan&)>& follow) {
  // Every plan is right for every problem, so what is kept for a similar one is safe.
  const Problem similar = rounded(problem);
  std::vector<Candidate> candidates;
  for (const Plan& plan : plans_within(similar, client.properties(), request.options.family)) {
    if (candidates.size() == tuned_plans) break;
    candidates.push_back({plan.to_string(), [follow, plan] { follow(plan); }});
  }
  tune(client, tuning_key(similar, request.epilogue != nullptr), candidates);
}

}  // namespace cube::matmul::detail
