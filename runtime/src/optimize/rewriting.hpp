// What the passes share: walking and rebuilding regions, and finding and dropping checks.
#pragma once

#include <algorithm>
#include <optional>

#include "cube/twin/twin.hpp"
#include "ir/builder.hpp"
#include "optimize/survey.hpp"

namespace cube::detail::optimize {

/// Calls `visit` with each region of the kernel, those within it first, but for any that seldom
/// runs.
void for_each_region(ir::Kernel& kernel, FunctionRef<void(ir::Region&)> visit);

/// Empties the region, and has `append` put back each instruction, or whatever is to stand for it.
void rebuild(ir::Builder& builder, ir::Region& region, FunctionRef<void(Id)> append);

/// Has `append` put back each instruction that `is_chosen`, or whatever is to stand for it, and
/// says whether there was one. It leaves out the regions that seldom run.
template <class IsChosen>
bool rewrite_each(ir::Builder& builder, const IsChosen& is_chosen, FunctionRef<void(Id)> append) {
  bool has_chosen = false;
  for_each_region(builder.kernel(), [&](ir::Region& region) {
    if (std::ranges::none_of(region, is_chosen)) return;
    has_chosen = true;
    rebuild(builder, region, [&](Id id) { is_chosen(id) ? append(id) : region.push_back(id); });
  });
  return has_chosen;
}

/// Which operand is the condition of a check, or the guard of an access, unless that is `true`.
std::optional<std::size_t> guard_position(const ir::Kernel& kernel, const ir::Instruction& site);

/// The conditions that `And` has joined.
ir::Ids conjuncts(const ir::Kernel& kernel, Id condition);

/// Takes each conjunct that `is_sure` at a site out of its guard, and out of what follows it there.
void drop_sure(ir::Builder& builder, ir::Region& region,
               FunctionRef<bool(Id conjunct, Id site)> is_sure);

/// Whether it does so at an index that is no constant.
bool indexes_local_array(const ir::Kernel& kernel, const ir::Region& region);

}  // namespace cube::detail::optimize
