#pragma once

#include "ir/builder.hpp"

namespace cube::detail::ir {

/// Finds a simpler value for a pure op, or else puts `operands` in their canonical order.
///
/// Every rule is exact, for floats too. Integer comparisons become `Less` or `Equal`, perhaps under
/// `Not`, so that `if (i >= n) return;` and a later bounds check share one condition.
std::optional<Id> simplify(Builder& builder, Op op, Type type, Ids& operands,
                           std::uint64_t immediate);

}  // namespace cube::detail::ir
