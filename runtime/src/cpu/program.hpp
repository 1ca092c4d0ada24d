// The IR as a flat list of steps over numbered registers, so that a unit can stop and resume.
#pragma once

#include <vector>

#include "ir/evaluate.hpp"
#include "ir/ir.hpp"

namespace cube::detail::cpu {

/// Holds one number. The lanes of a vector are in consecutive registers.
using Register = std::uint32_t;

struct Step {
  enum class Code : std::uint8_t {
    Evaluate,
    Select,
    Move,
    /// Takes the value out of a register.
    Forget,
    Jump,
    /// Starts the count of a loop's iterations.
    EnterLoop,
    /// A jump back to the start of a loop.
    Repeat,
    JumpUnless,
    Check,
    /// Does what the IR instruction says, for one unit.
    Effect,
    /// Waits for the rest of the plane, the group or the cube.
    Meet,
    End,
  };

  Code code;
  /// The register written, or the step jumped to.
  std::uint32_t target = 0;
  std::array<Register, 3> sources = {};
  ir::Id id = 0;
  /// How many loops it is in. `EnterLoop` and `Repeat` are in theirs.
  std::uint32_t loops = 0;
  ir::Evaluator evaluate = nullptr;
  const ir::Instruction* instruction = nullptr;
};

struct Program {
  explicit Program(const ir::Kernel& kernel);

  std::vector<Step> steps;
  /// The first register of each instruction. That of a memory holds where it starts.
  std::vector<Register> registers;
  std::size_t register_count = 0;
  /// The most loops that a step is in.
  std::uint32_t loop_depth = 0;
  std::vector<ir::Id> leaves;
  /// For each instruction that is a memory.
  std::vector<const ir::Memory*> memories;
};

}  // namespace cube::detail::cpu
