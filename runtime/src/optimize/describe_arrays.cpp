#include <algorithm>
#include <unordered_set>

#include "optimize/passes.hpp"

namespace cube::detail::optimize {

void describe_arrays(ir::Kernel& kernel, ArrayTraits arrays) {
  bool synchronises = false;
  std::unordered_set<std::uint64_t> changed;
  for (const ir::Instruction& instruction : kernel.instructions) {
    const Op op = instruction.op;
    // Such a kernel has chosen its own accesses, and is not worth compiling again. And a compiler
    // would move the loads from an exclusive memory before an `AwaitPrevious`.
    if (ir::has_flag(op, ir::OpInfo::Inline)) return;
    arrays.are_apart &= op != Op::Address;
    if (op == Op::Store || ir::is_atomic(op))
      changed.insert(kernel[instruction.operands[0]].immediate);
    synchronises |=
        ir::is_atomic(op) || ir::is_collective(op) || op == Op::FenceCube || op == Op::FenceDevice;
  }
  arrays.are_apart &=
      std::ranges::count(kernel.memories, ir::Space::Anywhere, &ir::Memory::space) == 0;
  for (std::size_t i = 0; i < kernel.memories.size(); ++i) {
    ir::Memory& memory = kernel.memories[i];
    if (memory.space != ir::Space::Global) continue;
    if (arrays.are_aligned) memory.alignment = std::max(memory.alignment, ir::widest_access);
    // To a compiler, what another unit stores comes through another pointer.
    memory.is_exclusive = arrays.are_apart && !(synchronises && changed.contains(i));
  }
}

}  // namespace cube::detail::optimize
