#include "cube/client/launch.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "client/argument_walk.hpp"
#include "client/compile.hpp"
#include "client/devices.hpp"
#include "client/expand_kernel.hpp"
#include "client/flatten.hpp"
#include "client/globals.hpp"
#include "client/queue.hpp"
#include "cube/client/error.hpp"
#include "cube/client/inspect.hpp"

namespace cube::detail {
namespace {

[[gnu::always_inline]] inline ExpansionOptions options_for(const KernelInfo& kernel,
                                                           const CubeCount& count,
                                                           const CubeDim& dim,
                                                           const DeviceProperties& device,
                                                           bool checked) {
  const std::size_t most = device.max_cube_units;
  const std::size_t units = dim.x * dim.y * dim.z;
  if (std::max(dim.x, dim.y) > most || dim.z > device.max_cube_dim_z || units > most ||
      units == 0) {
    throw Error(
        fmt::format("kernel '{}' asks for a cube of {}x{}x{} units, and the device allows "
                    "from 1 to {} in all, and {} along z",
                    kernel.source.function, dim.x, dim.y, dim.z, most, device.max_cube_dim_z));
  }
  const auto& max_cube_count = device.max_cube_count;
  if (count.x > max_cube_count[0] || count.y > max_cube_count[1] || count.z > max_cube_count[2]) {
    throw Error(fmt::format("kernel '{}' asks for {}x{}x{} cubes, and the device allows {}",
                            kernel.source.function, count.x, count.y, count.z,
                            fmt::join(max_cube_count, "x")));
  }
  const std::size_t cubes = count.x * count.y * count.z;
  return {.cube_dim = {static_cast<std::uint32_t>(dim.x), static_cast<std::uint32_t>(dim.y),
                       static_cast<std::uint32_t>(dim.z)},
          .checked = checked,
          .flat_grid = count.y == 1 && count.z == 1,
          .narrow_grid = cubes < narrow_limit && cubes * units < narrow_limit};
}

[[gnu::cold]] void launch_timed(Queue& queue, const Launch& launch,
                                const CompiledKernel& compiled) {
  const bool has_time = !queue.is_capturing();
  auto start = has_time ? queue.record() : nullptr;
  queue.launch(launch);
  queue.launch_times().add(compiled.profile, std::move(start), has_time ? queue.record() : nullptr);
}

[[gnu::noinline]] void require_whole_clusters(const KernelInfo& kernel, const Grid& cubes,
                                              const Grid& cluster) {
  for (std::size_t axis = 0; axis < cubes.size(); ++axis) {
    if (cubes[axis] % cluster[axis] == 0) continue;
    throw Error(
        fmt::format("kernel '{}' asks for {} cubes, which do not divide into clusters of {}",
                    kernel.source.function, fmt::join(cubes, "x"), fmt::join(cluster, "x")));
  }
}

[[gnu::noinline]] void require_writable(const KernelInfo& kernel, const FlatArguments& flat,
                                        const CompiledKernel& compiled) {
  for (const auto& [slot, array] : flat.read_only) {
    if (std::ranges::count(compiled.written_slots, slot) == 0) continue;
    throw ReadOnlyError(
        fmt::format("kernel '{}' writes to a tensor that is read-only", kernel.source.function),
        *array);
  }
}

[[gnu::noinline]] void add_computed_slots(const CompiledKernel& compiled, FlatArguments& flat) {
  while (flat.slots.size() < compiled.inputs.slots) flat.slots.push_back(0);
  for (const auto& [evaluate, operands, constant] : compiled.computed_slots) {
    const std::uint64_t* slots = flat.slots.data();
    flat.slots.push_back(evaluate == nullptr ? constant
                                             : evaluate(slots[operands[0]], slots[operands[1]], 0));
  }
}

/// Has an error in a library's kernel name the user's call.
template <class Step>
decltype(auto) for_call(const CallSite& site, const Step& step) {
  try {
    return step();
  } catch (const Error& error) {
    const std::string message = at_call_site(error.what(), {&site, 1});
    if (message == error.what()) throw;
    if (dynamic_cast<const UnsupportedError*>(&error) != nullptr) throw UnsupportedError(message);
    if (dynamic_cast<const InternalError*>(&error) != nullptr) throw InternalError(message);
    throw Error(message);
  }
}

}  // namespace

// The driver's own code evicts this path from the caches at each launch, so it costs by the lines
// and pages that it covers. Its functions are `hot`, which links them side by side, and what only
// some kernels need is kept out of line.
[[gnu::hot]] void launch(Queue& queue, const KernelInfo& kernel, const CubeCount& count,
                         const CubeDim& dim, bool checked, HostArguments arguments) {
  Device& device = queue.device();
  const ExpansionOptions options = options_for(kernel, count, dim, device.properties(), checked);

  const ThreadState& thread = device.thread_state();
  FlatArguments flat;
  flat.journal = thread.journal;
  flat.add_to_key(std::bit_cast<std::uintptr_t>(&kernel));
  flat.add_to_key(options.cube_dim);
  flat.add_to_key(std::array{options.checked, options.flat_grid, options.narrow_grid});
  const CallSite site = kernel.source.library ? CallSite{thread.call_site.file,
                                                         thread.call_site.line, kernel.source.file}
                                              : CallSite{};
  for_call(site, [&] { flatten(kernel, arguments, &device, flat); });
  if (count.x == 0 || count.y == 0 || count.z == 0) return;

  const CompiledKernel* compiled = find_for_globals(device.kernels(), flat);
  if (compiled == nullptr || thread.preparation != nullptr) [[unlikely]] {
    const std::string_view key(flat.key.data(), flat.key.size());
    const CompileRequest request{device, key, kernel, arguments, options, flat.traits};
    if (thread.preparation != nullptr) {
      if (compiled == nullptr) compile_soon(request);
      return;
    }
    compiled = for_call(site, [&] { return &compile_now(request); });
  }

  const Grid cubes{static_cast<std::uint32_t>(count.x), static_cast<std::uint32_t>(count.y),
                   static_cast<std::uint32_t>(count.z)};
  if (compiled->cluster_dim != Grid{1, 1, 1})
    require_whole_clusters(kernel, cubes, compiled->cluster_dim);
  std::vector<BufferView> tables;
  if (!compiled->inputs.passed.empty()) pass_globals(queue, kernel, compiled->inputs, flat, tables);
  if (!compiled->computed_slots.empty()) add_computed_slots(*compiled, flat);
  const Launch launch{*compiled->executable, cubes, flat.slots, flat.arrays, site};
  if (!flat.read_only.empty()) require_writable(kernel, flat, *compiled);
  if (compiled->profile == nullptr) {
    queue.launch(launch);
  } else {
    launch_timed(queue, launch, *compiled);
  }
}

Expansion inspect(std::string_view architecture, const KernelInfo& kernel, const CubeCount& count,
                  const CubeDim& dim, bool checked, HostArguments arguments) {
  const auto target = find_target(architecture);
  const DeviceProperties& properties = target->properties();
  const ExpansionOptions options = options_for(kernel, count, dim, properties, checked);
  FlatArguments flat;
  flatten(kernel, arguments, nullptr, flat);
  HostInputs inputs;
  ir::Kernel expanded = expand_kernel(kernel, arguments, properties, options, &inputs);
  expanded =
      optimize::optimized(std::move(expanded), with_globals(flat.traits, inputs), inputs.slots)
          .kernel;
  return {std::make_shared<const ir::Kernel>(std::move(expanded)), target->name()};
}

}  // namespace cube::detail
