// Unions, and the operands of memcpy, are read as plain words. On the host some of those are
// pointers, and must be read as such, or the host's address would reach a device as a number.
#pragma once

#include "expand/access.hpp"

namespace cube::detail {

/// Whether the leaf is a plain word that has room for a pointer.
bool may_hide_pointer(const TypeInfo& leaf);

/// Such a word of a copy from host memory. `copied` is the type of all that is copied, or `u8`. If
/// neither that nor the source's root has a type to go by, `target_holds_pointers` decides.
Value read_host_word(Scope& scope, const Site& source, std::uint64_t offset, const TypeInfo& word,
                     const TypeInfo& copied, bool target_holds_pointers);

/// Any leaf of an object that native code has made, as a comptime value.
Value read_native_leaf(Scope& scope, const std::byte* object, const TypeInfo& type,
                       std::size_t offset, const TypeInfo& leaf, RootId owner);

}  // namespace cube::detail
