// Which calls are evaluated when their arguments are comptime, and how they are made natively.
#pragma once

#include "unit.hpp"

namespace cube::plugin {

/// Gives each twin the traits of those that it calls, at any depth.
void complete_traits(ArrayRef<Twin*> twins);

/// Whether a call with comptime arguments is computed at once. Any other function is as well served
/// by its twin, and a thunk would only add to the build.
bool may_run_on_host(const Twin& twin);

/// Whether taking the function's address is sure to link.
bool has_symbol(Unit& unit, const FunctionDecl* function);

/// Each writes a `NativeCall` constant, and gives its name. The second is for whichever overrider a
/// comptime object has.
Code define_native_call(Unit& unit, const Twin& twin);
Code define_virtual_call(Unit& unit, const CXXMethodDecl* method);

}  // namespace cube::plugin
