// How a check that fails on the GPU reaches the host: the kernel stores a record in host memory,
// which the next sync looks at. So a sync copies nothing, and a check that holds costs nothing.
#pragma once

#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <unordered_map>

#include "client/call_site.hpp"
#include "cuda/cuda_kernel.hpp"

namespace cube::detail::cuda {

/// Hands out zeroed records. Pinned memory is slow to allocate, so they come from shared slabs.
class RecordStore {
 public:
  explicit RecordStore(Context context) : context_(context) {}

  std::span<FailureRecord> take(std::size_t count);
  void give_back(std::span<FailureRecord> records);
  /// Quicker than asking each log. Where records are many, it looks only every so many
  /// microseconds.
  [[nodiscard]] bool shows_failure();

 private:
  Context context_;
  std::mutex mutex_;
  std::vector<std::shared_ptr<void>> slabs_;
  /// The part of each slab that has been handed out.
  std::vector<std::span<FailureRecord>> used_;
  std::span<FailureRecord> unused_;
  std::chrono::steady_clock::time_point next_look_;
  std::multimap<std::size_t, FailureRecord*> returned_;
};

/// The records of the kernels that one stream, or one graph, launches. It has no lock of its own.
class FailureLog {
 public:
  explicit FailureLog(std::shared_ptr<RecordStore> store) : store_(std::move(store)) {}
  FailureLog(const FailureLog&) = delete;
  FailureLog& operator=(const FailureLog&) = delete;
  ~FailureLog();

  /// Notes a launch, and gives the records for it.
  FailureRecord* watch(const CudaKernel& kernel, const CallSite& site);
  [[nodiscard]] std::uint64_t launch_count() const { return launch_count_; }
  /// Stops watching the first `launch_count` launches, which have finished.
  void forget(std::uint64_t launch_count);

  /// Clears the records that are set, and describes the first.
  std::optional<std::string> take_failure();
  /// Of the kernels that are watched.
  void add_names(std::set<std::string>& names) const;

 private:
  struct Entry {
    const CudaKernel* kernel;
    std::span<FailureRecord> records;
    /// Zero while it is not watched.
    std::uint64_t last_launch = 0;
    /// Those of its launches since it was last not watched.
    std::vector<CallSite> sites = {};
  };

  std::shared_ptr<RecordStore> store_;
  std::unordered_map<const CudaKernel*, Entry> entries_;
  /// In the order of their first launches.
  std::vector<Entry*> watched_;
  std::uint64_t launch_count_ = 0;
};

}  // namespace cube::detail::cuda
