// What native code can do to other objects through one of some type.
#pragma once

#include "text.hpp"

namespace cube::plugin {

/// Whether other objects can be changed through one of this type, even if it is const, as through
/// an iterator or a `shared_ptr`.
bool leads_to_writable(const ASTContext& context, QualType type);

/// Whether the user has marked a part `mutable`. A lock does not count: it is left as it was found.
bool has_users_mutable(const ASTContext& context, QualType type);
bool is_lock(const CXXRecordDecl* record);

/// Whether it may hold pointers elsewhere than in its own fields, as a `std::function` or a vector
/// of pointers does.
bool hides_pointers(const ASTContext& context, QualType type);

}  // namespace cube::plugin
