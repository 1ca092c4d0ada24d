#pragma once

#include <optional>

#include "optimize/divisors.hpp"

namespace cube::detail::optimize {

/// What a launch finds of its arrays. Each is of all of them, so that a kernel has few variants.
struct ArrayTraits {
  /// They start at multiples of `widest_access`.
  bool are_aligned = false;
  /// No two share a byte.
  bool are_apart = false;

  bool operator==(const ArrayTraits&) const = default;
};

struct Optimized {
  ir::Kernel kernel;
  std::vector<ComputedSlot> slots;
};

/// Whether it has the GPU's own instructions and no check to lighten. Whoever wrote it has timed it
/// as it is, and any change may make NVRTC schedule it worse, so it gets none.
bool is_tuned_by_hand(const ir::Kernel& kernel);

/// Does what NVRTC cannot, since it knows nothing of checks or of the launch.
///
/// The kernel stores the same, and fails if and only if it did. It must be compact, and stays so.
/// A launch passes `slots` slots before those that are to be computed. With none given, as for a
/// processor that divides quickly, divisions stay.
Optimized optimized(ir::Kernel kernel, ArrayTraits arrays, std::optional<std::uint64_t> slots);

}  // namespace cube::detail::optimize
