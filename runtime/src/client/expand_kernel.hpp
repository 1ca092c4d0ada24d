#pragma once

#include "cube/client/launch.hpp"
#include "expand/scope.hpp"

namespace cube::detail {

/// Runs the kernel's twin on these arguments, which `flatten` has accepted, and tidies the IR.
/// `inputs` gets what each launch must read from the host.
ir::Kernel expand_kernel(const KernelInfo& kernel, HostArguments arguments,
                         const DeviceProperties& properties, const ExpansionOptions& options,
                         HostInputs* inputs = nullptr);

}  // namespace cube::detail
