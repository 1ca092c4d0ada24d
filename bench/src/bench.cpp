#include "bench.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "peers.hpp"
#include "timing.hpp"

namespace bench {

const cube::Client& Bench::client() {
  if (!client_) {
    const char* named = std::getenv("CUBE_DEVICE");
    client_ = cube::Client::open(named != nullptr && *named != '\0' ? named : "cuda");
    if (client_->native_stream() == nullptr) throw cube::Error("this suite needs a GPU");
    check(cudaSetDevice(client_->gpu_index()));  // For the peers.
    fmt::print("On {}\n", client_->name());
  }
  return *client_;
}

std::optional<std::string> Bench::option(const std::string& name) const {
  const auto found = options_.find(name);
  return found == options_.end() ? std::nullopt : std::optional(found->second);
}

void Bench::run(const Contest& contest) {
  try {
    contest.check();
  } catch (const std::exception& error) {
    throw cube::Error(fmt::format("{} is wrong: {}", contest.name, error.what()));
  }
  // The peer is entered twice, and the gap between its two times shows the noise.
  const std::vector<Work> contenders{contest.run_ours, contest.run_peer, contest.run_peer};
  const auto add = [&](const std::string& name, const std::vector<double>& times) {
    record(
        {name, contest.peer, times[0], (times[1] + times[2]) / 2},
        fmt::format("noise {:.1f}%  {}", 100 * std::abs(times[1] / times[2] - 1), contest.remark));
  };
  add(contest.name, time_bursts(client(), contenders, contest.rounds));
  if (contest.sustained) add(contest.name + "/sustained", time_sustained(client(), contenders));
}

void Bench::record(Row row, const std::string& remark) {
  fmt::print("{:<52} {:>12.2f} us   {:>6.3f} of {} ({:.2f} us)  {}\n", row.name, row.ours_us,
             row.peer_us / row.ours_us, row.peer, row.peer_us, remark);
  std::fflush(stdout);
  rows_.push_back(std::move(row));
}

void Bench::print_mean(const std::string& prefix) const {
  std::vector<double> speeds;
  for (const Row& row : rows_) {
    if (row.name.starts_with(prefix) && !row.name.ends_with("/sustained"))
      speeds.push_back(row.peer_us / row.ours_us);
  }
  if (speeds.empty()) return;
  double logarithms = 0;
  for (const double speed : speeds) logarithms += std::log(speed);
  fmt::print("{}*: the geometric mean of {} rows is {:.3f}, and the least is {:.3f}\n", prefix,
             speeds.size(), std::exp(logarithms / static_cast<double>(speeds.size())),
             std::ranges::min(speeds));
}

Suite::Suite(const std::string& name, void (*run)(Bench&)) { all().emplace(name, run); }

std::map<std::string, void (*)(Bench&)>& Suite::all() {
  static std::map<std::string, void (*)(Bench&)> suites;
  return suites;
}

double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return (samples[(samples.size() - 1) / 2] + samples[samples.size() / 2]) / 2;
}

}  // namespace bench
