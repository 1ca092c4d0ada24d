#include "cube/client/tune.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "client/queue.hpp"
#include "client/slow_notice.hpp"
#include "tune/problem.hpp"

namespace cube {
namespace {

using detail::Ranking;

/// Each text follows its length, so no two lists of texts give the same key.
std::string full_key(const Client& client, std::string_view key,
                     std::span<const Candidate> candidates) {
  const DeviceProperties& device = client.properties();
  std::string full = fmt::format("{}\n{} {}\n{}:{}", client.name(), device.architecture,
                                 device.multiprocessors, key.size(), key);
  for (const Candidate& candidate : candidates) {
    full.append(std::to_string(candidate.name.size())).append(1, ':').append(candidate.name);
  }
  return full;
}

[[noreturn]] void throw_none_fits(std::string_view key, std::span<const Candidate> candidates,
                                  std::span<const CandidateTime> outcomes) {
  std::string message = fmt::format("no candidate for '{}' fits:", key);
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    message += fmt::format("\n  {}: {}", candidates[i].name, outcomes[i].problem);
  }
  throw Error(candidates.empty() ? message + " none was given" : message);
}

Ranking rank(const Client& client, std::string_view key, std::span<const Candidate> candidates) {
  const detail::SlowNotice notice(
      fmt::format("still tuning '{}' among {} candidates", key, candidates.size()));
  const std::vector<CandidateTime> times = time_candidates(client, candidates);
  Ranking ranking;
  for (std::size_t i = 0; i < times.size(); ++i) {
    const auto& [seconds, problem] = times[i];
    if (problem.empty())
      ranking.push_back({i, static_cast<std::uint64_t>(std::llround(1e9 * seconds))});
    detail::log(fmt::format("tuning '{}': {}: {}", key, candidates[i].name,
                            problem.empty() ? fmt::format("{:.1f} us", 1e6 * seconds) : problem));
  }
  if (ranking.empty()) throw_none_fits(key, candidates, times);
  std::ranges::stable_sort(ranking, {}, &detail::Ranked::nanoseconds);
  return ranking;
}

/// One key may stand for many calls, and the winner of one need not fit another.
std::size_t run_first_that_fits(std::string_view key, std::span<const Candidate> candidates,
                                const Ranking& ranking) {
  std::vector<CandidateTime> outcomes;
  const auto fits = [&](std::size_t i) {
    if (!outcomes.empty() && !outcomes[i].problem.empty()) return false;
    auto problem = detail::problem_with(candidates[i].run);
    if (!problem) return true;
    outcomes.resize(candidates.size());
    outcomes[i].problem = std::move(*problem);
    return false;
  };
  for (const detail::Ranked& ranked : ranking) {
    if (fits(ranked.candidate)) return ranked.candidate;
  }
  for (std::size_t i = 0; i < candidates.size(); ++i) {
    if (fits(i)) return i;
  }
  throw_none_fits(key, candidates, outcomes);
}

}  // namespace

std::size_t tune(const Client& client, std::string_view key,
                 std::span<const Candidate> candidates) {
  detail::Queue& queue = client.__cube_queue();
  detail::Rankings& rankings = queue.device().rankings();
  const std::string full = full_key(client, key, candidates);
  const Ranking* ranking = rankings.find(full, candidates.size());

  if (ranking == nullptr && queue.device().is_preparing()) {
    // Any of them may win, so all are compiled.
    for (const Candidate& candidate : candidates) detail::problem_with(candidate.run);
  } else if (ranking == nullptr && !queue.is_capturing()) {
    const std::scoped_lock lock(rankings.timing_mutex);
    ranking = rankings.find(full, candidates.size());
    if (ranking == nullptr) ranking = &rankings.add(full, rank(client, key, candidates));
  }
  const Ranking unranked;
  return run_first_that_fits(key, candidates, ranking == nullptr ? unranked : *ranking);
}

}  // namespace cube
