#include <fmt/format.h>
#include <fmt/ranges.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "bench.hpp"
#include "chart.hpp"

namespace {

using bench::Suite;

std::vector<std::string> suite_names() {
  std::vector<std::string> names;
  for (const auto& [name, run] : Suite::all()) names.push_back(name);
  return names;
}

void print_usage() {
  fmt::print(
      "Usage: cube-bench [suite...] [--json FILE] [--chart FILE.svg]\n\n"
      "Times Cube against a peer, after checking its results. With no suite, runs them all.\n"
      "Suites: {}\n\n"
      "Options of matmul:\n"
      "  --group NAME     One group of its table, such as large\n"
      "  --shape MxNxK    These shapes and not the table: a list with commas, BxMxNxK for batches\n"
      "  --dtype TYPE     bf16 (the default), f16, f32, tf32, fp8 or fp8-fast\n"
      "  --layout XY      For A and B: n if it is row-major (the default), t if its transpose is\n"
      "  --rounds COUNT   Times each row this often (the default is 15)\n"
      "  --seed NUMBER    Draws the 100 shapes of --group sweep, which runs only when named\n"
      "  --plans COUNT    Also times this many plans, in the order in which they are ranked\n\n"
      "Options of cpp:\n"
      "  --group NAME     unchecked, checked or fast\n"
      "  --workload LIST  Only these, with commas between them\n"
      "  --scale FACTOR   Multiplies the size of each problem\n"
      "  --rounds COUNT   Times each row this often (the default is 7), and takes the median\n\n"
      "Options of algorithms:\n"
      "  --group NAME     large or small\n"
      "  --shape COUNT    This many items\n"
      "  Also --workload and --rounds, as for cpp\n\n"
      "Options of rows:\n"
      "  --shape RxC      This shape, and not the table. Also --rounds\n\n"
      "Options of runtime:\n"
      "  --rounds COUNT   Starts this many processes for each first launch (the default is 15)\n\n"
      "Options of host:\n"
      "  --group NAME     cpp, barriers, std, algorithms, matmul or launch\n"
      "  Also --workload, --scale and --rounds, as for cpp\n",
      fmt::join(suite_names(), ", "));
}

std::string json_of(std::span<const bench::Row> rows) {
  auto list = nlohmann::ordered_json::array();
  for (const auto& [name, peer, ours_us, peer_us] : rows) {
    list.push_back({{"name", name}, {"peer", peer}, {"ours_us", ours_us}, {"peer_us", peer_us}});
  }
  return list.dump(2) + '\n';
}

void write_files(const bench::Bench& bench) {
  for (const auto& [option, text_of] : {std::pair{"json", &json_of}, {"chart", &bench::chart_of}}) {
    const auto path = bench.option(option);
    if (path && !(std::ofstream(*path) << text_of(bench.rows()) << std::flush)) {
      throw cube::Error(fmt::format("cannot write {}", *path));
    }
  }
}

int run(std::span<char*> words) {
  const std::set<std::string> known_options{"--json",  "--chart",    "--first-launch", "--group",
                                            "--shape", "--dtype",    "--layout",       "--plans",
                                            "--seed",  "--workload", "--scale",        "--rounds"};
  std::map<std::string, std::string> options;
  std::set<std::string> chosen;
  for (std::size_t i = 0; i < words.size(); ++i) {
    const std::string word = words[i];
    if (word == "--help") {
      print_usage();
      return 0;
    }
    if (known_options.contains(word)) {
      if (++i == words.size()) throw cube::Error(fmt::format("{} needs a value", word));
      options[word.substr(2)] = words[i];
    } else if (Suite::all().contains(word)) {
      chosen.insert(word);
    } else {
      throw cube::Error(fmt::format("'{}' is no suite or option; see --help", word));
    }
  }

  bench::Bench bench(options);
  write_files(bench);  // A bad path is found before the long part.
  int status = 0;
  for (const auto& [name, run_suite] : Suite::all()) {
    try {
      if (chosen.empty() || chosen.contains(name)) run_suite(bench);
    } catch (const std::exception& error) {
      fmt::print(stderr, "cube-bench: {}: {}\n", name, error.what());
      status = 1;
    }
  }
  write_files(bench);
  return status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cube-bench: %s\n", error.what());
    return 2;
  }
}
