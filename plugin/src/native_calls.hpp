// Which functions run on the host when their arguments are comptime, and how they are called.
#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// Gives each twin the traits of those that it calls, at any depth.
void complete_traits(ArrayRef<Twin*> twins);

/// Whether a call with comptime arguments is computed at once. Any other function is as well served
/// by its twin, and a thunk would only add to the build.
bool may_run_on_host(const Twin& twin);

/// Whether it is then called natively. If not, its twin is evaluated, under the limits on depth.
bool has_thunk(const Twin& twin);

/// Writes the function's `NativeCall` constant, and gives its name.
Code define_native_call(Unit& unit, const FunctionDecl* function, bool with_thunk);

}  // namespace cube::plugin
