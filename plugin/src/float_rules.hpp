// What clang's flags and pragmas allow arithmetic on floats, as `cube/detail/float_rules.hpp` says
// it.
#pragma once

#include "clang.hpp"

namespace cube::plugin {

struct FloatRules {
  unsigned allowed = 0, forbidden = 0;
  bool are_callers = false;

  bool operator==(const FloatRules&) const = default;
};

/// Those that hold in a function wherever no pragma does.
FloatRules float_rules_of(const FunctionDecl* function);

/// Those of an operator or a call in `function`, if a pragma has set them.
std::optional<FloatRules> pragma_rules_of(const Expr* operation, const FunctionDecl* function);

}  // namespace cube::plugin
