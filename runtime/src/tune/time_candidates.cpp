#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "client/environment.hpp"
#include "client/journal.hpp"
#include "cube/client/error.hpp"
#include "tune/problem.hpp"

namespace cube {
namespace {

constexpr unsigned min_rounds = 3;
constexpr unsigned max_rounds = 15;
constexpr std::chrono::seconds time_for_more_rounds{1};
/// After `min_rounds`, a candidate that is this many times slower than the best is left out.
constexpr double hopeless = 1.5;
/// Clearing this much keeps a GPU busy while the host queues a candidate, which hides host time.
constexpr std::size_t cover_bytes = std::size_t{128} << 20;

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

class Trials {
 public:
  Trials(const Client& client, std::span<const Candidate> candidates)
      : client_(client),
        candidates_(candidates),
        times_(candidates.size()),
        samples_(candidates.size()),
        journal_(client.__cube_queue()) {}

  std::vector<CandidateTime> run() {
    try {
      compile_all();
      for (std::size_t i = 0; i < candidates_.size(); ++i) try_once(i);
      time_all();
    } catch (...) {
      journal_.restore();
      throw;
    }
    journal_.restore();
    return std::move(times_);
  }

 private:
  /// Whatever goes wrong here does so again in `try_once`, which knows whose problem it is.
  void compile_all() {
    detail::problem_with([&] {
      client_.prepare([&] {
        for (const Candidate& candidate : candidates_) {
          detail::problem_with([&] { journal_.watch(candidate.run); });
        }
      });
    });
  }

  void try_once(std::size_t i) {
    journal_.restore();
    const auto refusal = detail::problem_with([&] { journal_.watch(candidates_[i].run); });
    const auto failure = detail::problem_with([&] { client_.sync(); });
    // That is a bug in the candidate, which its author should hear of even if another one wins.
    if (failure)
      detail::warn(fmt::format("candidate '{}' failed: {}", candidates_[i].name, *failure));
    if (refusal || failure) {
      times_[i].problem = refusal ? *refusal : *failure;
    } else {
      contenders_.push_back(i);
    }
  }

  /// The candidates take turns, so that a change of clock speed hits them alike.
  void time_all() {
    if (contenders_.empty()) return;
    const bool is_gpu = client_.gpu_index() >= 0;
    cover_ = client_.empty<std::byte>(is_gpu ? cover_bytes : 0);
    const auto deadline = std::chrono::steady_clock::now() + time_for_more_rounds;
    for (unsigned round = 1; round <= (is_gpu ? max_rounds : 1); ++round) {
      time_round();
      if (round < min_rounds) continue;
      const auto seconds = [&](std::size_t i) { return times_[i].seconds; };
      const double best = seconds(std::ranges::min(contenders_, {}, seconds));
      std::erase_if(contenders_, [&](std::size_t i) { return seconds(i) > hopeless * best; });
      if (contenders_.size() == 1 || std::chrono::steady_clock::now() > deadline) break;
    }
  }

  void time_round() {
    std::vector<std::pair<Event, Event>> spans;
    for (const std::size_t i : contenders_) {
      client_.clear(cover_);
      journal_.restore();
      Event start = client_.record();
      journal_.watch(candidates_[i].run);
      spans.emplace_back(std::move(start), client_.record());
    }
    client_.sync();
    for (std::size_t turn = 0; turn < spans.size(); ++turn) {
      const std::size_t i = contenders_[turn];
      samples_[i].push_back(spans[turn].second.seconds_since(spans[turn].first));
      times_[i].seconds = median(samples_[i]);
    }
  }

  const Client& client_;
  std::span<const Candidate> candidates_;
  std::vector<CandidateTime> times_;
  std::vector<std::vector<double>> samples_;
  std::vector<std::size_t> contenders_;
  detail::Journal journal_;
  Array<std::byte> cover_;
};

}  // namespace

std::vector<CandidateTime> time_candidates(const Client& client,
                                           std::span<const Candidate> candidates) {
  detail::Device& device = client.__cube_queue().device();
  if (device.is_preparing()) throw Error("cannot time candidates within Client::prepare");
  const std::scoped_lock lock(device.rankings().timing_mutex);
  // A failure from before is the caller's, and not the first candidate's.
  client.sync();
  return Trials(client, candidates).run();
}

}  // namespace cube
