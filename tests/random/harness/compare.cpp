#include "compare.hpp"

#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <random>
#include <string>

namespace fuzz {
namespace {

/// Csmith's programs need not end. The CPU device takes a hundred times as long as this.
constexpr suseconds_t native_microseconds = 20'000;
constexpr unsigned launch_seconds = 30;
/// What CTest counts as a skip.
constexpr int no_device = 77;

/// Shared with the worker, so that it outlives a crash.
struct Progress {
  std::size_t done;
  Subset subset;
  bool is_native;
  bool has_failed;
};

/// Small, near a power of two, or of any magnitude.
u64 any_number(std::mt19937_64& random) {
  const u64 bits = random();
  switch (random() % 4) {
    case 0: return bits % 5;
    case 1: return (u64{1} << (random() % 8 * 8 + 7) << bits % 2) - bits / 2 % 2;
    default: return bits >> random() % 64;
  }
}

std::vector<Arguments> inputs_for(Subset subset, unsigned count, std::mt19937_64& random) {
  std::vector<Arguments> inputs(count);
  for (Arguments& input : inputs) {
    input = {any_number(random), any_number(random), static_cast<u32>(any_number(random))};
    for (u32& item : input.table.items) item = any_number(random);
    if ((subset & 1) != 0) input.x = inputs[0].x;
    if ((subset & 2) != 0) input.y = inputs[0].y;
    if ((subset & 4) != 0) input.n = inputs[0].n;
    if ((subset & 8) != 0) input.table = inputs[0].table;
  }
  return inputs;
}

std::string describe(Subset subset) {
  std::string names;
  for (unsigned bit = 1; const char* name : {" x", " y", " n", " table"}) {
    if ((subset & bit) != 0) names += name;
    bit *= 2;
  }
  return "with" + (names.empty() ? " nothing" : names) + " comptime";
}

/// Ends the process with `SIGVTALRM` once it has run this long. 0 lifts the limit.
void limit_time(suseconds_t microseconds) {
  const itimerval timer{.it_value = {.tv_usec = microseconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

class Comparison {
 public:
  Comparison(const Batch& batch, Progress& progress) : batch_(batch), progress_(progress) {}

  /// Checks the seeds that are left, in a process of its own.
  [[noreturn]] void work() try {
    const auto client = cube::Client::open();
    while (!is_over()) check_next(client);
    _exit(0);
  } catch (const cube::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    _exit(no_device);
  }

  /// Accounts for the seed that a worker died on.
  void bury(int status) {
    const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    const std::string cause = signal != 0 ? strsignal(signal) : "it called exit";
    if (signal == SIGVTALRM) return report("left out", "its native run is too long");
    if (progress_.is_native) return fail("native crash", cause);
    fail(signal == SIGALRM ? "hang" : "crash", cause);
  }

  [[nodiscard]] bool is_over() const { return progress_.done == batch_.seeds.size(); }

 private:
  [[nodiscard]] u32 seed() const { return batch_.seeds[progress_.done]; }

  void report(const char* verdict, std::string detail) {
    std::ranges::replace(detail, '\n', ' ');
    std::printf("%s %u: %s: %s\n", batch_.source, seed(), verdict, detail.c_str());
    std::fflush(stdout);
    ++progress_.done;
  }

  void fail(const char* verdict, const std::string& detail) {
    progress_.has_failed = true;
    report(verdict, describe(progress_.subset) + ", " + detail);
  }

  std::vector<u64> run_natively(const std::vector<Arguments>& inputs) {
    std::vector<u64> results;
    progress_.is_native = true;
    limit_time(native_microseconds);
    for (const auto& [x, y, n, table] : inputs)
      results.push_back(batch_.run(seed(), x, y, n, table));
    limit_time(0);
    progress_.is_native = false;
    return results;
  }

  void check_next(const cube::Client& client) try {
    std::mt19937_64 random(seed());
    for (unsigned variant = 0; variant <= batch_.comptime_variants; ++variant) {
      progress_.subset = variant == 0 ? 0 : 1 + random() % 15;
      const auto inputs = inputs_for(progress_.subset, batch_.inputs, random);
      alarm(launch_seconds);
      const std::vector<u64> expected = run_natively(inputs);
      const std::vector<u64> computed = batch_.launch(client, seed(), progress_.subset, inputs);
      const std::size_t unit = std::ranges::mismatch(computed, expected).in1 - computed.begin();
      if (unit == computed.size()) continue;
      return fail("mismatch", "unit " + std::to_string(unit) + " gives " +
                                  std::to_string(computed[unit]) + ", and the host " +
                                  std::to_string(expected[unit]));
    }
    report("same", std::to_string(1 + batch_.comptime_variants) + " launches");
  } catch (const std::exception& error) {
    fail("error", error.what());
  }

  const Batch& batch_;
  Progress& progress_;
};

}  // namespace

int compare(const Batch& batch) {
  auto& progress = *static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Comparison comparison(batch, progress);
  while (!comparison.is_over()) {
    const pid_t worker = fork();
    if (worker == 0) comparison.work();
    int status = 0;
    if (worker < 0 || waitpid(worker, &status, 0) < 0) std::abort();
    if (WIFEXITED(status) && WEXITSTATUS(status) == no_device) return no_device;
    if (!comparison.is_over()) comparison.bury(status);
  }
  return progress.has_failed ? 1 : 0;
}

}  // namespace fuzz
