#pragma once

#include <optional>
#include <span>

#include "cube/twin/twin.hpp"

namespace cube::detail {

/// Applies `op` to lines of `width` lanes two at a time, if a GPU has one instruction for that.
std::optional<Value> apply_to_pairs(Scope& scope, Op op, Scalar result, unsigned width,
                                    std::span<const Value> operands);

}  // namespace cube::detail
