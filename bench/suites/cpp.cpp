// Ordinary C++ from workloads/, built by Cube and by nvcc.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bench.hpp"
#include "device_problem.hpp"
#include "options.hpp"
#include "peers.hpp"
#include "workload.hpp"

namespace bench {
namespace {

struct Mode {
  std::string group;
  std::string peer;
  KernelPair Workload::* kernels;
  bool checked;
  /// A workload's own tolerance holds where it is more.
  double least_tolerance = 0;
};

const std::vector<Mode> all_modes{{"unchecked", "nvcc -O3", &Workload::precise, false},
                                  {"checked", "nvcc -O3", &Workload::precise, true},
                                  {"fast", "nvcc --use_fast_math", &Workload::fast, false, 5e-3}};

/// Fewer than other suites take, since this one has so many rows.
constexpr unsigned usual_rounds = 7;

std::vector<Mode> chosen_modes(const Bench& bench) {
  const auto group = bench.option("group");
  if (!group) return all_modes;
  const auto found = std::ranges::find(all_modes, *group, &Mode::group);
  if (found != all_modes.end()) return {*found};
  throw cube::Error(fmt::format("'{}' is no group. They are: unchecked, checked, fast", *group));
}

Work bind_nvcc_launch(const DeviceProblem& device, const void* kernel) {
  const Problem& problem = device.problem();
  return [&problem, kernel, words = device.words(), stream = stream_of(device.client())]() mutable {
    std::vector<void*> addresses;
    for (std::uint64_t& word : words) addresses.push_back(&word);
    check(cudaLaunchKernel(kernel, dim3(problem.blocks.x, problem.blocks.y),
                           dim3(problem.threads.x, problem.threads.y), addresses.data(), 0,
                           stream));
  };
}

void run_row(Bench& bench, const std::string& name, const Mode& mode, const DeviceProblem& device,
             unsigned rounds) {
  const KernelPair& kernels = Workload::all().at(name).*mode.kernels;
  if (kernels.nvcc == nullptr) throw cube::Error("nvcc did not find the headers that it needs");
  const Work ours = kernels.cube(device, mode.checked);
  const Work peer = bind_nvcc_launch(device, kernels.nvcc);
  Tolerance tolerance = device.problem().tolerance;
  tolerance.relative = std::max(tolerance.relative, mode.least_tolerance);
  const Work compare = [&] {
    const DeviceProblem::Results expected = device.results_of(peer);
    device.require(device.results_of(ours), expected, tolerance);
  };
  bench.run(
      {fmt::format("cpp/{}/{}", mode.group, name), mode.peer, ours, peer, compare, false, rounds});
}

void run_workloads(Bench& bench) {
  const std::vector<std::string> names = chosen_workloads(bench);
  const std::vector<Mode> modes = chosen_modes(bench);
  const Scale scale{positive_option(bench, "scale", 1.0)};
  const unsigned rounds = positive_option(bench, "rounds", usual_rounds);
  const cube::Client& client = bench.client();

  std::vector<std::string> failed;
  for (const std::string& name : names) {
    const Workload& workload = Workload::all().at(name);
    std::optional<DeviceProblem> device;
    for (const Mode& mode : modes) {
      if ((workload.*mode.kernels).cube == nullptr) continue;
      try {
        if (!device) device.emplace(client, workload.make_problem(scale));
        run_row(bench, name, mode, *device, rounds);
      } catch (const std::exception& error) {
        failed.push_back(fmt::format("cpp/{}/{}", mode.group, name));
        fmt::print("{:<52} failed: {}\n", failed.back(), error.what());
      }
    }
  }
  for (const Mode& mode : modes) bench.print_mean(fmt::format("cpp/{}/", mode.group));
  if (!failed.empty()) throw cube::Error(fmt::format("these failed: {}", fmt::join(failed, ", ")));
}

const Suite cpp_suite("cpp", run_workloads);

}  // namespace
}  // namespace bench
