#include "cube/gpu/registers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "builtins/operands.hpp"
#include "cube/gpu/wgmma.hpp"

namespace cube {
namespace detail {
namespace {

constexpr unsigned max_resident_cubes = 32;

void change_registers(Scope& scope, Op op, Value registers) {
  require_feature(scope, Feature::RegisterHandover, "handing registers over");
  require_teams(scope, wgmma::group_units, "handing registers over");
  const std::uint64_t count = require_known(scope, registers, "the number of registers");
  if (count % 8 != 0 || count < 24 || count > 256) {
    twin::refuse(
        scope,
        fmt::format("a unit can have a multiple of 8 from 24 to 256 registers, not {}", count));
  }
  // Without a bound, the compiler would not know how many registers there are to start with.
  scope.declared.resident_cubes = std::max(scope.declared.resident_cubes, 1U);
  perform(scope, op, ir::no_type, {}, count);
}

}  // namespace
}  // namespace detail

void launch_bounds(std::uint32_t /*cubes*/) { detail::device_only("launch_bounds"); }
void __expand_launch_bounds(Scope& scope, ExpandElement cubes) {
  const std::uint64_t count = detail::require_known(scope, cubes, "the number of cubes");
  if (count == 0 || count > detail::max_resident_cubes) {
    twin::refuse(scope, fmt::format("a multiprocessor holds from 1 to {} cubes, not {}",
                                    detail::max_resident_cubes, count));
  }
  scope.declared.resident_cubes = static_cast<std::uint32_t>(count);
}

void shrink_registers(std::uint32_t /*registers*/) { detail::device_only("shrink_registers"); }
void __expand_shrink_registers(Scope& scope, ExpandElement registers) {
  detail::change_registers(scope, Op::ShrinkRegisters, registers);
}

void grow_registers(std::uint32_t /*registers*/) { detail::device_only("grow_registers"); }
void __expand_grow_registers(Scope& scope, ExpandElement registers) {
  detail::change_registers(scope, Op::GrowRegisters, registers);
}

}  // namespace cube
