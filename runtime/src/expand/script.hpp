#pragma once

#include <span>

#include "cube/detail/lowering.hpp"

namespace cube::detail {

/// Does what the twin would that the script was made from.
void run_script(Scope& scope, const ScriptTables& tables, const char* script,
                std::span<const Value> arguments);

}  // namespace cube::detail
