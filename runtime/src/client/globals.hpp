// What a launch does about the globals and statics that its kernel reads.
#pragma once

#include <vector>

#include "client/flatten.hpp"
#include "client/kernel_table.hpp"
#include "client/queue.hpp"

namespace cube::detail {

/// The kernel that was compiled for the globals as they are now, or null. The key grows by whatever
/// sets it apart from the others of these arguments.
const CompiledKernel* find_for_globals(KernelTable& kernels, FlatArguments& flat);

/// Adds the slots and the arrays. `tables` must last until the launch is queued.
void pass_globals(Queue& queue, const KernelInfo& kernel, const HostInputs& inputs,
                  FlatArguments& flat, std::vector<BufferView>& tables);

}  // namespace cube::detail
