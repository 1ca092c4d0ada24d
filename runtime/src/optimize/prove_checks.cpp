#include <algorithm>
#include <map>

#include "optimize/passes.hpp"
#include "optimize/prover.hpp"
#include "optimize/rewriting.hpp"

namespace cube::detail::optimize {

bool prove_checks(Draft& draft) {
  ir::Kernel& kernel = draft.kernel;
  const Survey& survey = draft.survey();
  Integers integers(kernel, survey);
  Prover prover(kernel, survey, integers);
  // The code must stay as it was surveyed until all has been proven.
  std::map<std::pair<Id, Survey::Context>, bool> proven;
  for_each_region(kernel, [&](const ir::Region& region) {
    for (const Id site : region) {
      const auto position = guard_position(kernel, kernel[site]);
      if (!position) continue;
      for (const Id part : conjuncts(kernel, kernel[site].operands[*position])) {
        const auto [entry, is_new] = proven.try_emplace({part, survey.context(site)});
        if (is_new) entry->second = prover.holds(part, site);
      }
    }
  });
  if (std::ranges::none_of(proven, [](const auto& entry) { return entry.second; })) return false;
  for (ir::Region* region : {&kernel.body, &kernel.functions}) {
    drop_sure(draft.builder, *region,
              [&](Id part, Id site) { return proven[{part, survey.context(site)}]; });
  }
  return true;
}

}  // namespace cube::detail::optimize
