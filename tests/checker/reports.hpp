// Plants faults in kernels, and matches what the CPU device says.
#pragma once

#include <filesystem>
#include <fstream>

#include "support/device.hpp"

namespace test::checker {

/// "file:line" for the line of the caller's file that ends in the comment `mark`.
inline std::string at(const std::string& mark,
                      std::source_location caller = std::source_location::current()) {
  const std::filesystem::path file = caller.file_name();
  std::ifstream source(CUBE_SOURCE_DIR "/tests/checker" / file.filename());
  unsigned number = 1;
  for (std::string line; std::getline(source, line); ++number) {
    if (line.ends_with("  // " + mark)) return file.string() + ":" + std::to_string(number);
  }
  throw std::logic_error("no line is marked " + mark);
}

inline auto reports(const std::string& mark, const std::string& text,
                    std::source_location caller = std::source_location::current()) {
  return testing::AllOf(testing::StartsWith(at(mark, caller) + ": "), testing::HasSubstr(text));
}

inline const cube::Client& cpu() {
  static const cube::Client client = cube::Client::open("cpu");
  return client;
}

template <class T = int>
cube::Array<T> counting(std::size_t len) {
  return cpu().create(iota<T>(len, 1));
}

/// The report on a launch with `fault` planted. Without it there must be none.
template <auto Kernel, class... Arguments>
std::string report_on(int fault, cube::CubeCount cubes, cube::CubeDim units,
                      const Arguments&... arguments) {
  const auto run = [&](int planted) -> std::string {
    try {
      cube::launch_unchecked<Kernel>(cpu(), cubes, units, planted, arguments...);
      cpu().sync();
    } catch (const cube::Error& error) {
      return error.what();
    }
    return "";
  };
  EXPECT_EQ(run(0), "");
  std::string report = run(fault);
  EXPECT_EQ(run(fault), report) << "the checker is not deterministic";
  return report;
}

}  // namespace test::checker
