// Accesses that become instructions: to global, shared, local and constant memory.
#pragma once

#include <numeric>

#include "expand/cells.hpp"

namespace cube::detail {

/// A checked place in device memory.
struct MemoryAccess {
  ir::Id memory;
  Place place;
  Value guard = lit(true);
  /// Whether it is part of copying a whole object, some of which may have no value.
  bool copies_object = false;
  /// What the type of the object says of a bare address.
  std::uint64_t alignment = 1;

  [[nodiscard]] MemoryAccess moved_by(std::uint64_t bytes) const {
    MemoryAccess moved = *this;
    moved.place.offset += bytes;
    moved.alignment = std::gcd(alignment, bytes);
    return moved;
  }
};

/// The memory, index and guard that the instruction for an access of `size` bytes starts with.
ir::Ids access_operands(Scope& scope, const MemoryAccess& access, std::uint64_t size);

Value load_memory(Scope& scope, const MemoryAccess& access, ir::Type type);
void store_memory(Scope& scope, const MemoryAccess& access, Value value);

/// A byte of the memory that the cells of a root spill to.
MemoryAccess local_memory(Scope& scope, RootId root, std::uint64_t byte);

/// The same for a place in them.
MemoryAccess local_memory(Scope& scope, const Place& place);

/// Stores cells, which stand for the root from `byte` on, in its local memory.
void store_cells(Scope& scope, RootId root, std::uint64_t byte, std::span<const Cell> cells);

/// Moves part of a root to local memory, where a device value can index it.
void spill(Scope& scope, RootId root, Extent bytes);

/// Constant memory that holds these bytes.
ir::Id constant_memory(Scope& scope, std::string bytes, const char* name);
/// The same, shared with nothing else.
ir::Id new_table(Scope& scope, std::string bytes, const char* name, std::uint32_t alignment = 1);

}  // namespace cube::detail
