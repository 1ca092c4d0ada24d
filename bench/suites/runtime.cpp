// What a launch costs the host: every time, the first time ever, and the first time in a process.
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <algorithm>
#include <chrono>
#include <filesystem>

#include "bench.hpp"
#include "cuda/nvrtc.hpp"
#include "data.hpp"
#include "gelu.hpp"
#include "options.hpp"
#include "process.hpp"
#include "tiled_matmul.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;
namespace cuda = cube::detail::cuda;

double host_us(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

// Neither library is linked: the benchmark starts without a driver, and a first launch loads NVRTC.
#define FIND(library, function) \
  reinterpret_cast<decltype(&function)>(find_symbol(library, #function))
constexpr const char* driver_library = "libcuda.so.1";
constexpr const char* nvrtc_library = CUBE_NVRTC_LIBRARY;

void* find_symbol(const char* library, const char* name) {
  void* handle = dlopen(library, RTLD_NOW);
  if (void* symbol = handle == nullptr ? nullptr : dlsym(handle, name)) return symbol;
  throw cube::Error(dlerror());
}

void require_success(int status) {
  if (status != 0) throw cube::Error(fmt::format("the peer failed with status {}", status));
}

std::string architecture_of(const cube::Client& client) {
  return cuda::architecture_name(client.properties().architecture);
}

/// With the options that Cube gives it.
std::string nvrtc_alone(const std::string& source, const std::string& architecture) {
  const std::vector<std::string> options = cuda::options_for(architecture);
  std::vector<const char*> words;
  for (const std::string& option : options) words.push_back(option.c_str());
  if (CUDA_VERSION >= 12'090) words.push_back("--no-cache");
  nvrtcProgram program = nullptr;
  std::size_t size = 0;
  require_success(FIND(nvrtc_library, nvrtcCreateProgram)(&program, source.c_str(), "peer.cu", 0,
                                                          nullptr, nullptr));
  require_success(FIND(nvrtc_library, nvrtcCompileProgram)(program, static_cast<int>(words.size()),
                                                           words.data()));
  require_success(FIND(nvrtc_library, nvrtcGetCUBINSize)(program, &size));
  std::string cubin(size, '\0');
  require_success(FIND(nvrtc_library, nvrtcGetCUBIN)(program, cubin.data()));
  require_success(FIND(nvrtc_library, nvrtcDestroyProgram)(&program));
  return cubin;
}

[[cube::kernel]] void scaled_sum(const cube::Array<float>& x, const cube::Array<float>& y,
                                 cube::Array<float>& out, float scale) {
  const std::size_t i = cube::absolute_pos();
  out[i] = scale * x[i] + y[i];
}

constexpr const char* raw_scaled_sum = R"(
extern "C" __global__ void scaled_sum(const float* x, const float* y, float* out, float scale) {
  out[threadIdx.x] = scale * x[threadIdx.x] + y[threadIdx.x];
})";

void cached_launch(Bench& bench) {
  const cube::Client& client = bench.client();
  constexpr unsigned units = 32;
  // Few enough that the driver's queue never fills, which would time the GPU instead.
  constexpr unsigned calls = 200;
  const auto x = client.create(std::vector(units, 2.0F));
  const auto y = client.create(std::vector(units, 1.0F));
  const GuardedOutput<float> output(client, units);
  const cube::Array<float> out = output.items();
  const Work ours = [&] {
    for (unsigned i = 0; i < calls; ++i) cube::launch<scaled_sum>(client, 1, units, x, y, out, 3);
  };
  ours();
  output.require([](std::size_t) { return 7; }, 0);

  CUmodule module = nullptr;
  CUfunction function = nullptr;
  const std::string cubin = nvrtc_alone(raw_scaled_sum, architecture_of(client));
  require_success(FIND(driver_library, cuModuleLoadData)(&module, cubin.data()));
  require_success(FIND(driver_library, cuModuleGetFunction)(&function, module, "scaled_sum"));
  const auto launch = FIND(driver_library, cuLaunchKernel);
  std::array addresses{x.device_address(), y.device_address(), out.device_address()};
  float scale = 4;
  std::array<void*, 4> parameters{addresses.data(), &addresses[1], &addresses[2], &scale};
  const Work peer = [&, stream = stream_of(client)] {
    for (unsigned i = 0; i < calls; ++i) {
      require_success(
          launch(function, 1, 1, 1, units, 1, 1, 0, stream, parameters.data(), nullptr));
    }
  };
  peer();
  output.require([](std::size_t) { return 9; }, 0);

  std::vector<double> ours_us, peer_us;
  for (int round = 0; round < 501; ++round) {
    ours_us.push_back(host_us(ours) / calls);
    client.sync();
    peer_us.push_back(host_us(peer) / calls);
    client.sync();
  }
  bench.record({"runtime/launch", "cuLaunchKernel", median(ours_us), median(peer_us)});
}

/// Small, so that running it takes next to no time.
struct FirstLaunch {
  Work launch;
  std::function<cube::Expansion()> inspect;
  cube::Array<float> out;
  float expected;
};

FirstLaunch first_launch_of(const std::string& kernel, const cube::Client& client) {
  constexpr unsigned side = 256;
  const auto out = client.zeros<float>(side * side);
  if (kernel == "elementwise") {
    const auto in = client.create(std::vector(out.len(), 1.0F));
    return {[=] { example::launch_gelu(client, in, out); },
            [=] {
              return cube::inspect<example::gelu_lines>(architecture_of(client), out.len() / 1024,
                                                        256, in.as_lines(4), out.as_lines(4));
            },
            out, example::gelu(1.0F)};
  }
  if (kernel != "matmul") throw cube::Error("--first-launch takes elementwise or matmul");
  namespace tiled = example::tiled;
  const auto in = client.create(std::vector(out.len(), cube::f16(1)));
  return {[=] { tiled::launch_matmul(client, in, in, out, side, side, side); },
          [=] {
            const auto lines = in.as_lines(tiled::width);
            return cube::inspect<tiled::matmul>(architecture_of(client),
                                                {side / tiled::block_n, side / tiled::block_m},
                                                tiled::units, lines, lines, out, side, side);
          },
          out, side};
}

/// In a process of its own. `task` is a kernel's name, after "nvrtc:" for the peer.
double time_first_launch(const cube::Client& client, const std::string& task) {
  const FirstLaunch first = first_launch_of(task.substr(task.find(':') + 1), client);
  client.sync();
  if (task.starts_with("nvrtc:")) {
    const std::string source = cuda::with_exact_lines(first.inspect().cuda());
    return host_us([&] { nvrtc_alone(source, architecture_of(client)); });
  }
  const double time = host_us([&] {
    first.launch();
    client.sync();
  });
  for (const float item : client.read(first.out)) {
    if (!(std::abs(item - first.expected) < 1e-5F)) throw cube::Error(task + " is wrong");
  }
  return time;
}

double in_new_process(const std::string& task, const fs::path& cache) {
  const std::string output =
      run_process({"env", "CUDA_CACHE_DISABLE=1",
                   "CUBE_PRECOMPILE=", "CUBE_CACHE_MAX_MB=", "CUBE_CACHE_DIR=" + cache.string(),
                   fs::read_symlink("/proc/self/exe"), "runtime", "--first-launch", task})
          .output;
  return std::stod(output.substr(output.find('\n')));  // After the name of the GPU.
}

/// The least time of each: NVRTC takes up to twice as long in one process as in the next.
void first_launches(Bench& bench, const std::string& kernel, bool also_warm) {
  std::vector<double> cold, warm, peer;
  const int rounds = positive_option(bench, "rounds", 15);
  for (int round = 0; round < rounds; ++round) {
    std::string cache = fs::temp_directory_path() / "cube-bench-XXXXXX";
    if (mkdtemp(cache.data()) == nullptr) throw cube::Error("cannot make " + cache);
    peer.push_back(in_new_process("nvrtc:" + kernel, cache));
    cold.push_back(in_new_process(kernel, cache));
    if (also_warm) warm.push_back(in_new_process(kernel, cache));
    fs::remove_all(cache);
  }
  const auto least = [](const std::vector<double>& times) { return std::ranges::min(times); };
  bench.record({"runtime/cold_" + kernel, "NVRTC alone", least(cold), least(peer)});
  if (also_warm)
    bench.record({"runtime/warm_" + kernel, "a cold launch", least(warm), least(cold)});
}

void runtime(Bench& bench) {
  if (const auto task = bench.option("first-launch")) {
    fmt::print("{}\n", time_first_launch(bench.client(), *task));
    return;
  }
  cached_launch(bench);
  first_launches(bench, "elementwise", false);
  first_launches(bench, "matmul", true);
}

const Suite runtime_suite("runtime", runtime);

}  // namespace
}  // namespace bench
