// Calling a function natively, on the kernel's own objects.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "expand/evaluation.hpp"

namespace cube::detail {

/// Whether the arguments are known, one is comptime, and the types let the call change nothing that
/// a device condition contests or the kernel's caller owns.
bool can_evaluate(Scope& scope, const KnownCall& call);

/// Whether all that native code could reach is known too, and it could change nothing of that kind.
bool can_call_natively(Scope& scope, const KnownCall& call);

/// Whether it is a method that may change its object, and must not.
bool changes_protected_object(Scope& scope, const KnownCall& call);

/// The objects that the call may change, or whose heap it may.
std::vector<RootId> changed_by(Scope& scope, const KnownCall& call);

/// Whether it is a destructor that only frees a comptime object's heap, on one of several paths.
/// That must happen once, so it is left to the last.
bool is_destroyed_elsewhere(Scope& scope, const KnownCall& call);

struct NativeResult {
  Value value;
  /// What it threw instead.
  std::optional<std::string> exception;
};

NativeResult call_natively(Scope& scope, const KnownCall& call);

}  // namespace cube::detail
