#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "expand/roots.hpp"

namespace cube::detail {

/// Which bytes of the cube's shared memory are taken.
struct SharedLayout {
  struct Block {
    ir::Id memory;
    std::uint64_t start, end;
  };

  /// In order of their start.
  std::vector<Block> taken;
  /// The most that has been taken at once.
  std::uint64_t bytes = 0;
  /// The memories that must not be used any more.
  std::vector<ir::Id> freed;
  /// For a memory, the root that stands for it in all the cubes of the cluster.
  std::map<ir::Id, RootId> in_cluster;

  /// The first gap that is large enough.
  [[nodiscard]] std::uint64_t find_room(std::uint64_t size, std::uint64_t alignment) const {
    std::uint64_t start = 0;
    for (const Block& block : taken) {
      if (start + size <= block.start) break;
      start = std::max(start, (block.end + alignment - 1) / alignment * alignment);
    }
    return start;
  }

  [[nodiscard]] bool is_freed(ir::Id memory) const {
    return std::ranges::count(freed, memory) != 0;
  }
};

}  // namespace cube::detail
