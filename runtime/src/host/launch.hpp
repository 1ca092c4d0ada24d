#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <optional>

#include "client/device.hpp"
#include "host/emit.hpp"
#include "host/pool.hpp"
#include "host/worker.hpp"

namespace cube::detail::host {

/// A thread's `Worker`, with room for shared memory.
struct Station {
  Worker worker;
  std::array<std::byte, max_shared_bytes> shared;
};
static_assert(offsetof(Station, shared) == sizeof(Worker));

/// One launch. Threads take its cubes in rising order, so a cube that waits for an earlier one
/// finds that done or running. If cubes seem to wait for later ones, it starts more threads.
class Run {
 public:
  Run(const Source& source, Entry entry, const Grid& cubes, std::span<const std::uint64_t> slots)
      : source_(source), entry_(entry), cubes_(cubes), slots_(slots) {}

  /// There is a station for each of the pool's threads. Gives the failure that ranks first, and of
  /// those the one in the earliest cube.
  std::optional<Worker::Failure> run(Pool& pool,
                                     std::span<const std::unique_ptr<Station>> stations);

 private:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::uint64_t cube_count() const {
    return std::uint64_t{cubes_[0]} * cubes_[1] * cubes_[2];
  }
  void take_part(Worker& worker);
  void run_cubes(Worker& worker, std::uint64_t first, std::uint64_t end);
  void keep_waiting();
  /// With the lock held.
  void add_threads(std::size_t count);
  void join_added_threads();

  const Source& source_;
  Entry entry_;
  Grid cubes_;
  std::span<const std::uint64_t> slots_;
  std::size_t usual_threads_ = 1;
  std::atomic<std::uint64_t> next_ = 0;
  std::atomic<std::size_t> added_count_ = 0;

  std::mutex mutex_;
  std::vector<std::unique_ptr<Thread>> added_;
  /// What `next_` was when a waiting cube last looked, and since when it has been that.
  std::uint64_t seen_next_ = 0;
  Clock::time_point seen_since_;
  bool has_warned_ = false;
  std::optional<Worker::Failure> failure_;
  std::uint64_t failed_cube_ = 0;
};

}  // namespace cube::detail::host
