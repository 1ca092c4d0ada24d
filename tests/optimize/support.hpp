// Questions about the code that a GPU would get.
#pragma once

#include <sstream>

#include "support/device.hpp"

namespace test {

template <class Function>
cube::Expansion for_gpu(const Function& function) {
  return cube::inspect<call_with_position<Function>>("sm_90", 1, 32, function);
}

/// How many instructions of that op run as long as no check fails.
inline int count_usual(const cube::Expansion& kernel, const std::string& op) {
  std::istringstream lines(kernel.ir());
  int count = 0;
  std::size_t seldom_depth = std::string::npos;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t depth = line.find_first_not_of(' ');
    if (depth > seldom_depth) continue;
    seldom_depth = line.find(" seldom {") == std::string::npos ? std::string::npos : depth;
    count += line.find(" " + op + " ") == std::string::npos ? 0 : 1;
  }
  return count;
}

}  // namespace test
