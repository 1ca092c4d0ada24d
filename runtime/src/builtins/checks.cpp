#include "cube/detail/checks.hpp"

#include <fmt/format.h>

#include "builtins/operands.hpp"
#include "cube/client/error.hpp"
#include "cube/detail/plugin.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/places.hpp"
#include "expand/scope.hpp"

namespace cube::detail {

Value __expand_checks_are_on(Scope& scope) { return lit(scope.checks()); }

void __expand_drop_checks(Scope& scope) { scope.calls.top().drops_checks = true; }

void __expand_keep_referents(Scope& scope) { scope.declared.keeps_referents = true; }

void require_that(bool condition, const char* format, std::size_t first, std::size_t second) {
  if (!condition) throw Error(fmt::format(fmt::runtime(format), first, second));
}

void __expand_require_that(Scope& scope, Value condition, Value format, Value first, Value second) {
  if (is_known(condition) && condition.bits != 0) return;
  guard(scope, condition, known_text(scope, format).value(), first, second);
}

void require_comptime(bool condition, const char* format, std::size_t first, std::size_t second) {
  require_that(condition, format, first, second);
}

void __expand_require_comptime(Scope& scope, Value condition, Value format, Value first,
                               Value second) {
  if (require_known(scope, condition, "this requirement") != 0) return;
  twin::refuse(scope, fmt::format(fmt::runtime(known_text(scope, format).value()),
                                  require_known(scope, first, "the number in this message"),
                                  require_known(scope, second, "the number in this message")));
}

std::size_t shared_alignment(const void* /*item*/) { device_only("shared_alignment"); }

Value __expand_shared_alignment(Scope& scope, Value item) {
  return select_place(scope, item, [&](const Place& place) {
    const ir::Id memory = memory_of(scope, place, {"the item", ir::Space::Shared, 0, 1});
    return known_index(scope.kernel.memory(memory).alignment);
  });
}

}  // namespace cube::detail
