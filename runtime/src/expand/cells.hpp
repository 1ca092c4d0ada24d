// Between values and the bytes of objects.
#pragma once

#include <span>

#include "expand/places.hpp"

namespace cube::detail {

/// How many cells a value fills.
constexpr std::size_t size_of(Value value) {
  return is_pointer(value) ? 8 : ir::size_of(value.scalar);
}

constexpr bool is_spilled(const Cell& cell) { return cell.value.kind == ValueKind::Spilled; }

/// Whether the cells start with all the bytes of one value, in order.
bool starts_whole(std::span<const Cell> cells);

inline bool starts_pointer(const Cell& cell) { return is_pointer(cell.value) && cell.part == 0; }
/// A pointer goes to memory whole or not at all, since a part of one has no value.
inline bool continues_pointer(const Cell& cell) { return is_pointer(cell.value) && cell.part != 0; }

/// The same as `number_in`, but a bare address counts too. A number that has shared its bytes with
/// a pointer comes back as one, from memory or from a function.
Value bits_in(Scope& scope, Value value);

/// The value that the cells make up. It is unset only if all of them are.
Value assemble(Scope& scope, std::span<const Cell> cells, Scalar scalar);

/// A union that native code filled holds its pointers as plain bytes. This says that the cells at
/// a byte of the object are no such pointer, since a number was put there.
bool holds_number(const Root& object, std::size_t byte, std::span<const Cell> cells);

/// Fills the cells with the bytes of the value.
void split(Value value, std::span<Cell> cells);

/// Calls `visit` with each value in the cells, or each byte of one that is there only in part.
void for_each_value(Scope& scope, std::span<const Cell> cells,
                    FunctionRef<void(std::size_t offset, Value value)> visit);

}  // namespace cube::detail
