#include "client/profile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>

#include "client/queue.hpp"
#include "cube/client/error.hpp"

namespace cube::detail {

struct KernelProfile {
  std::string name;
  Resources resources;
  std::uint64_t shared_bytes;
  double compile_seconds;
  std::string target;
  std::atomic<std::uint64_t> calls = 0;
  /// Captured launches have no time, nor have those still running at the end.
  std::atomic<std::uint64_t> timed_calls = 0;
  std::atomic<double> seconds = 0;
};

namespace {

/// The first three columns.
std::string launches_of(const KernelProfile& row) {
  if (!row.target.empty()) return fmt::format("{:>32}", "precompiled for " + row.target);
  const double seconds = row.seconds;
  return fmt::format("{:>8} {:>11.3f} {:>11.1f}", row.calls.load(), 1e3 * seconds,
                     1e6 * seconds / std::max<std::uint64_t>(row.timed_calls, 1));
}

class Summary {
 public:
  /// Never destroyed, since the destructors of other statics may launch kernels.
  static Summary& instance() {
    static Summary* const summary = [] {
      std::atexit([] { instance().print(); });
      return new Summary;
    }();
    return *summary;
  }

  void add(std::shared_ptr<KernelProfile> row) {
    const std::scoped_lock lock(mutex_);
    rows_.push_back(std::move(row));
  }

 private:
  void print() {
    const std::scoped_lock lock(mutex_);
    std::ranges::stable_sort(rows_, std::greater{}, [](auto& row) {
      return std::pair(row->target.empty(), row->seconds.load());
    });
    std::string text =
        fmt::format("cube: {:>8} {:>11} {:>11} {:>11} {:>9} {:>8} {:>8}  kernel\n", "calls",
                    "total ms", "mean us", "compile ms", "registers", "shared B", "local B");
    for (const auto& row : rows_) {
      text += fmt::format("cube: {} {:>11.1f} {:>9} {:>8} {:>8}  {}\n", launches_of(*row),
                          1e3 * row->compile_seconds, row->resources.registers, row->shared_bytes,
                          row->resources.local_bytes, row->name);
    }
    std::fputs(text.c_str(), stderr);
  }

  std::mutex mutex_;
  std::vector<std::shared_ptr<KernelProfile>> rows_;
};

}  // namespace

std::shared_ptr<KernelProfile> start_profile(const ir::Kernel& kernel, const Resources& resources,
                                             double compile_seconds, std::string target) {
  auto profile = std::make_shared<KernelProfile>(kernel.name, resources, kernel.shared_bytes,
                                                 compile_seconds, std::move(target));
  Summary::instance().add(profile);
  return profile;
}

void LaunchTimes::add(std::shared_ptr<KernelProfile> profile, std::shared_ptr<const Marker> start,
                      std::shared_ptr<const Marker> end) {
  ++profile->calls;
  if (start == nullptr) return;
  collect();
  const std::scoped_lock lock(mutex_);
  pending_.push_back({std::move(profile), std::move(start), std::move(end)});
}

void LaunchTimes::collect() noexcept {
  const std::scoped_lock lock(mutex_);
  try {
    for (; !pending_.empty() && pending_.front().end->is_done(); pending_.pop_front()) {
      const auto& [profile, start, end] = pending_.front();
      profile->seconds += end->seconds_since(*start);
      ++profile->timed_calls;
    }
  } catch (const Error&) {
    pending_.clear();  // The device has failed, which the next sync reports.
  }
}

}  // namespace cube::detail
