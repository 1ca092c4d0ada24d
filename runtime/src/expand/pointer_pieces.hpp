// A copy may take a pointer in pieces, and a piece has no value that a device could hold.
//
// Pieces stay in cells, which costs nothing if they come together again in straight code. If one
// meets a join, a call or memory first, the kernel is expanded again. A `memcpy` then moves what it
// cuts to memory, where it is a number, and any other cut is a failed check.
#pragma once

#include "expand/access.hpp"

namespace cube::detail {

/// Comes before a `memcpy` reads or writes `size` bytes there.
void spill_cut_pointers(Scope& scope, const Site& site, std::size_t size, Value other_end);

/// Marks the pieces among the cells that were read there, or replaces them with numbers.
void take_pieces(Scope& scope, const Site& source, std::span<Cell> cells, bool is_untyped);

/// Comes after a copy has written there. What is whole again may be left over like any pointer.
void mend_pieces(Scope& scope, const Site& target, std::size_t size);

}  // namespace cube::detail
