// The peers of the host suite that use OpenMP. They are compiled for the processor that builds
// them, and so are in a module that only that suite loads.
#pragma once

#include "workload.hpp"

namespace bench {

struct OpenMpPeers {
  void (*use_threads)(int count);
  const std::map<std::string, Workload>& (*workloads)();
  /// Each thread copies its share.
  void (*copy)(std::byte* target, const std::byte* source, std::size_t bytes);
  void (*empty_region)();
};

}  // namespace bench
