#include "contests.hpp"

#include <dlfcn.h>
#include <fmt/format.h>

#include <cube/std.hpp>
#include <filesystem>

#include "data.hpp"
#include "device_problem.hpp"
#include "options.hpp"
#include "timing.hpp"

namespace bench::host {
namespace {

const OpenMpPeers& load_openmp() {
  // Its threads would otherwise spin through the next contender's turn.
  setenv("KMP_BLOCKTIME", "10", 1);
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const Library module(folder / "../lib/libcube_bench_openmp.so", "libomp-dev, and build again");
  return *module.find<const OpenMpPeers>("bench_openmp_peers");
}

void workloads(const Contests& contests) {
  const Scale scale{positive_option(contests.bench, "scale", 1.0) / 16};
  for (const std::string& name : chosen_workloads(contests.bench)) {
    const Workload& workload = Workload::all().at(name);
    const DeviceProblem device(contests.client, workload.make_problem(scale));
    const Work ours = workload.precise.cube(device, true);
    const Work peer = [&, run = contests.openmp.workloads().at(name).precise.openmp,
                       words = device.words()] { run(device.problem(), words.data()); };
    contests.run("cpp/" + name, "OpenMP", ours, peer, [&] {
      device.require(device.results_of(ours), device.results_of(peer), device.problem().tolerance);
    });
  }
}

void everyday_kernels(const Contests& contests) {
  constexpr std::size_t side = 8192;
  const cube::Client& client = contests.client;
  const cube::Tensor<float> input(random_array<float>(client, side * side, 1, 4), {side, side});
  const std::vector<float> values = client.read(input);
  const auto run = [&](const std::string& name, const cube::Dims& shape, double tolerance,
                       const auto& compute, const auto& expected) {
    const auto output = client.empty_tensor<float>(shape);
    contests.run_against_copy(
        "std/" + name, (input.len() + output.len()) * sizeof(float), [&] { compute(output); },
        [&] { require_close(client.read(output), tolerance, expected); });
  };

  const auto function = [](float x) { return std::max(2 * x + 1, 0.0F); };
  run(
      "map", input.shape(), 0,
      [&](const auto& output) { cube::map_into(client, output, function, input); },
      [&](std::size_t i) { return function(values[i]); });

  std::vector<double> rows(side), columns(side), exponentials(side);
  double total = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    total += values[i];
    rows[i / side] += values[i];
    columns[i % side] += values[i];
    exponentials[i / side] += std::exp(values[i]);
  }
  const auto summing = [&](std::optional<int> axis) {
    return [&, axis](const cube::Tensor<float>& output) {
      cube::reduce_into(client, output, cube::Sum<float>{}, input, axis);
    };
  };
  run("sum_all", {}, 0.1, summing({}), [&](std::size_t) { return total; });
  run("sum_rows", {side}, 1e-3, summing(1), [&](std::size_t i) { return rows[i]; });
  run("sum_columns", {side}, 1e-3, summing(0), [&](std::size_t i) { return columns[i]; });
  run(
      "softmax", input.shape(), 1e-8,
      [&](const auto& output) { cube::softmax_into(client, output, input); },
      [&](std::size_t i) { return std::exp(values[i]) / exponentials[i / side]; });
}

[[cube::kernel]] void add_one(cube::Array<float>& items) {
  if (cube::absolute_pos() < items.len()) items[cube::absolute_pos()] += 1;
}

/// Each thread could take a cube.
void tiny_launch(const Contests& contests) {
  const auto items = contests.client.zeros<float>(32 * contests.threads());
  const Work ours = [&] {
    cube::launch<add_one>(contests.client, contests.threads(), 32, items);
    contests.client.sync();
  };
  contests.run("launch", "an empty OpenMP region", ours, contests.openmp.empty_region, [&] {
    require_close(contests.client.read(items), 0, [](std::size_t) { return 1; });
  });
}

void run_groups(Bench& bench) {
  const std::vector<std::pair<std::string, void (*)(const Contests&)>> groups{
      {"cpp", workloads},         {"barriers", barriers}, {"std", everyday_kernels},
      {"algorithms", algorithms}, {"matmul", products},   {"launch", tiny_launch}};
  const auto chosen = bench.option("group");
  if (chosen && std::ranges::count(groups, *chosen, [](auto& group) { return group.first; }) == 0) {
    throw cube::Error(fmt::format(
        "'{}' is no group. They are: cpp, barriers, std, algorithms, matmul, launch", *chosen));
  }
  const Contests contests(bench);
  fmt::print("On {}, with {} threads\n", contests.client.name(), contests.threads());
  for (const auto& [name, run] : groups) {
    if (!chosen || *chosen == name) run(contests);
  }
  bench.print_mean("host/cpp/");
}

const Suite host_suite("host", run_groups);

cube::Client open_host() {
  const char* named = std::getenv("CUBE_DEVICE");
  return cube::Client::open(named != nullptr && std::string(named).starts_with("host") ? named
                                                                                       : "host");
}

}  // namespace

Library::Library(const std::string& path, const std::string& package)
    : handle_(dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) throw cube::Error(fmt::format("{}; install {}", dlerror(), package));
}

void* Library::symbol(const char* name) const {
  void* found = dlsym(handle_, name);
  if (found == nullptr) throw cube::Error(dlerror());
  return found;
}

Contests::Contests(Bench& suite) : bench(suite), client(open_host()), openmp(load_openmp()) {
  openmp.use_threads(static_cast<int>(threads()));
}

void Contests::run(const std::string& name, const std::string& peer, const Work& ours,
                   const Work& theirs, const Work& check) const {
  try {
    ours();
    check();
  } catch (const std::exception& error) {
    throw cube::Error(fmt::format("host/{} is wrong: {}", name, error.what()));
  }
  const auto times = time_on_host({ours, theirs}, positive_option(bench, "rounds", 7U));
  bench.record({"host/" + name, peer, times[0], times[1]});
}

void Contests::run_against_copy(const std::string& name, std::size_t bytes, const Work& ours,
                                const Work& check) const {
  const auto source = client.zeros<std::byte>(bytes / 2);
  const auto target = client.zeros<std::byte>(bytes / 2);
  const Work copy = [&] { openmp.copy(pointer_to(target), pointer_to(source), source.len()); };
  run(name, "a threaded copy", ours, copy, check);
}

void require_close(std::span<const float> items, double tolerance,
                   const std::function<double(std::size_t)>& expected) {
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (std::abs(items[i] - expected(i)) <= tolerance) continue;
    throw cube::Error(fmt::format("item {} is {}, and should be {}", i, items[i], expected(i)));
  }
}

}  // namespace bench::host
