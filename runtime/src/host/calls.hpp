// Functions and their calls.
//
// One that may have to wait for other gangs is a coroutine, and so are all that call it. It returns
// its handle at the end of its first turn, and keeps its frame at a place that the caller gives.
#pragma once

#include "host/gang.hpp"

namespace cube::detail::host {

/// `@body`, which runs the kernel for one gang. It takes the context, and its frame's place.
std::string define_body(Module& module);
std::string define_function(Module& module, std::size_t index);

void call_function(Gang& gang, ir::Id id);
void give_results(Gang& gang, ir::Id id);

/// Whether a coroutine has yet to end, and its next turn.
Term is_suspended(Code& code, const Term& handle);
void resume(Code& code, const Term& handle);

}  // namespace cube::detail::host
