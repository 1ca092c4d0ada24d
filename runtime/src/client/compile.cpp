#include "client/compile.hpp"

#include <fmt/format.h>

#include <chrono>
#include <map>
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

CompiledKernel compile_for(Device& device, const TimedExpansion& expanded) {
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

/// A kernel as the device sees it, and as each architecture in `CUBE_PRECOMPILE` that can run it
/// does.
struct Expansions {
  TimedExpansion own;
  std::map<std::string, std::shared_ptr<const ir::Kernel>> by_architecture = {};
};

Expansions expand_all(const CompileRequest& request) {
  const Device& device = request.device;
  Expansions all{expand_for(request, device.properties(), device.always_checks())};
  std::istringstream list{std::string(environment("CUBE_PRECOMPILE"))};
  for (std::string name; std::getline(list >> std::ws, name, ',');) {
    try {
      const DeviceProperties properties = properties_of(name);
      all.by_architecture.emplace(cuda::architecture_name(properties.architecture),
                                  expand_for(request, properties, false).kernel);
    } catch (const UnsupportedError& error) {
      warn(fmt::format("not compiled for {}: {}", name, error.what()));
    }
  }
  return all;
}

void precompile(const ir::Kernel& kernel, std::string_view architecture) {
  const bool was_there = cuda::find_cubin(cuda::emit(kernel), architecture).from_disk;
  log(fmt::format("kernel '{}': {} for {}", kernel.name,
                  was_there ? "already in the cache" : "precompiled", architecture));
}

/// If any of them fails, the kernel stays uncompiled, so that its next launch fails too.
CompiledKernel compile_all(Device& device, const Expansions& all) {
  Workers workers;
  for (const auto& other : all.by_architecture) {
    workers.start([&other] { precompile(*other.second, other.first); });
  }
  CompiledKernel compiled = compile_for(device, all.own);
  workers.finish();
  return compiled;
}

}  // namespace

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
