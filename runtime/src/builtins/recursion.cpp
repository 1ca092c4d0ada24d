#include "cube/kernel/recursion.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "builtins/operands.hpp"

namespace cube {

void recursion_limit(std::uint32_t /*depth*/) { detail::device_only("recursion_limit"); }
void __expand_recursion_limit(Scope& scope, ExpandElement depth) {
  const std::uint64_t asked = detail::require_known(scope, depth, "the limit of recursion");
  if (asked == 0 || asked > detail::ir::most_call_limit) {
    twin::refuse(scope, fmt::format("calls can be let nest from 1 to {} deep, not {}",
                                    detail::ir::most_call_limit, asked));
  }
  scope.functions.asked_limit =
      std::max(scope.functions.asked_limit, static_cast<std::uint32_t>(asked));
}

}  // namespace cube
