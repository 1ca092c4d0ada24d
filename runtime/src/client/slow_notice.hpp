#pragma once

#include <chrono>
#include <condition_variable>
#include <string>
#include <thread>

#include "client/environment.hpp"

namespace cube::detail {

/// Writes a line to standard error if it still exists after `patience`, so that a long wait does
/// not look like a hang.
class SlowNotice {
 public:
  explicit SlowNotice(std::string line,
                      std::chrono::milliseconds patience = std::chrono::seconds(5))
      : watcher_([line = std::move(line), patience](const std::stop_token& stop) {
          std::mutex mutex;
          std::unique_lock lock(mutex);
          std::condition_variable_any().wait_for(lock, stop, patience, [] { return false; });
          if (!stop.stop_requested()) warn(line);
        }) {}

 private:
  std::jthread watcher_;
};

}  // namespace cube::detail
