// What following a plan involves, which both choosing one and running it need to know.
#pragma once

#include "cube/matmul/strided_stage.hpp"

namespace cube::matmul::detail {

/// Throws `Error` unless the plan's family has such a kernel for such numbers, and
/// `UnsupportedError` if the device lacks the family.
void require_valid(const Plan& plan, const Problem& problem, const DeviceProperties& device);

/// Whether the device can multiply such numbers in that way.
bool has_family(const DeviceProperties& device, Family family, Scalar element);

/// Whether the family's tensor cores would keep fewer bits of the sums than the problem allows.
bool must_promote(Family family, const Problem& problem, const DeviceProperties& device);
std::string_view name_of(Family family);
std::string name_of(const DeviceProperties& device);

/// The problem as the plan's kernel sees it.
Problem oriented(Problem problem, const Plan& plan);

/// Whether fp8 must be multiplied as f16, which holds it exactly.
bool needs_widening(Scalar element, const DeviceProperties& device);

/// How an operand of an oriented problem gets to the kernel.
struct Supply {
  /// Whether it is first copied to aligned memory.
  bool is_copied;
  MatrixOrder order;
};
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

/// How many sums a unit holds side by side.
constexpr std::uint32_t run_width(Family family) {
  if (family == Family::Host) return 1;
  return family == Family::Registers ? 4 : 2;
}

}  // namespace cube::matmul::detail
