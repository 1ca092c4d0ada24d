#include "cpu/program.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace cube::detail::cpu {
namespace {

using Code = Step::Code;

class Flattener {
 public:
  Flattener(const ir::Kernel& kernel, Program& program) : kernel_(kernel), program_(program) {}

  void run() {
    add(kernel_.body);
    land(ir::kernel_label);
    program_.steps.push_back({Code::End});
  }

 private:
  [[nodiscard]] std::uint32_t here() const {
    return static_cast<std::uint32_t>(program_.steps.size());
  }

  std::uint32_t add_step(Step step) {
    program_.steps.push_back(step);
    return here() - 1;
  }

  void land(std::uint64_t label) {
    for (const std::uint32_t jump : std::exchange(exits_[label], {}))
      program_.steps[jump].target = here();
  }

  void move(Register target, Register source, unsigned lanes) {
    for (unsigned i = 0; i < lanes; ++i) add_step({Code::Move, target + i, {source + i}});
  }

  void add(const ir::Region& region) {
    for (const ir::Id id : region) add(id, kernel_[id]);
  }

  void add_branch(const ir::Instruction& branch, Register condition) {
    std::uint32_t skip = add_step({Code::JumpUnless, 0, {condition}});
    add(branch.body);
    if (!branch.otherwise.empty()) {
      const std::uint32_t to_else = std::exchange(skip, add_step({Code::Jump}));
      program_.steps[to_else].target = here();
      add(branch.otherwise);
    }
    program_.steps[skip].target = here();
  }

  void add(ir::Id id, const ir::Instruction& instruction) {
    const Register result = program_.registers[id];
    const auto source = [&](std::size_t i) {
      return program_.registers[instruction.operands[std::min(i, instruction.operands.size() - 1)]];
    };
    const std::uint32_t start = here();
    switch (instruction.op) {
      case Op::Variable: break;
      case Op::Address:
      case Op::Snapshot: move(result, source(0), instruction.type.lanes); break;
      case Op::Assign:
        move(source(0), source(1), kernel_[instruction.operands[0]].type.lanes);
        break;
      case Op::Extract:
        move(result, source(0) + static_cast<Register>(instruction.immediate), 1);
        break;
      case Op::Pack:
        for (unsigned i = 0; i < instruction.type.lanes; ++i) move(result + i, source(i), 1);
        break;
      case Op::If: add_branch(instruction, source(0)); break;
      case Op::Exit: exits_[instruction.immediate].push_back(add_step({Code::Jump})); break;
      case Op::Block:
      case Op::Loop:
        add(instruction.body);
        if (instruction.op == Op::Loop) add_step({Code::Jump, start});
        land(instruction.immediate);
        break;
      default:
        if (!ir::is_pure(instruction.op)) {
          const bool waits = ir::info(instruction.op).effect >= ir::Effect::PlaneWide;
          add_step({.code = waits ? Code::Wait : Code::Effect,
                    .target = result,
                    .instruction = &instruction,
                    .id = id});
          break;
        }
        // Only a select has several lanes.
        for (unsigned i = 0; i < instruction.type.lanes; ++i) {
          add_step({Code::Evaluate,
                    result + i,
                    {source(0), source(1) + i, source(2) + i},
                    ir::evaluator(instruction.op, instruction.type.scalar,
                                  kernel_[instruction.operands[0]].type.scalar)});
        }
    }
  }

  const ir::Kernel& kernel_;
  Program& program_;
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> exits_;
};

}  // namespace

Program::Program(const ir::Kernel& kernel) {
  for (ir::Id id = 0; id < kernel.instructions.size(); ++id) {
    registers.push_back(static_cast<Register>(register_count));
    register_count += kernel[id].op == Op::Memory ? 1 : kernel[id].type.lanes;
    if (ir::info(kernel[id].op).effect == ir::Effect::Leaf) leaves.push_back(id);
  }
  Flattener(kernel, *this).run();
}

}  // namespace cube::detail::cpu
