#include "client/live_memory.hpp"

#include <algorithm>
#include <iterator>

namespace cube::detail {

void LiveMemory::add(const Allocation& allocation, std::uint64_t size) {
  const std::scoped_lock lock(mutex_);
  entries_.emplace(allocation.address(), Entry{&allocation, size});
}

void LiveMemory::remove(const Allocation& allocation) {
  const std::scoped_lock lock(mutex_);
  auto entry = entries_.lower_bound(allocation.address());
  while (entry->second.allocation != &allocation) ++entry;
  entries_.erase(entry);
}

bool LiveMemory::holds(std::uint64_t address, std::uint64_t size, bool is_written) const {
  const std::scoped_lock lock(mutex_);
  return std::any_of(std::reverse_iterator(entries_.upper_bound(address)), entries_.rend(),
                     [&](const auto& one) {
                       const auto& [start, entry] = one;
                       return size <= entry.size && address - start <= entry.size - size &&
                              !(is_written && entry.allocation->is_read_only());
                     });
}

}  // namespace cube::detail
