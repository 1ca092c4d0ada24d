#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/processor.hpp"
#include "ir/ir.hpp"

namespace cube::detail::host {

struct Source {
  /// A module of LLVM's IR.
  std::string text;
  /// The name of its `Entry`, which no other module has.
  std::string entry;
  /// The instruction that each rank of failure is for.
  std::vector<ir::Id> checks;
  /// How many units run in step.
  unsigned width = 1;
  /// How many gangs keep a frame between turns.
  unsigned frames = 0;
  /// Whether a cube may wait for another.
  bool spins = false;
  /// The most that local memories, and calls that recurse, take of a thread's stack.
  std::uint64_t stack_bytes = 0;
};

/// The kernel must be compact and valid. `CUBE_HOST_LANES` may set the width.
Source emit(const ir::Kernel& kernel, const Processor& processor);

}  // namespace cube::detail::host
