// One space of addresses over all of a unit's memories.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/state.hpp"

namespace cube::detail::cpu {

/// The object that an address is in.
struct Found {
  /// Nothing for global memory.
  std::optional<ir::Id> memory;
  /// Where the object starts in its own space, and how far into it the address is.
  std::uint64_t start, byte;
};

/// Nothing unless `size` bytes there are in one object of shared, local or constant memory that
/// is alive and this unit's to reach. Any other address counts as one of global memory.
std::optional<Found> find_object(const Unit& unit, std::uint64_t address, std::uint64_t size);

}  // namespace cube::detail::cpu
