// What a launch does when its kernel has not been compiled yet.
#pragma once

#include "client/device.hpp"
#include "cube/client/launch.hpp"
#include "expand/scope.hpp"
#include "optimize/optimize.hpp"

namespace cube::detail {

struct CompileRequest {
  Device& device;
  std::string_view key;
  const KernelInfo& kernel;
  HostArguments arguments;
  ExpansionOptions options;
  optimize::ArrayTraits arrays;
};

/// What still holds, given the arrays that the kernel takes from globals and no launch has looked
/// at.
optimize::ArrayTraits with_globals(optimize::ArrayTraits arrays, const HostInputs& inputs);

/// Expands and compiles the kernel, unless another thread does so first.
const CompiledKernel& compile_now(const CompileRequest& request);

/// Within `Client::prepare`: expands the kernel, and leaves the rest to other threads.
void compile_soon(const CompileRequest& request);

}  // namespace cube::detail
