#pragma once

#include <mutex>
#include <set>

#include "cuda/failures.hpp"
#include "cuda/memory.hpp"

namespace cube::detail::cuda {

/// What a graph needs for as long as it may run: its arrays, and records for its checks.
class Recording {
 public:
  explicit Recording(std::shared_ptr<RecordStore> records) : failures_(std::move(records)) {}

  void keep(const CudaAllocation& allocation) {
    Owner owner = allocation.share();
    const std::scoped_lock lock(mutex_);
    owners_.insert(std::move(owner));
  }

  FailureRecord* watch(const CudaKernel& kernel, const CallSite& site) {
    const std::scoped_lock lock(mutex_);
    return failures_.watch(kernel, site);
  }

  std::optional<std::string> take_failure() {
    const std::scoped_lock lock(mutex_);
    return failures_.take_failure();
  }

  void add_names(std::set<std::string>& names) {
    const std::scoped_lock lock(mutex_);
    failures_.add_names(names);
  }

  /// Expires with `end_capture`.
  std::weak_ptr<void> capture() {
    const std::scoped_lock lock(mutex_);
    return capture_;
  }

  void end_capture() {
    const std::scoped_lock lock(mutex_);
    capture_.reset();
  }

 private:
  std::mutex mutex_;
  std::set<Owner, std::owner_less<>> owners_;
  FailureLog failures_;
  std::shared_ptr<void> capture_ = std::make_shared<char>();
};

}  // namespace cube::detail::cuda
