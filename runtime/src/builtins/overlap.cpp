#include "cube/overlap.hpp"

#include "expand/scope.hpp"

namespace cube {

void overlap_launches() { detail::device_only("overlap_launches"); }
void __expand_overlap_launches(Scope& scope) {
  scope.declared.overlaps_launches = scope.properties.has(Feature::OverlappingLaunches);
}

}  // namespace cube
