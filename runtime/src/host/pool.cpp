#include "host/pool.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <memory>

#include "client/environment.hpp"

namespace cube::detail::host {
namespace {

/// Waking takes about as long, so it is better to stay awake between launches that follow closely.
constexpr std::chrono::microseconds patience{50};

/// Gives the next value.
std::uint32_t await_change(const std::atomic<std::uint32_t>& number, std::uint32_t old) {
  const auto end = std::chrono::steady_clock::now() + patience;
  while (number == old && std::chrono::steady_clock::now() < end) {
  }
  number.wait(old);
  return number;
}

}  // namespace

unsigned thread_count() {
  constexpr unsigned most = 4096;
  if (const auto asked = count_in_environment("CUBE_HOST_THREADS", most)) return *asked;
  std::vector<cpu_set_t> allowed(most / CPU_SETSIZE);
  const std::size_t bytes = allowed.size() * sizeof(cpu_set_t);
  sched_getaffinity(0, bytes, allowed.data());
  return std::max(CPU_COUNT_S(bytes, allowed.data()), 1);
}

Pool::~Pool() {
  if (getpid() != process_) {
    // After a fork their handles may be those of new threads, so they are forgotten.
    for (std::thread& helper : helpers_) std::construct_at(&helper);
    return;
  }
  is_ending_ = true;
  ++jobs_;
  jobs_.notify_all();
  for (std::thread& helper : helpers_) helper.join();
}

void Pool::run(Job job) {
  while (helpers_.size() + 1 < size_) {
    process_ = getpid();
    helpers_.emplace_back(&Pool::serve, this, helpers_.size() + 1, jobs_.load());
  }
  job_ = &job;
  inside_ = is_open;
  ++jobs_;
  jobs_.notify_all();
  job(0);
  for (std::uint32_t left = inside_ &= ~is_open; left != 0;) left = await_change(inside_, left);
}

void Pool::serve(unsigned thread, std::uint32_t seen) {
  while (true) {
    seen = await_change(jobs_, seen);
    if (is_ending_) return;
    std::uint32_t state = inside_;
    while ((state & is_open) != 0 && !inside_.compare_exchange_weak(state, state + 1)) {
    }
    if ((state & is_open) == 0) continue;
    (*job_)(thread);
    if (--inside_ == 0) inside_.notify_one();
  }
}

Thread::Thread(std::uint64_t stack_bytes, std::function<void()> work) : work_(std::move(work)) {
  const auto start = [](void* thread) -> void* {
    static_cast<Thread*>(thread)->work_();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, stack_bytes);
  has_started_ = pthread_create(&handle_, &attributes, start, this) == 0;
  pthread_attr_destroy(&attributes);
}

Thread::~Thread() {
  if (has_started_) pthread_join(handle_, nullptr);
}

}  // namespace cube::detail::host
