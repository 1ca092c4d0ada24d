#include <algorithm>

#include "ir/passes.hpp"

namespace cube::detail::ir {
namespace {

bool must_follow_previous(const Kernel& kernel, const Instruction& instruction) {
  switch (instruction.op) {
    case Op::TensorLoad:
    case Op::TensorStore:
    case Op::TensorAdd:
    case Op::InlinePtx:
    case Op::Call:
    case Op::Print: return true;
    // The next kernel waits only for this one, and must find the previous one ended too.
    case Op::Exit: return instruction.immediate == kernel_label;
    case Op::TensorMap:
    case Op::Address: return false;
    default:
      return std::ranges::any_of(instruction.operands, [&](Id operand) {
        return kernel[operand].op == Op::Memory &&
               (kernel.memory(operand).space == Space::Global ||
                kernel.memory(operand).space == Space::Anywhere);
      });
  }
}

}  // namespace

bool awaits_previous_kernel(const Kernel& kernel) {
  return std::ranges::count(kernel.instructions, Op::AwaitPrevious, &Instruction::op) != 0;
}

void await_previous_kernel(Kernel& kernel) {
  if (awaits_previous_kernel(kernel)) return;
  const Id* first = std::ranges::find_if(kernel.body, [&](Id statement) {
    bool found = false;
    walk(kernel, {statement}, [&](Id id) { found |= must_follow_previous(kernel, kernel[id]); });
    return found;
  });
  const std::ptrdiff_t position = first - kernel.body.begin();
  kernel.body.push_back(static_cast<Id>(kernel.instructions.size()));
  std::rotate(kernel.body.begin() + position, kernel.body.end() - 1, kernel.body.end());
  kernel.instructions.push_back({Op::AwaitPrevious});
}

}  // namespace cube::detail::ir
