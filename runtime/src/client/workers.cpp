#include "client/workers.hpp"

#include <algorithm>
#include <utility>

namespace cube::detail {

void Workers::start(std::function<void()> job) {
  // NVRTC takes some hundreds of megabytes for a large kernel.
  constexpr unsigned max_threads = 16;
  const std::scoped_lock lock(mutex_);
  jobs_.push_back(std::move(job));
  if (running_ == std::clamp(std::thread::hardware_concurrency(), 1U, max_threads)) return;
  threads_.emplace_back([this] { work(); });
  ++running_;
}

void Workers::finish() {
  threads_.clear();
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void Workers::work() {
  std::unique_lock lock(mutex_);
  while (!jobs_.empty()) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    std::exception_ptr failure;
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = std::move(failure);
  }
  --running_;
}

}  // namespace cube::detail
