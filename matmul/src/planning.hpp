// What following a plan involves, which both choosing one and running it need to know.
#pragma once

#include <map>

#include "cube/matmul/geometry.hpp"
#include "cube/matmul/strided_stage.hpp"
#include "cube/std/tiles/relay.hpp"
#include "family.hpp"

namespace cube::matmul::detail {

/// Throws `Error` unless the plan's family has such a kernel for such numbers, and
/// `UnsupportedError` if the device lacks the family.
void require_valid(const Plan& plan, const Problem& problem, const DeviceProperties& device);

/// Whether the family's tensor cores would keep fewer bits of the sums than the problem allows.
bool must_promote(Family family, const Problem& problem, const DeviceProperties& device);
std::string name_of(const DeviceProperties& device);

/// The problem as the plan's kernel sees it.
Problem oriented(Problem problem, const Plan& plan);

/// With those that only fill a cluster up.
std::size_t blocks_of(const Problem& problem, const Blueprint& blueprint);
tiles::Shares shares_of(const Problem& problem, const Blueprint& blueprint,
                        const DeviceProperties& device);

/// Puts the plan with the fewest `cycles(plan)` first.
template <class Cycles>
void rank(std::vector<Plan>& plans, const Cycles& cycles) {
  std::multimap<double, Plan> ranked;
  for (const Plan& plan : plans) ranked.emplace(cycles(plan), plan);
  std::ranges::transform(ranked, plans.begin(), [](const auto& entry) { return entry.second; });
}

/// Whether fp8 must be multiplied as f16, which holds it exactly.
bool needs_widening(Scalar element, const DeviceProperties& device);

Supply supply_of(StageIdent ident, const Problem& problem, const Blueprint& blueprint);

/// How the sums of an oriented problem get to the result.
enum class Delivery : std::uint8_t {
  /// Straight from registers.
  Lines,
  /// Through shared memory and a tensor map.
  Boxes,
  /// The same into aligned memory, from which they are copied.
  BoxesThenCopy,
};
Delivery delivery_of(const Problem& problem, const Blueprint& blueprint);

/// The rows of the boxes in which a tile's sums leave, if the plan transposes. Each row of 64
/// halves is one of the tile's columns. It is 0 if they cannot leave that way.
std::uint32_t transposed_box_rows(const Blueprint& blueprint);

}  // namespace cube::matmul::detail
