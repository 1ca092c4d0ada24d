// The IR as a flat list of steps over numbered registers, so that a unit can stop and resume.
#pragma once

#include <cstdlib>
#include <map>
#include <memory>
#include <vector>

#include "ir/evaluate.hpp"
#include "ir/ir.hpp"

namespace cube::detail::cpu {

/// Whether all the units of a plane, a group or a cube meet at it.
constexpr bool is_met_by_team(Op op) {
  return ir::is_collective(op) && !ir::has_flag(op, ir::OpInfo::Masked);
}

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
    Call,
    Return,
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

/// The kernel's body, or one of its functions.
struct Routine {
  std::uint32_t first_step = 0;
  /// Its local memories.
  std::vector<ir::Id> locals = {};
  /// Those that a call of it changes.
  std::vector<Register> registers = {};
};

struct Program {
  explicit Program(const ir::Kernel& kernel);

  std::vector<Step> steps;
  Routine main;
  std::vector<Routine> functions;
  /// The first register of each instruction. That of a memory holds where it starts.
  std::vector<Register> registers;
  std::size_t register_count = 0;
  /// The most loops that a step is in.
  std::uint32_t loop_depth = 0;
  std::vector<ir::Id> leaves;
  /// The shared and constant memories whose address is taken.
  std::vector<ir::Id> addressed;
  /// Where each constant memory is. The IR's own bytes are not aligned as it asks.
  std::map<ir::Id, std::unique_ptr<void, decltype(&std::free)>> constants;
  /// For each instruction that is a memory.
  std::vector<const ir::Memory*> memories;
  /// Whether it may start before the previous launch ends.
  bool starts_early;
};

}  // namespace cube::detail::cpu
