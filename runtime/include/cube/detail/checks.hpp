// What a library needs to make checks of its own, and to leave out those of the launch.
//
// A `format` is a literal in which `{}` stands for `first`, and then for `second`.
#pragma once

#include <cstddef>

#include "cube/twin/expand_element.hpp"

namespace cube::detail {

/// Whether the calling code gets checks. Comptime. On the host, it does.
[[cube::same_on_host]] inline bool checks_are_on() { return true; }
Value __expand_checks_are_on(Scope& scope);

/// The rest of the calling function, and all that it calls, gets no checks on a GPU.
[[cube::same_on_host]] inline void drop_checks() {}
void __expand_drop_checks(Scope& scope);

/// From here on, a change to what an argument refers to is refused, since the host would not see
/// it.
[[cube::same_on_host]] inline void keep_referents() {}
void __expand_keep_referents(Scope& scope);

/// Throws `Error` on the host, and is a check in a kernel.
[[cube::same_on_host]] void require_that(bool condition, const char* format, std::size_t first = 0,
                                         std::size_t second = 0);
void __expand_require_that(Scope& scope, Value condition, Value format, Value first, Value second);

/// Throws `Error` on the host, and at expansion in a kernel, where every argument is comptime.
[[cube::same_on_host]] void require_comptime(bool condition, const char* format,
                                             std::size_t first = 0, std::size_t second = 0);
void __expand_require_comptime(Scope& scope, Value condition, Value format, Value first,
                               Value second);

/// What the shared memory that holds `item` starts at a multiple of. Comptime.
std::size_t shared_alignment(const void* item);
Value __expand_shared_alignment(Scope& scope, Value item);

}  // namespace cube::detail
