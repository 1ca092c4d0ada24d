#include "cpu/program.hpp"

#include <algorithm>
#include <cstring>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>
#include "ir/passes.hpp"

namespace cube::detail::cpu {
namespace {

using Code = Step::Code;

/// Lets values whose lives do not overlap share registers, which keeps a cube's state small.
/// The kernel is compact, so its instructions are numbered in text order.
class RegisterAllocator {
 public:
  explicit RegisterAllocator(const ir::Kernel& kernel)
      : kernel_(kernel), last_use_(kernel.instructions.size()) {}

  void run(Program& program) {
    find_last_uses(kernel_.body);
    find_last_uses(kernel_.functions);
    std::multimap<ir::Id, ir::Id> by_last_use;
    std::unordered_map<unsigned, std::vector<Register>> free_by_lanes;
    // Steps name register 0 for the sources that they lack.
    program.register_count = 1;
    for (ir::Id id = 0; id < last_use_.size(); ++id) {
      for (auto dead = by_last_use.begin(); dead != by_last_use.end() && dead->first < id;) {
        free_by_lanes[kernel_[dead->second].type.lanes].push_back(program.registers[dead->second]);
        dead = by_last_use.erase(dead);
      }
      if (kernel_[id].op == Op::Function) {
        by_last_use.clear();
        free_by_lanes.clear();
      }
      const unsigned lanes = kernel_[id].op == Op::Memory ? 1 : kernel_[id].type.lanes;
      std::vector<Register>& free = free_by_lanes[lanes];
      if (free.empty()) {
        free.push_back(static_cast<Register>(program.register_count));
        program.register_count += lanes;
      }
      program.registers.push_back(free.back());
      free.pop_back();
      if (ir::info(kernel_[id].op).effect != ir::Effect::Leaf)
        by_last_use.emplace(last_use_[id], id);
    }
  }

 private:
  struct Loop {
    ir::Id start, end;
  };

  [[nodiscard]] ir::Id last_within(ir::Id id) const {
    const ir::Region& last =
        kernel_[id].otherwise.empty() ? kernel_[id].body : kernel_[id].otherwise;
    return last.empty() ? id : last_within(last.back());
  }

  void find_last_uses(const ir::Region& region) {
    for (const ir::Id id : region) {
      const ir::Instruction& instruction = kernel_[id];
      last_use_[id] = id;
      // A call sets its arguments all at once, and so does a return its results.
      if (instruction.op == Op::Argument || instruction.op == Op::Result) {
        const auto is_other = [&](ir::Id next) { return kernel_[next].op != instruction.op; };
        last_use_[id] =
            *(std::find_if(std::ranges::lower_bound(region, id), region.end(), is_other) - 1);
      }
      for (const ir::Id operand : instruction.operands) {
        // What comes from outside a loop must last through every iteration.
        const auto loop = std::ranges::upper_bound(loops_, operand, {}, &Loop::start);
        last_use_[operand] = std::max(last_use_[operand], loop == loops_.end() ? id : loop->end);
      }
      if (instruction.op == Op::Loop) loops_.push_back({id, last_within(id)});
      find_last_uses(instruction.body);
      find_last_uses(instruction.otherwise);
      if (instruction.op == Op::Loop) loops_.pop_back();
    }
  }

  const ir::Kernel& kernel_;
  std::vector<ir::Id> last_use_;
  std::vector<Loop> loops_;
};

class Flattener {
 public:
  Flattener(const ir::Kernel& kernel, Program& program) : kernel_(kernel), program_(program) {}

  void run() {
    add(kernel_.body);
    if (!kernel_.functions.empty()) add_functions();
    land(ir::kernel_label);
    static const ir::Instruction end{.op = Op::Exit};
    program_.steps.push_back({.code = Code::End, .instruction = &end});
  }

 private:
  [[nodiscard]] std::uint32_t here() const {
    return static_cast<std::uint32_t>(program_.steps.size());
  }

  std::uint32_t add_step(ir::Id id, Step step) {
    step.id = id;
    step.loops = loops_;
    step.instruction = &kernel_[id];
    program_.steps.push_back(step);
    return here() - 1;
  }

  void land(std::uint64_t label) {
    for (const std::uint32_t jump : std::exchange(exits_[label], {})) {
      program_.steps[jump].target = here();
    }
  }

  void add(const ir::Region& region) {
    for (const ir::Id id : region) add(id, kernel_[id]);
  }

  void add_functions() {
    exits_[ir::kernel_label].push_back(add_step(kernel_.functions[0], {Code::Jump}));
    for (std::size_t i = 0; i < kernel_.functions.size(); ++i) {
      program_.functions[i].first_step = here();
      add(kernel_[kernel_.functions[i]].body);
    }
  }

  void add_branch(ir::Id id, const ir::Instruction& branch, Register condition) {
    std::uint32_t skip = add_step(id, {Code::JumpUnless, 0, {condition}});
    add(branch.body);
    if (!branch.otherwise.empty()) {
      const std::uint32_t to_else = std::exchange(skip, add_step(id, {Code::Jump}));
      program_.steps[to_else].target = here();
      add(branch.otherwise);
    }
    program_.steps[skip].target = here();
  }

  void add_loop(ir::Id id, const ir::Instruction& loop) {
    program_.loop_depth = std::max(program_.loop_depth, ++loops_);
    const std::uint32_t start = add_step(id, {Code::EnterLoop}) + 1;
    add(loop.body);
    add_step(id, {Code::Repeat, start});
    --loops_;
    land(loop.immediate);
  }

  /// The register of an operand's lane. The last operand stands in for those that the op lacks.
  [[nodiscard]] Register source(const ir::Instruction& instruction, std::size_t i,
                                unsigned lane = 0) const {
    const ir::Id id = instruction.operands[std::min(i, instruction.operands.size() - 1)];
    return program_.registers[id] + (kernel_[id].type.lanes > 1 ? lane : 0);
  }

  /// The step that gives one lane of a pure op's result.
  [[nodiscard]] Step pure_step(const ir::Instruction& pure, Register target, unsigned lane) const {
    switch (pure.op) {
      case Op::Snapshot: return {Code::Move, target, {source(pure, 0, lane)}};
      case Op::Extract:
        return {Code::Move, target, {source(pure, 0, static_cast<unsigned>(pure.immediate))}};
      case Op::Pack: return {Code::Move, target, {source(pure, lane)}};
      default: break;
    }
    return {.code = pure.op == Op::Select ? Code::Select : Code::Evaluate,
            .target = target,
            .sources = {source(pure, 0, lane), source(pure, 1, lane), source(pure, 2, lane)},
            .evaluate =
                ir::evaluator(pure.op, pure.type.scalar, kernel_[pure.operands[0]].type.scalar)};
  }

  void add(ir::Id id, const ir::Instruction& instruction) {
    const Register result = program_.registers[id];
    switch (instruction.op) {
      case Op::Variable:
        for (unsigned i = 0; i < instruction.type.lanes; ++i)
          add_step(id, {Code::Forget, result + i});
        return;
      case Op::Assign:
        for (unsigned i = 0; i < kernel_[instruction.operands[0]].type.lanes; ++i) {
          add_step(id, {Code::Move, source(instruction, 0, i), {source(instruction, 1, i)}});
        }
        return;
      case Op::Check: add_step(id, {Code::Check, 0, {source(instruction, 0)}}); return;
      case Op::If: add_branch(id, instruction, source(instruction, 0)); return;
      case Op::Exit: exits_[instruction.immediate].push_back(add_step(id, {Code::Jump})); return;
      case Op::Loop: add_loop(id, instruction); return;
      case Op::Call: add_step(id, {Code::Call}); return;
      case Op::Return: add_step(id, {Code::Return}); return;
      case Op::Argument:
      case Op::Result: return;
      case Op::Address:
      case Op::IsPrivate: add_step(id, {Code::Effect, result}); return;
      case Op::Block:
        add(instruction.body);
        land(instruction.immediate);
        return;
      default: break;
    }
    if (!ir::is_pure(instruction.op)) {
      add_step(id, {is_met_by_team(instruction.op) ? Code::Meet : Code::Effect, result});
      return;
    }
    for (unsigned i = 0; i < instruction.type.lanes; ++i)
      add_step(id, pure_step(instruction, result + i, i));
  }

  const ir::Kernel& kernel_;
  Program& program_;
  std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> exits_;
  std::uint32_t loops_ = 0;
};

Routine routine_for(const ir::Kernel& kernel, const ir::Region& body, const Program& program) {
  Routine routine;
  std::set<Register> changed;
  for (const ir::Id id : ir::leaves_in(kernel, body)) {
    if (kernel[id].op != Op::Memory || kernel.memory(id).space != ir::Space::Local) continue;
    routine.locals.push_back(id);
    changed.insert(program.registers[id]);
  }
  ir::walk(kernel, body, [&](ir::Id id) {
    for (unsigned i = 0; i < kernel[id].type.lanes; ++i) changed.insert(program.registers[id] + i);
  });
  routine.registers.assign(changed.begin(), changed.end());
  return routine;
}

std::unique_ptr<void, decltype(&std::free)> aligned_copy(const ir::Memory& constant) {
  const std::size_t alignment = std::max<std::size_t>(constant.alignment, sizeof(void*));
  void* bytes = std::aligned_alloc(alignment, (constant.data.size() / alignment + 1) * alignment);
  if (bytes == nullptr) throw std::bad_alloc();
  return {std::memcpy(bytes, constant.data.data(), constant.data.size()), std::free};
}

}  // namespace

Program::Program(const ir::Kernel& kernel)
    : memories(kernel.instructions.size()), starts_early(ir::awaits_previous_kernel(kernel)) {
  for (ir::Id id = 0; id < kernel.instructions.size(); ++id) {
    if (ir::info(kernel[id].op).effect == ir::Effect::Leaf) leaves.push_back(id);
    if (kernel[id].op == Op::Memory) memories[id] = &kernel.memory(id);
    if (memories[id] != nullptr && memories[id]->space == ir::Space::Constant)
      constants.emplace(id, aligned_copy(*memories[id]));
    if (kernel[id].op != Op::Address) continue;
    const ir::Id memory = kernel[id].operands[0];
    const ir::Space space = kernel.memory(memory).space;
    if ((space == ir::Space::Shared || space == ir::Space::Constant) &&
        std::ranges::count(addressed, memory) == 0) {
      addressed.push_back(memory);
    }
  }
  RegisterAllocator(kernel).run(*this);
  main = routine_for(kernel, kernel.body, *this);
  for (const ir::Id id : kernel.functions)
    functions.push_back(routine_for(kernel, kernel[id].body, *this));
  Flattener(kernel, *this).run();
}

}  // namespace cube::detail::cpu
