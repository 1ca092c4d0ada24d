// Between pointers, which exist at expansion, and addresses, which a device can store.
#pragma once

#include <optional>

#include "expand/places.hpp"
#include "expand/shown_addresses.hpp"

namespace cube::detail {

/// A function, or one vptr of a class, whose address a device has been given.
struct Code {
  ErasedTwin twin = nullptr;
  std::uint64_t signature = 0;
  const TypeInfo* type = nullptr;
  std::size_t vptr_offset = 0;

  bool operator==(const Code&) const = default;
};

struct Addresses {
  /// The root of all bare addresses, once there is one.
  RootId anywhere = no_root;
  /// While paths are joined, no further object can be moved to memory.
  bool is_joining = false;
  /// Whether the kernel has seen a stand-in as an integer, and a real address.
  bool has_shown_stand_in = false, has_shown_address = false;
  ShownAddresses shown;
};

/// What a bare address leads to. It has no bounds.
Place place_at(Scope& scope, Value address);
Value pointer_at(Scope& scope, Value address);

/// The pointer that cells with this value hold. It may have been copied as a number.
Value as_pointer(Scope& scope, Value value);

/// The address, for which the object is moved to memory.
Value address_of(Scope& scope, Value pointer);

/// Whether a bare address could lead there, as things stand. If so, `peek_address` gives it.
bool may_be_addressed(const Scope& scope, const Place& place);
Value peek_address(Scope& scope, const Place& place);

/// The same, to compare with `other`. If that is bare, it may have the host's address of the place.
Value address_beside(Scope& scope, const Place& place, const Place& other);

[[noreturn]] void refuse_host_method(Scope& scope);

/// A number that orders and tells apart places as their addresses would, and costs nothing.
Value stand_in_address(Scope& scope, const Place& place);

/// Comes before the kernel, or a function that it is handed to, sees the stand-in of a local.
void note_shown(Scope& scope, RootId local);

/// The local whose stand-in this is known to be, if any.
RootId local_shown_as(const Scope& scope, Value integer);

/// Tells a local from every other that is alive, those of other calls of its function too.
Value object_number(Scope& scope, RootId local);

/// Moves all of an object to memory that memory can hold, and so all that it points to. Gives
/// whether there was anything left to move.
bool move_to_memory(Scope& scope, RootId object);

/// The address of a `Function` or `DynamicType` root.
std::uint64_t identity_of(const Root& code);

}  // namespace cube::detail
