#pragma once

#include <cstdint>
#include <map>
#include <mutex>

#include "client/device.hpp"

namespace cube::detail {

/// The device's allocations that are alive, which an address must lead into. Wrapped ones may
/// overlap.
class LiveMemory {
 public:
  void add(const Allocation& allocation, std::uint64_t size);
  void remove(const Allocation& allocation);

  /// Whether one allocation has all of these bytes, and allows the access.
  [[nodiscard]] bool holds(std::uint64_t address, std::uint64_t size, bool is_written) const;

 private:
  struct Entry {
    const Allocation* allocation;
    std::uint64_t size;
  };

  mutable std::mutex mutex_;
  std::multimap<std::uint64_t, Entry> entries_;
};

}  // namespace cube::detail
