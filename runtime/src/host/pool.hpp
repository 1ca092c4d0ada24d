// The threads that run cubes. OpenMP's and TBB's pools would have to be linked into every program,
// and neither survives a fork.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "cube/twin/twin.hpp"

namespace cube::detail::host {

/// Takes the number of a thread, and shares out the work itself.
using Job = FunctionRef<void(unsigned thread)>;

/// The processors that this thread may run on, unless `CUBE_HOST_THREADS` gives another number.
unsigned thread_count();

/// One thread uses it at a time.
class Pool {
 public:
  /// That counts the caller's. The others start when they are first needed.
  explicit Pool(unsigned threads) : size_(threads) {}
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  /// Runs the job on this thread, and on each other one that wakes before that is over.
  void run(Job job);

 private:
  void serve(unsigned thread, std::uint32_t seen);

  /// In `inside_`, above the count of helpers that are in the job.
  static constexpr std::uint32_t is_open = 1U << 31;

  unsigned size_;
  std::vector<std::thread> helpers_;
  /// Of the process that has those threads.
  int process_ = 0;
  const Job* job_ = nullptr;
  std::atomic<std::uint32_t> jobs_ = 0, inside_ = 0;
  std::atomic<bool> is_ending_ = false;
};

/// A thread with a stack of a given size. Its destructor waits for it.
class Thread {
 public:
  Thread(std::uint64_t stack_bytes, std::function<void()> work);
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  ~Thread();

  [[nodiscard]] bool has_started() const { return has_started_; }

 private:
  std::function<void()> work_;
  pthread_t handle_ = {};
  bool has_started_;
};

}  // namespace cube::detail::host
