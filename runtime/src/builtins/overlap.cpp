#include "cube/gpu/overlap.hpp"

#include "builtins/operands.hpp"

namespace cube {

void overlap_launches() { detail::device_only("overlap_launches"); }
void __expand_overlap_launches(Scope& scope) {
  scope.declared.overlaps_launches = scope.properties.has(Feature::OverlappingLaunches);
}

void await_previous_launch() { detail::device_only("await_previous_launch"); }
void __expand_await_previous_launch(Scope& scope) {
  // The checker overlaps nothing, but needs the wait to judge what comes before it.
  DeviceProperties imitated = scope.properties;
  imitated.is_cpu = imitated.is_host();
  if (imitated.has(Feature::OverlappingLaunches)) detail::perform(scope, Op::AwaitPrevious);
}

void admit_next_launch() { detail::device_only("admit_next_launch"); }
void __expand_admit_next_launch(Scope& scope) {
  if (scope.properties.has(Feature::OverlappingLaunches)) detail::perform(scope, Op::AdmitNext);
}

}  // namespace cube
