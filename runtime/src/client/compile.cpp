#include "client/compile.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <sstream>
#include <utility>

#include "client/devices.hpp"
#include "client/dump.hpp"
#include "client/environment.hpp"
#include "client/expand_kernel.hpp"
#include "client/keep_loaded.hpp"
#include "client/profile.hpp"
#include "client/queue.hpp"
#include "client/workers.hpp"
#include "cube/client/error.hpp"
#include "cube/client/inspect.hpp"
#include "scoped_value.hpp"

namespace cube::detail {

struct Preparation {
  /// They also keep their devices alive for the workers.
  std::set<std::pair<std::shared_ptr<Device>, std::string>> started;
  Workers workers;
};

namespace {

using Clock = std::chrono::steady_clock;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct TimedExpansion {
  ir::Kernel kernel;
  double seconds;
  HostInputs inputs;
  optimize::ArrayTraits arrays;
};

/// Always on the thread that launched, since it runs the user's comptime code on the arguments.
TimedExpansion expand_for(const CompileRequest& request, const DeviceProperties& properties,
                          bool always_checked) {
  const ScopedValue comptime_code_really_launches(request.device.thread_state(), {});
  keep_runtime_loaded();
  keep_loaded(&request.kernel);
  const auto start = Clock::now();
  ExpansionOptions options = request.options;
  options.always_checked = always_checked;
  options.device = &request.device;
  HostInputs inputs;
  ir::Kernel kernel =
      expand_kernel(request.kernel, request.arguments, properties, options, &inputs);
  const optimize::ArrayTraits arrays = with_globals(request.arrays, inputs);
  return {std::move(kernel), seconds_since(start), std::move(inputs), arrays};
}

std::vector<std::uint64_t> written_slots(const ir::Kernel& kernel) {
  std::set<std::uint64_t> slots;
  for (const ir::Instruction& instruction : kernel.instructions) {
    const bool through_map = instruction.op == Op::TensorStore || instruction.op == Op::TensorAdd;
    if (!through_map && !ir::has_flag(instruction.op, ir::OpInfo::Stores)) continue;
    const ir::Instruction& access = through_map ? kernel[instruction.operands[3]] : instruction;
    const ir::Memory& memory = kernel.memory(access.operands[0]);
    if (memory.space == ir::Space::Global) slots.insert(memory.position);
  }
  return {slots.begin(), slots.end()};
}

optimize::Optimized optimized_for(const Target& target, const TimedExpansion& expanded,
                                  optimize::ArrayTraits arrays) {
  const bool divides = target.properties().is_host();
  return optimize::optimized(expanded.kernel, arrays,
                             divides ? std::nullopt : std::optional(expanded.inputs.slots));
}

CompiledKernel compile_for(Device& device, const TimedExpansion& expanded,
                           optimize::ArrayTraits arrays) {
  const auto start = Clock::now();
  optimize::Optimized ready = device.always_checks()
                                  ? optimize::Optimized{expanded.kernel, {}}
                                  : optimized_for(device.target(), expanded, arrays);
  const auto shared = std::make_shared<const ir::Kernel>(std::move(ready.kernel));
  const ir::Kernel& kernel = *shared;
  dump(kernel, device.target());
  CompiledKernel compiled{.executable = device.compile(shared),
                          .cluster_dim = kernel.cluster_dim,
                          .written_slots = written_slots(kernel),
                          .inputs = expanded.inputs,
                          .computed_slots = std::move(ready.slots)};
  if (!is_logging()) return compiled;

  const double seconds = seconds_since(start);
  const Resources resources = compiled.executable->resources();
  log(fmt::format("kernel '{}': {} instructions, expanded in {:.1f} ms, {} in {:.1f} ms",
                  kernel.name, kernel.instructions.size(), 1e3 * expanded.seconds,
                  resources.from_disk ? "loaded from the cache" : "compiled", 1e3 * seconds));
  compiled.profile = start_profile(kernel, resources, expanded.seconds + seconds);
  return compiled;
}

/// With no compiler, the cache may hold only the variant that serves any arrays.
CompiledKernel compile_for(Device& device, const TimedExpansion& expanded) {
  try {
    return compile_for(device, expanded, expanded.arrays);
  } catch (const Error&) {
    if (has_nvrtc() || expanded.arrays == optimize::ArrayTraits{}) throw;
  }
  return compile_for(device, expanded, {});
}

struct ForTarget {
  std::shared_ptr<const Target> target;
  TimedExpansion expanded;
};

/// A kernel as the device sees it, and as each target in `CUBE_PRECOMPILE` that can run it does.
struct Expansions {
  TimedExpansion own;
  std::map<std::string, ForTarget> by_target = {};
};

void warn_of_left_out(std::string_view target, const UnsupportedError& error) {
  warn(fmt::format("not compiled for {}: {}", target, error.what()));
}

Expansions expand_all(const CompileRequest& request) {
  const Device& device = request.device;
  Expansions all{expand_for(request, device.properties(), device.always_checks())};
  std::istringstream list{std::string(environment("CUBE_PRECOMPILE"))};
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    const auto target = find_target(name);
    try {
      all.by_target.emplace(target->name(),
                            ForTarget{target, expand_for(request, target->properties(), false)});
    } catch (const UnsupportedError& error) {
      warn_of_left_out(name, error);
    }
  }
  return all;
}

void precompile(const Target& target, const TimedExpansion& expanded) try {
  const auto start = Clock::now();
  const auto variant = [&](optimize::ArrayTraits arrays) {
    return optimized_for(target, expanded, arrays).kernel;
  };
  const ir::Kernel kernel = variant(expanded.arrays);
  const Resources resources =
      target.precompile(kernel, expanded.arrays == optimize::ArrayTraits{} ? kernel : variant({}));
  if (!is_logging()) return;
  log(fmt::format(
      "kernel '{}': {} for {}, with {} registers and {} bytes of spills and local arrays",
      kernel.name, resources.from_disk ? "already in the cache" : "precompiled", target.name(),
      resources.registers, resources.local_bytes));
  start_profile(kernel, resources, expanded.seconds + seconds_since(start), target.name());
} catch (const UnsupportedError& error) {
  warn_of_left_out(target.name(), error);
}

/// If any of them fails, the kernel stays uncompiled, so that its next launch fails too.
CompiledKernel compile_all(Device& device, const Expansions& all) {
  Workers workers;
  for (const auto& other : all.by_target) {
    workers.start([&other] { precompile(*other.second.target, other.second.expanded); });
  }
  CompiledKernel compiled = compile_for(device, all.own);
  workers.finish();
  return compiled;
}

}  // namespace

optimize::ArrayTraits with_globals(optimize::ArrayTraits arrays, const HostInputs& inputs) {
  const bool has_others = std::ranges::count(inputs.passed, HostInputs::Passed::Kind::Array,
                                             &HostInputs::Passed::kind) != 0;
  return has_others ? optimize::ArrayTraits{} : arrays;
}

const CompiledKernel& compile_now(const CompileRequest& request) {
  return request.device.kernels().find_or_compile(
      request.key, [&] { return compile_all(request.device, expand_all(request)); });
}

void compile_soon(const CompileRequest& request) {
  Preparation* preparation = request.device.thread_state().preparation;
  std::pair id{request.device.shared_from_this(), std::string(request.key)};
  if (preparation->started.contains(id)) return;
  Expansions expanded = expand_all(request);
  const auto* started = &*preparation->started.insert(std::move(id)).first;
  preparation->workers.start([started, expanded = std::move(expanded)] {
    Device& device = *started->first;
    device.kernels().find_or_compile(started->second,
                                     [&] { return compile_all(device, expanded); });
  });
}

}  // namespace cube::detail

void cube::Client::prepare(detail::Body work) const {
  detail::Preparation preparation;
  const detail::ScopedValue scope(queue_->device().thread_state().preparation, &preparation);
  work();
  preparation.workers.finish();
}
