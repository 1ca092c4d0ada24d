#include "cube/overlap.hpp"

#include "builtins/operands.hpp"

namespace cube {

void overlap_launches() { detail::device_only("overlap_launches"); }
void __expand_overlap_launches(Scope& scope) {
  scope.declared.overlaps_launches = scope.properties.has(Feature::OverlappingLaunches);
}

void admit_next_launch() { detail::device_only("admit_next_launch"); }
void __expand_admit_next_launch(Scope& scope) {
  if (scope.properties.has(Feature::OverlappingLaunches)) detail::perform(scope, Op::AdmitNext);
}

}  // namespace cube
