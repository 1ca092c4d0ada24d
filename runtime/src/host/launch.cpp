#include "host/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "client/environment.hpp"
#include "cube/client/error.hpp"
#include "ir/default_float_mode.hpp"

namespace cube::detail::host {
namespace {

/// What a kernel may take of a stack that is not known to be large, and what it gets beyond its
/// own needs on a thread of its own.
constexpr std::uint64_t small_stack_bytes = 64 << 10, spare_stack_bytes = 4 << 20;
/// About as many cubes as a large GPU holds at once.
constexpr std::size_t most_added_threads = 4096;
constexpr std::chrono::milliseconds standstill{10};

}  // namespace

std::optional<Worker::Failure> Run::run(Pool& pool,
                                        std::span<const std::unique_ptr<Station>> stations) {
  usual_threads_ = stations.size();
  if (source_.stack_bytes > small_stack_bytes) {
    const std::scoped_lock lock(mutex_);
    add_threads(std::min<std::uint64_t>(usual_threads_, cube_count()));
    if (added_.empty()) {
      throw Error(
          fmt::format("there is no room for a stack of {} bytes; ask for fewer calls with "
                      "cube::recursion_limit",
                      source_.stack_bytes));
    }
  } else if (cube_count() == 1) {
    take_part(stations[0]->worker);
  } else {
    pool.run([&](unsigned thread) { take_part(stations[thread]->worker); });
  }
  join_added_threads();
  return failure_;
}

void Run::take_part(Worker& worker) {
  const DefaultFloatMode float_mode;
  const std::span frames = std::span(worker.frames).first(source_.frames);
  worker.keeps_waiting = [](void* launch) { static_cast<Run*>(launch)->keep_waiting(); };
  worker.launch = this;
  worker.cube_count = cubes_;
  worker.is_busy = false;
  worker.named_barriers = {};
  std::ranges::fill(frames, nullptr);
  for (std::uint64_t first = next_; first < cube_count();) {
    // Long shares keep to one stream of memory, and the short ones at the end even the threads out.
    constexpr std::uint64_t shares_per_thread = 4;
    const std::uint64_t share = (cube_count() - first) / (shares_per_thread * usual_threads_);
    const std::uint64_t end = first + (source_.spins ? 1 : std::max<std::uint64_t>(share, 1));
    if (!next_.compare_exchange_weak(first, end)) continue;
    run_cubes(worker, first, end);
    first = next_;
  }
  for (void* frame : frames) std::free(frame);
}

// That sanitizer looks for a signature in the bytes before the code, where there may be no page.
[[clang::no_sanitize("function")]] void Run::run_cubes(Worker& worker, std::uint64_t first,
                                                       std::uint64_t end) {
  worker.failure = {};
  for (std::uint64_t cube = first; cube < end;) {
    const std::uint64_t row = cube / cubes_[0];
    const std::uint64_t x = cube % cubes_[0];
    const std::uint64_t count = std::min(end - cube, cubes_[0] - x);
    entry_(slots_.data(), &worker, x, x + count, row % cubes_[1], row / cubes_[1]);
    cube += count;
  }
  if (worker.failure.rank == Worker::Failure{}.rank) return;
  const std::scoped_lock lock(mutex_);
  if (failure_ && std::pair(failure_->rank, failed_cube_) < std::pair(worker.failure.rank, first))
    return;
  failure_ = worker.failure;
  failed_cube_ = first;
}

void Run::keep_waiting() {
  // A crowd of waiting threads must leave the processors to those that have work.
  const std::size_t crowd = added_count_ / usual_threads_;
  crowd > 1 ? std::this_thread::sleep_for(crowd * std::chrono::microseconds(100))
            : std::this_thread::yield();
  const std::unique_lock lock(mutex_, std::try_to_lock);
  const std::uint64_t next = next_;
  if (!lock.owns_lock() || next == cube_count()) return;
  if (std::exchange(seen_next_, next) != next) seen_since_ = Clock::now();
  if (Clock::now() - seen_since_ < standstill) return;
  add_threads(std::min<std::uint64_t>(usual_threads_ + added_.size(), cube_count() - next));
  seen_since_ = Clock::now();
  if (added_.size() < most_added_threads || std::exchange(has_warned_, true)) return;
  warn(fmt::format(
      "{} cubes are waiting, and the host device runs no more at once. If they wait for "
      "later ones, this launch will not end",
      usual_threads_ + added_.size()));
}

void Run::add_threads(std::size_t count) {
  const auto work = [this] { take_part(std::make_unique_for_overwrite<Station>()->worker); };
  while (count-- > 0 && added_.size() < most_added_threads) {
    auto thread = std::make_unique<Thread>(source_.stack_bytes + spare_stack_bytes, work);
    if (!thread->has_started()) return;
    added_.push_back(std::move(thread));
    ++added_count_;
  }
}

/// One that is still running may add more.
void Run::join_added_threads() {
  for (std::size_t joined = 0;; ++joined) {
    std::unique_lock lock(mutex_);
    if (joined == added_.size()) return;
    const std::unique_ptr<Thread> ending = std::move(added_[joined]);
    lock.unlock();
  }
}

}  // namespace cube::detail::host
