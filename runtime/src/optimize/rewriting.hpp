// What the passes share: walking and rebuilding regions, and finding and dropping checks.
#pragma once

#include <optional>
#include <vector>

#include "cube/twin/twin.hpp"
#include "ir/builder.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// Calls `visit` with each region of the kernel, those within it first, but for any that seldom
/// runs.
void for_each_region(ir::Kernel& kernel, FunctionRef<void(ir::Region&)> visit);

/// Empties the region, and has `append` put back each instruction, or whatever is to stand for it.
void rebuild(ir::Builder& builder, ir::Region& region, FunctionRef<void(Id)> append);

/// Which operand is the condition of a check, or the guard of an access, unless that is `true`.
std::optional<std::size_t> guard_position(const ir::Kernel& kernel, const ir::Instruction& site);

/// The conditions that `And` has joined.
std::vector<Id> conjuncts(const ir::Kernel& kernel, Id condition);

/// Takes each conjunct that `is_sure` at a site out of its guard, and out of what follows it there.
void drop_sure(ir::Builder& builder, ir::Region& region,
               FunctionRef<bool(Id conjunct, Id site)> is_sure);

/// Whether it does so at an index that is no constant.
bool indexes_local_array(const ir::Kernel& kernel, const ir::Region& region);

}  // namespace cube::detail::optimize
