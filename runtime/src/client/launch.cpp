#include "cube/launch.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <chrono>
#include <sstream>

#include "client/argument_walk.hpp"
#include "client/environment.hpp"
#include "client/expand_kernel.hpp"
#include "client/flatten.hpp"
#include "client/queue.hpp"
#include "cube/error.hpp"
#include "cube/inspect.hpp"
#include "cuda/nvrtc.hpp"

namespace cube::detail {
namespace {

constexpr std::size_t max_cube_dim_z = 64;

ExpansionOptions options_for(const KernelInfo& kernel, const CubeCount& count, const CubeDim& dim,
                             const DeviceProperties& device, bool checked) {
  const std::size_t most = device.max_cube_units;
  const std::size_t units = dim.x * dim.y * dim.z;
  if (std::max(dim.x, dim.y) > most || dim.z > max_cube_dim_z || units > most || units == 0) {
    throw Error(
        fmt::format("kernel '{}' asks for a cube of {}x{}x{} units, and the device allows "
                    "from 1 to {} in all, and {} along z",
                    kernel.source.function, dim.x, dim.y, dim.z, most, max_cube_dim_z));
  }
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

/// Compiles the kernel for each architecture that `CUBE_PRECOMPILE` lists and that can run it.
void precompile(const KernelInfo& kernel, HostArguments arguments,
                const ExpansionOptions& options) {
  std::istringstream list{std::string(environment("CUBE_PRECOMPILE"))};
  for (std::string architecture; std::getline(list, architecture, ',');) {
    try {
      const DeviceProperties properties = properties_of(architecture);
      cuda::compile(cuda::emit(expand_kernel(kernel, arguments, properties, options)),
                    architecture);
    } catch (const UnsupportedError& error) {
      log(fmt::format("not compiled for {}: {}", architecture, error.what()));
    }
  }
}

std::unique_ptr<Executable> compile(Device& device, const KernelInfo& kernel,
                                    HostArguments arguments, const ExpansionOptions& options) {
  using Clock = std::chrono::steady_clock;
  using Milliseconds = std::chrono::duration<double, std::milli>;
  const auto start = Clock::now();
  ExpansionOptions on_device = options;
  on_device.always_checked = device.always_checks();
  auto expanded = std::make_shared<const ir::Kernel>(
      expand_kernel(kernel, arguments, device.properties(), on_device));
  const auto middle = Clock::now();
  dump(*expanded, cuda::architecture_name(device.properties().architecture));
  auto executable = device.compile(expanded);
  log(fmt::format("kernel '{}': {} instructions, expanded in {:.1f} ms, compiled in {:.1f} ms",
                  expanded->name, expanded->instructions.size(),
                  Milliseconds(middle - start).count(),
                  Milliseconds(Clock::now() - middle).count()));
  precompile(kernel, arguments, options);
  return executable;
}

}  // namespace

void launch(Queue& queue, const KernelInfo& kernel, const CubeCount& count, const CubeDim& dim,
            bool checked, HostArguments arguments) {
  Device& device = *queue.device();
  const ExpansionOptions options = options_for(kernel, count, dim, device.properties(), checked);

  // The buffers are kept from launch to launch. They are moved out while in use, since comptime
  // code may launch kernels of its own.
  thread_local FlatArguments spare;
  FlatArguments flat = std::move(spare);
  flat.slots.clear();
  flat.key.clear();
  flat.add_to_key(std::bit_cast<std::uintptr_t>(&kernel));
  flat.add_to_key(options.cube_dim);
  flat.add_to_key(std::array{options.checked, options.flat_grid, options.narrow_grid});
  flatten(kernel, arguments, &device, flat);

  if (count.x != 0 && count.y != 0 && count.z != 0) {
    queue.find_or_compile(flat.key, [&] { return compile(device, kernel, arguments, options); })
        .launch({static_cast<std::uint32_t>(count.x), static_cast<std::uint32_t>(count.y),
                 static_cast<std::uint32_t>(count.z)},
                flat.slots);
  }
  spare = std::move(flat);
}

Expansion inspect(std::string_view architecture, const KernelInfo& kernel, const CubeCount& count,
                  const CubeDim& dim, bool checked, HostArguments arguments) {
  const DeviceProperties properties = properties_of(architecture);
  const ExpansionOptions options = options_for(kernel, count, dim, properties, checked);
  FlatArguments flat;
  flatten(kernel, arguments, nullptr, flat);
  return {std::make_shared<const ir::Kernel>(expand_kernel(kernel, arguments, properties, options)),
          std::string(architecture)};
}

}  // namespace cube::detail
