#pragma once

#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace cube::detail {

/// Runs jobs on up to one thread for each processor. One thread gives it the jobs.
class Workers {
 public:
  void start(std::function<void()> job);
  /// Waits for all the jobs, and throws what the first one to fail threw. The destructor waits too.
  void finish();

 private:
  void work();

  std::mutex mutex_;
  std::deque<std::function<void()>> jobs_;
  unsigned running_ = 0;
  std::exception_ptr failure_;
  /// Last, so that they are joined first.
  std::vector<std::jthread> threads_;
};

}  // namespace cube::detail
