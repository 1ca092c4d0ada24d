#include "options.hpp"

#include <fmt/ranges.h>

#include <sstream>

#include "workload.hpp"

namespace bench {

std::vector<std::string> chosen_workloads(const Bench& bench) {
  std::vector<std::string> all;
  for (const auto& [name, workload] : Workload::all()) all.push_back(name);
  if (all.empty()) throw cube::Error("nvcc did not work when this program was built");
  const auto list = bench.option("workload");
  if (!list) return all;
  std::vector<std::string> chosen;
  std::istringstream names(*list);
  for (std::string name; std::getline(names, name, ',');) {
    if (!Workload::all().contains(name)) {
      throw cube::Error(
          fmt::format("'{}' is no workload. They are: {}", name, fmt::join(all, ", ")));
    }
    chosen.push_back(name);
  }
  return chosen;
}

}  // namespace bench
