// From a pointer to the bytes that it leads to.
#pragma once

#include <optional>

#include "expand/memory.hpp"

namespace cube::detail {

/// Bytes that have been checked, and can be read or written.
struct Site {
  /// `no_root` if a check is sure to have failed: reads then give zero, and writes do nothing.
  RootId root = no_root;
  /// Into the cells or the host memory of the root, unless there is a `memory`.
  std::uint64_t byte = 0;
  std::optional<MemoryAccess> memory = {};
  bool comptime = false;
};

enum class Intent : std::uint8_t { Read, Write };

using Use = FunctionRef<Value(const Site&)>;

/// Checks an access of `size` bytes, and expands `use` for each target that it may have.
Value access(Scope& scope, const Place& place, std::uint64_t size, Intent intent, Use use);

/// Makes the checks of an access, and gives the condition under which it may go ahead.
Value check_bounds(Scope& scope, const Place& place, std::uint64_t size);

/// Takes a bare address to be aligned as an object of this type is.
void trust_type(const Scope& scope, Site& target, const TypeInfo& type);

[[noreturn]] void refuse_in_memory(Scope& scope, const TypeInfo& type);

/// Reads a one-cell `type` at `offset` from the target. `width` is that of a line in memory.
Value read(Scope& scope, const Site& source, std::uint64_t offset, const TypeInfo& type,
           unsigned width = 1);
void write(Scope& scope, const Site& target, std::uint64_t offset, std::span<const Cell> cells);

/// The text at a pointer, up to `size` bytes or a zero. Nothing if it is not known.
std::optional<std::string> known_text(Scope& scope, Value pointer,
                                      std::size_t size = ~std::size_t{0});

/// The same up to a zero. Refuses text that is not known, naming it as `what`.
std::string required_text(Scope& scope, Value pointer, std::string_view what);

}  // namespace cube::detail
