#include "seeds.hpp"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstring>

namespace fuzz {
namespace {

constexpr unsigned launch_seconds = 30;
/// What CTest counts as a skip.
constexpr int no_device = 77;

/// Shared with the worker, so that it outlives a crash.
struct Progress {
  std::size_t done;
  Doing doing;
  bool has_failed;
};

class Seeds {
 public:
  Seeds(const char* source, const std::vector<u32>& seeds, Progress& progress)
      : source_(source), seeds_(seeds), progress_(progress) {}

  /// Checks the seeds that are left, in a process of its own.
  [[noreturn]] void work(const CheckSeed& check) try {
    const auto client = cube::Client::open();
    while (!is_over()) check_next(client, check);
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
    if (progress_.doing.is_native) return fail("native crash", cause);
    fail(signal == SIGALRM ? "hang" : "crash", cause);
  }

  [[nodiscard]] bool is_over() const { return progress_.done == seeds_.size(); }

 private:
  void report(const char* verdict, std::string detail) {
    std::ranges::replace(detail, '\n', ' ');
    std::printf("%s %u: %s: %s\n", source_, seeds_[progress_.done], verdict, detail.c_str());
    std::fflush(stdout);
    ++progress_.done;
    progress_.doing = {};
  }

  void fail(const char* verdict, const std::string& detail) {
    progress_.has_failed = true;
    report(verdict, std::string(progress_.doing.launch) + ", " + detail);
  }

  void check_next(const cube::Client& client, const CheckSeed& check) try {
    const Verdict verdict = check(client, seeds_[progress_.done], progress_.doing);
    if (verdict.kind == Verdict::Mismatch) return fail("mismatch", verdict.detail);
    report(verdict.kind == Verdict::Same ? "same" : "left out", verdict.detail);
  } catch (const std::exception& error) {
    fail("error", error.what());
  }

  const char* source_;
  const std::vector<u32>& seeds_;
  Progress& progress_;
};

}  // namespace

void Doing::start(const std::string& description) {
  launch[description.copy(launch, sizeof(launch) - 1)] = '\0';
  alarm(launch_seconds);
}

int check_seeds(const char* source, const std::vector<u32>& seeds, const CheckSeed& check) {
  auto& progress = *static_cast<Progress*>(
      mmap(nullptr, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  Seeds left(source, seeds, progress);
  while (!left.is_over()) {
    const pid_t worker = fork();
    if (worker == 0) left.work(check);
    int status = 0;
    if (worker < 0 || waitpid(worker, &status, 0) < 0) std::abort();
    if (WIFEXITED(status) && WEXITSTATUS(status) == no_device) return no_device;
    if (!left.is_over()) left.bury(status);
  }
  return progress.has_failed ? 1 : 0;
}

}  // namespace fuzz
