// Running host code during expansion.
#pragma once

#include <optional>

#include "cube/detail/lowering.hpp"
#include "expand/roots.hpp"

namespace cube::detail {

/// Whether a call can be made now: its arguments are known, and one is comptime.
bool can_evaluate(Scope& scope, const NativeCall& native, Elements arguments);

/// Makes the call on the host. `can_evaluate` must hold.
Value call_natively(Scope& scope, const NativeCall& native, Elements arguments);

/// Where a pointer leads on the host, if it leads to one known place there.
std::optional<std::uint64_t> host_address(Scope& scope, Value pointer);

[[noreturn]] void refuse_contested(Scope& scope, RootId root);

}  // namespace cube::detail
