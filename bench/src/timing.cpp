#include "timing.hpp"

#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>
#include <thread>

#include "peers.hpp"

namespace bench {
namespace {

constexpr auto rest = std::chrono::milliseconds(30);
constexpr double burst_us = 2'000;
/// More launches than this may not fit in the driver's queue.
constexpr unsigned max_burst_calls = 200;
constexpr double heating_us = 1'000'000;
constexpr double turn_us = 400'000;
constexpr unsigned sustained_rounds = 3;

/// Each step needs the one before, so this takes time in proportion to `steps`.
[[cube::kernel]] void spin(cube::Array<unsigned>& state, unsigned steps) {
  unsigned value = state[0];
  for (unsigned i = 0; i < steps; ++i) value = value * value + i;
  state[0] = value;
}

class Stopwatch {
 public:
  explicit Stopwatch(const cube::Client& client)
      : client_(client), state_(client.create(std::vector{1U})) {
    check(cudaEventCreate(&start_));
    check(cudaEventCreate(&stop_));
  }
  Stopwatch(const Stopwatch&) = delete;
  Stopwatch& operator=(const Stopwatch&) = delete;
  ~Stopwatch() {
    cudaEventDestroy(start_);
    cudaEventDestroy(stop_);
  }

  double time(const Work& work, unsigned calls) {
    queue(work, calls);
    return elapsed_us() / calls;
  }

  /// The GPU spins until all the calls are queued, so that the host's time is not counted.
  double time_queued(const Work& work, unsigned calls, std::chrono::milliseconds pause = rest) {
    for (; spin_steps_ < max_spin_steps; spin_steps_ *= 2) {
      std::this_thread::sleep_for(pause);
      cube::launch<spin>(client_, 1, 1, state_, spin_steps_);
      queue(work, calls);
      const bool was_covered = cudaEventQuery(start_) == cudaErrorNotReady;
      const double total = elapsed_us();
      if (was_covered) return total / calls;
    }
    throw cube::Error("a contender waits for the GPU, so it cannot be timed apart from the host");
  }

  /// How many calls take about `total_us`.
  unsigned calls_in(double total_us, const Work& work) {
    time(work, 1);  // It may compile.
    return static_cast<unsigned>(std::max(1.0, total_us / time(work, 2)));
  }

 private:
  static constexpr unsigned max_spin_steps = 1U << 27;

  void queue(const Work& work, unsigned calls) {
    check(cudaEventRecord(start_, stream_of(client_)));
    for (unsigned i = 0; i < calls; ++i) work();
    check(cudaEventRecord(stop_, stream_of(client_)));
  }

  double elapsed_us() {
    client_.sync();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, stop_));
    return 1000.0 * milliseconds;
  }

  const cube::Client& client_;
  cube::Array<unsigned> state_;
  cudaEvent_t start_ = nullptr;
  cudaEvent_t stop_ = nullptr;
  unsigned spin_steps_ = 1U << 17;
};

std::vector<double> take_turns(std::size_t contenders, unsigned rounds,
                               const std::function<double(std::size_t)>& turn) {
  std::vector<std::vector<double>> samples(contenders);
  std::vector<std::size_t> order(contenders);
  std::iota(order.begin(), order.end(), 0);
  std::minstd_rand random(1);
  for (unsigned round = 0; round < rounds; ++round) {
    std::ranges::shuffle(order, random);
    for (const std::size_t i : order) samples[i].push_back(turn(i));
  }
  std::vector<double> medians(contenders);
  std::ranges::transform(samples, medians.begin(), median);
  return medians;
}

std::vector<unsigned> calls_in(double total_us, Stopwatch& watch, const std::vector<Work>& all) {
  std::vector<unsigned> calls(all.size());
  std::ranges::transform(all, calls.begin(),
                         [&](const Work& work) { return watch.calls_in(total_us, work); });
  return calls;
}

}  // namespace

std::vector<double> time_bursts(const cube::Client& client, const std::vector<Work>& contenders,
                                unsigned rounds) {
  Stopwatch watch(client);
  const std::vector<unsigned> calls = calls_in(burst_us, watch, contenders);
  return take_turns(contenders.size(), rounds, [&](std::size_t i) {
    return watch.time_queued(contenders[i], std::min(calls[i], max_burst_calls));
  });
}

double time_briefly(const cube::Client& client, const Work& work) {
  Stopwatch watch(client);
  return watch.time_queued(work, std::min(watch.calls_in(burst_us, work), max_burst_calls / 8),
                           rest / 5);
}

std::vector<double> time_on_host(const std::vector<Work>& contenders, unsigned rounds) {
  using Clock = std::chrono::steady_clock;
  return take_turns(contenders.size(), rounds, [&](std::size_t i) {
    std::this_thread::sleep_for(2 * rest);
    contenders[i]();
    const auto start = Clock::now();
    unsigned calls = 0;
    while (Clock::now() - start < rest) {
      for (const unsigned end = 2 * calls + 1; calls < end; ++calls) contenders[i]();
    }
    return std::chrono::duration<double, std::micro>(Clock::now() - start).count() / calls;
  });
}

std::vector<double> time_sustained(const cube::Client& client,
                                   const std::vector<Work>& contenders) {
  Stopwatch watch(client);
  const std::vector<unsigned> calls = calls_in(turn_us, watch, contenders);
  watch.time(contenders.back(), watch.calls_in(heating_us, contenders.back()));
  return take_turns(contenders.size(), sustained_rounds,
                    [&](std::size_t i) { return watch.time(contenders[i], calls[i]); });
}

}  // namespace bench
