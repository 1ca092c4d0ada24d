#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "client/device.hpp"
#include "cube/twin.hpp"

namespace cube::detail {

/// What the copies of a `Client` share: the device, and the kernels compiled for it.
class Queue {
 public:
  explicit Queue(std::shared_ptr<Device> device) : device_(std::move(device)) {}

  [[nodiscard]] const std::shared_ptr<Device>& device() const { return device_; }

  /// Compiles once for each key, however many threads ask. Other keys are not held up.
  Executable& find_or_compile(const std::string& key,
                              FunctionRef<std::unique_ptr<Executable>()> compile) {
    Entry& entry = [&]() -> Entry& {
      const std::scoped_lock lock(mutex_);
      return kernels_[key];
    }();
    if (!entry.ready.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(entry.mutex);
      if (entry.executable == nullptr) entry.executable = compile();
      entry.ready.store(true, std::memory_order_release);
    }
    return *entry.executable;
  }

 private:
  struct Entry {
    std::atomic<bool> ready = false;
    std::mutex mutex;
    std::unique_ptr<Executable> executable;
  };

  std::shared_ptr<Device> device_;
  std::mutex mutex_;
  std::unordered_map<std::string, Entry> kernels_;
};

}  // namespace cube::detail
