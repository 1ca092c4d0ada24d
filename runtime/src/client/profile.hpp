// The summary of each kernel's launches that `CUBE_LOG` prints when the program ends.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "client/device.hpp"

namespace cube::detail {

class Marker;

/// Adds a row to the summary. A kernel that is only precompiled gives the name of its target.
std::shared_ptr<KernelProfile> start_profile(const ir::Kernel& kernel, const Resources& resources,
                                             double compile_seconds, std::string target = "");

/// The launches of one queue whose times are not yet in their profiles.
class LaunchTimes {
 public:
  LaunchTimes() = default;
  LaunchTimes(const LaunchTimes&) = delete;
  LaunchTimes& operator=(const LaunchTimes&) = delete;
  ~LaunchTimes() { collect(); }

  void add(std::shared_ptr<KernelProfile> profile, std::shared_ptr<const Marker> start,
           std::shared_ptr<const Marker> end);
  /// Takes in those that have finished.
  void collect() noexcept;

 private:
  struct Pending {
    std::shared_ptr<KernelProfile> profile;
    std::shared_ptr<const Marker> start, end;
  };

  std::mutex mutex_;
  std::deque<Pending> pending_;
};

}  // namespace cube::detail
