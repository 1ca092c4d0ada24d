// The time to build and to expand. It needs the compilers, and no GPU.
#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>

#include "bench.hpp"
#include "process.hpp"

namespace bench {
namespace {

namespace fs = std::filesystem;

/// The least processor time of each. Whatever else the machine does can only add to it.
std::pair<double, double> time_in_turns(const Command& first, const Command& second,
                                        unsigned rounds) {
  std::pair least{HUGE_VAL, HUGE_VAL};
  for (unsigned round = 0; round < rounds; ++round) {
    least.first = std::min(least.first, run_process(first).processor_us);
    least.second = std::min(least.second, run_process(second).processor_us);
  }
  return least;
}

/// Arithmetic, memory, calls and branches, in equal parts.
std::string statements(unsigned count) {
  constexpr std::array forms{"a = a * {0} + b;\n", "items[(a + {0}) % 16] ^= b;\n",
                             "b = std::min(a ^ {0}U, b + 1);\n", "if (b % 7 == {0} % 7) a += b;\n"};
  std::string text;
  for (unsigned i = 0; i < count; ++i) text += fmt::format(fmt::runtime(forms[i % 4]), i + 3);
  return text;
}

/// Each level has a variable of its own, and changes those of the levels around it.
std::string nested_loops(unsigned depth, unsigned statements_in_each) {
  if (depth == 0) return "";
  return fmt::format(
      "unsigned v{0} = 0;\nfor (unsigned i{0} = 0; i{0} < items[0] % 2 + 1; ++i{0}) {{\n"
      "{1}v{0} += a;\n{2}}}\nb += v{0};\n",
      depth, statements(statements_in_each), nested_loops(depth - 1, statements_in_each));
}

std::string else_if_chain(unsigned arms) {
  std::string text;
  for (unsigned i = 0; i < arms; ++i)
    text += fmt::format("if (a % {0} == {1}) b = b * {1} + a;\nelse ", arms, i);
  return text + "b = 0;\n";
}

std::string conditional_chain(unsigned arms) {
  std::string text = "b = ";
  for (unsigned i = 0; i < arms; ++i)
    text += fmt::format("a % {0} == {1} ? b * {1} + a :\n", arms, i);
  return text + "0;\n";
}

/// Each exit leaves one more item changed than the one before.
std::string unrolled_breaks(unsigned items) {
  return fmt::format(R"(unsigned local[{0}] = {{}};
for (const unsigned i : cube::unroll({0}U)) {{
  if (a % {0} == i) break;
  local[i] = b + i;
}}
for (const unsigned i : cube::unroll({0}U)) b = b * 3 + local[i];
)",
                     items);
}

/// With an argument, it expands its kernel that many times. With none, it checks the result.
std::string program_with(const std::string& body) {
  return fmt::format(R"(#include <algorithm>
#include <cube/cube.hpp>
template <class Items>
[[clang::optnone]] void work(Items& items) {{
unsigned a = items[1], b = items[2];
{}items[3] = a + b;
}}
[[cube::kernel]] void kernel(cube::Array<unsigned>& items) {{ work(items); }}
int main(int argc, char** argv) {{
  if (argc > 1) {{
    for (int i = std::stoi(argv[1]); i > 0; --i) {{
      (void)cube::inspect<kernel>("sm_90a", 1, 1, cube::Array<unsigned>()).cuda();
    }}
    return 0;
  }}
  std::vector<unsigned> expected(16, 12345);
  const cube::Client client = cube::Client::open("cpu");
  const auto items = client.create(expected);
  cube::launch<kernel>(client, 1, 1, items);
  work(expected);
  return client.read(items) == expected ? 0 : 1;
}}
)",
                     body);
}

class Builds {
 public:
  explicit Builds(Bench& bench) : bench_(bench) { fs::create_directories(folder_); }
  Builds(const Builds&) = delete;
  Builds& operator=(const Builds&) = delete;
  ~Builds() { fs::remove_all(folder_); }

  void against_nvcc() {
    const std::string object = folder_ / "first_kernel.o";
    const fs::path programs = CUBE_BENCH_PROGRAMS;
    const auto [ours, nvcc] =
        time_in_turns({cubecc_, "-O2", "-c", programs / "first_kernel.cpp", "-o", object},
                      {CUBE_NVCC, "-O2", "-c", programs / "first_kernel.cu", "-o", object}, 9);
    bench_.record({"build/first_kernel", "nvcc", ours, nvcc});
  }

  void against_clang() {
    const std::string object = folder_ / "templates.o";
    const std::string source = fs::path(CUBE_BENCH_PROGRAMS) / "templates.cpp";
    const auto [ours, clang] =
        time_in_turns({cubecc_, "-O2", "-c", source, "-o", object},
                      {CUBE_CLANG, "-std=c++20", "-DNATIVE", "-O2", "-c", source, "-o", object}, 2);
    bench_.record({"build/templates", "clang", ours, clang});
  }

  /// A ratio of 1 is linear growth.
  void against_half(const std::string& name, const std::string& whole, const std::string& half,
                    unsigned expansions) {
    const auto build = [&](const std::string& stem, const std::string& body) {
      std::ofstream(folder_ / (stem + ".cpp")) << program_with(body);
      return Command{cubecc_, "-O2", folder_ / (stem + ".cpp"), "-o", folder_ / stem};
    };
    const auto [build_whole, build_half] =
        time_in_turns(build("whole", whole), build("half", half), 2);
    run_process({folder_ / "whole"});
    bench_.record({"build/" + name, "twice half the size", build_whole, 2 * build_half});

    const std::string count = std::to_string(expansions);
    const auto [expand_whole, expand_half] =
        time_in_turns({folder_ / "whole", count}, {folder_ / "half", count}, 15);
    bench_.record({"build/" + name + "/expansion", "twice half the size", expand_whole / expansions,
                   2 * expand_half / expansions});
  }

 private:
  Bench& bench_;
  std::string cubecc_ = fs::read_symlink("/proc/self/exe").replace_filename("cubecc");
  fs::path folder_ = fs::temp_directory_path() / fmt::format("cube-bench-{}", getpid());
};

void build(Bench& bench) {
  if (!fs::exists(CUBE_CLANG)) {
    fmt::print("The suite 'build' is skipped: it needs {}\n", CUBE_CLANG);
    return;
  }
  Builds builds(bench);
  builds.against_nvcc();
  builds.against_clang();
  builds.against_half("statements_10000", statements(10'000), statements(5'000), 2);
  builds.against_half("statements_in_8_loops", nested_loops(8, 160), nested_loops(8, 80), 10);
  builds.against_half("depth_of_8_loops", nested_loops(8, 80), nested_loops(4, 80), 10);
  builds.against_half("else_if_400", else_if_chain(400), else_if_chain(200), 10);
  builds.against_half("conditional_400", conditional_chain(400), conditional_chain(200), 10);
  builds.against_half("unrolled_breaks_1000", unrolled_breaks(1000), unrolled_breaks(500), 2);
}

const Suite build_suite("build", build);

}  // namespace
}  // namespace bench
