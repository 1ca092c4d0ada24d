// What the built-ins that become one instruction have in common.
#pragma once

#include <string_view>
#include <vector>

#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {

/// Refuses `what` on a device that lacks the feature.
void require_feature(Scope& scope, Feature feature, std::string_view what);
/// And whole planes.
void require_tensor_cores(Scope& scope, std::string_view what);

/// Refuses `what` unless the cube is made of whole teams of `units`.
void require_teams(Scope& scope, unsigned units, std::string_view what);

Value is_multiple(Scope& scope, Value number, std::uint64_t divisor);

/// As `guard`, but a condition that is known to be false is refused at once.
Value demand(Scope& scope, Value condition, std::string_view message, Value first = lit(0U),
             Value second = lit(0U));

/// The memory that an instruction touches, from some place on.
struct Footprint {
  std::string_view what;
  ir::Space space;
  std::uint64_t bytes;
  std::uint64_t alignment;
  /// Whether shared memory may be that of another cube.
  bool anywhere_in_cluster = false;
};

/// The memory that the place is in. Refuses any other space than the footprint's.
ir::Id memory_of(Scope& scope, const Place& place, const Footprint& footprint);

/// Checks the footprint, where `needed` holds, and gives the condition to guard with.
Value check_footprint(Scope& scope, const Place& place, const Footprint& footprint,
                      Value needed = lit(true));

/// The memory, byte and guard of an access that goes ahead if its checks pass and `also` holds.
ir::Ids byte_access(Scope& scope, const Place& place, const Footprint& footprint,
                    Value also = lit(true));

/// The same with a guard that is already complete.
ir::Ids byte_operands(Scope& scope, const Place& place, Value guard);

/// Appends an instruction, and gives its result if it has one.
Value perform(Scope& scope, Op op, ir::Type type = ir::no_type, ir::Ids operands = {},
              std::uint64_t immediate = 0);

/// Appends a wait that leaves a comptime number of groups pending.
void perform_wait(Scope& scope, Op op, Value pending);

}  // namespace cube::detail
