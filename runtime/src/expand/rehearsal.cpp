#include "expand/rehearsal.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>
#include <vector>

namespace cube::detail {
namespace {

using namespace std::chrono_literals;

constexpr std::array fatal_signals{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGTRAP};
constexpr int called_exit = 113;
/// A child that uses no processor time for this long is waiting for something.
constexpr auto patience = 500ms;

/// The program's files, signal handlers and exit handlers are the parent's.
void isolate() {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (const int signal : fatal_signals) std::signal(signal, SIG_DFL);
  std::atexit([] { _exit(called_exit); });
  std::vector<int> files;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    files.push_back(std::stoi(entry.path().filename()));
  }
  const int nothing = open("/dev/null", O_RDWR);
  for (const int file : files) dup2(nothing, file);
  prctl(PR_SET_DUMPABLE, 0);
}

[[noreturn]] void run_as_child(Body work) {
  try {
    isolate();
    work();
  } catch (...) {
    _exit(EXIT_FAILURE);  // The real call will meet that too, and can report it.
  }
  _exit(EXIT_SUCCESS);
}

std::chrono::nanoseconds processor_time_of(pid_t child) {
  clockid_t clock{};
  timespec time{};
  if (clock_getcpuclockid(child, &clock) == 0) clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::optional<Mishap> mishap_in(int status) {
  if (WIFEXITED(status) && WEXITSTATUS(status) == called_exit) return Mishap{false, "calls exit"};
  if (!WIFSIGNALED(status) || std::ranges::count(fatal_signals, WTERMSIG(status)) == 0) {
    return std::nullopt;
  }
  if (WTERMSIG(status) == SIGABRT) return Mishap{false, "aborts, as when an assertion fails"};
  return Mishap{false, fmt::format("crashes ({})", strsignal(WTERMSIG(status)))};
}

}  // namespace

std::optional<Mishap> rehearse(Body work, std::chrono::seconds processor_time) {
  const pid_t child = fork();
  if (child == 0) run_as_child(work);
  if (child < 0) return std::nullopt;

  int status = 0;
  std::chrono::nanoseconds used{};
  std::chrono::microseconds idle{};
  for (auto pause = 50us; waitpid(child, &status, WNOHANG) == 0;
       pause = std::min(pause * 5 / 4, 5000us)) {
    std::this_thread::sleep_for(pause);
    const auto before = std::exchange(used, processor_time_of(child));
    idle = used == before ? idle + pause : 0us;
    if (used < processor_time && idle < patience) continue;
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
    if (used < processor_time) return std::nullopt;
    return Mishap{true, fmt::format("does not end within {} s", processor_time.count())};
  }
  return mishap_in(status);
}

}  // namespace cube::detail
