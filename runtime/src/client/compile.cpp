#include "client/compile.hpp"

#include <fmt/format.h>

#include <chrono>
#include <set>
#include <sstream>
#include <utility>

#include "client/environment.hpp"
#include "client/expand_kernel.hpp"
#include "client/keep_loaded.hpp"
#include "client/profile.hpp"
#include "client/queue.hpp"
#include "client/workers.hpp"
#include "cube/error.hpp"
#include "cuda/cubin_cache.hpp"
#include "cuda/nvrtc.hpp"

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
  std::shared_ptr<const ir::Kernel> kernel;
  double seconds;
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
  auto kernel = std::make_shared<const ir::Kernel>(
      expand_kernel(request.kernel, request.arguments, properties, options));
  return {std::move(kernel), seconds_since(start)};
}

TimedExpansion expand_for_device(const CompileRequest& request) {
  return expand_for(request, request.device.properties(), request.device.always_checks());
}

CompiledKernel compile(Device& device, const TimedExpansion& expanded) {
  const ir::Kernel& kernel = *expanded.kernel;
  dump(kernel, cuda::architecture_name(device.properties().architecture));
  const auto start = Clock::now();
  CompiledKernel compiled{.executable = device.compile(expanded.kernel),
                          .cluster_dim = kernel.cluster_dim};
  if (!is_logging()) return compiled;

  const double seconds = seconds_since(start);
  const Resources resources = compiled.executable->resources();
  log(fmt::format("kernel '{}': {} instructions, expanded in {:.1f} ms, {} in {:.1f} ms",
                  kernel.name, kernel.instructions.size(), 1e3 * expanded.seconds,
                  resources.from_disk ? "loaded from the cache" : "compiled", 1e3 * seconds));
  compiled.profile = start_profile(kernel, resources, expanded.seconds + seconds);
  return compiled;
}

/// Puts the kernel in the disk cache for each architecture in `CUBE_PRECOMPILE` that can run it.
void precompile(const CompileRequest& request, Workers& workers) {
  std::istringstream list{std::string(environment("CUBE_PRECOMPILE"))};
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    try {
      const DeviceProperties properties = properties_of(name);
      workers.start([kernel = expand_for(request, properties, false).kernel,
                     architecture = cuda::architecture_name(properties.architecture)] {
        const bool was_there = cuda::find_cubin(cuda::emit(*kernel), architecture).from_disk;
        log(fmt::format("kernel '{}': {} for {}", kernel->name,
                        was_there ? "already in the cache" : "precompiled", architecture));
      });
    } catch (const UnsupportedError& error) {
      warn(fmt::format("not compiled for {}: {}", name, error.what()));
    }
  }
}

}  // namespace

const CompiledKernel& compile_now(const CompileRequest& request) {
  return request.device.kernels().find_or_compile(request.key, [&] {
    CompiledKernel compiled = compile(request.device, expand_for_device(request));
    Workers workers;
    precompile(request, workers);
    workers.finish();
    return compiled;
  });
}

void compile_soon(const CompileRequest& request) {
  Preparation* preparation = request.device.thread_state().preparation;
  std::pair id{request.device.shared_from_this(), std::string(request.key)};
  if (preparation->started.contains(id)) return;
  TimedExpansion expanded = expand_for_device(request);
  precompile(request, preparation->workers);
  const auto* started = &*preparation->started.insert(std::move(id)).first;
  preparation->workers.start([started, expanded = std::move(expanded)] {
    Device& device = *started->first;
    device.kernels().find_or_compile(started->second, [&] { return compile(device, expanded); });
  });
}

}  // namespace cube::detail

void cube::Client::prepare(detail::Body work) const {
  detail::Preparation preparation;
  const detail::ScopedValue scope(queue_->device().thread_state().preparation, &preparation);
  work();
  preparation.workers.finish();
}
