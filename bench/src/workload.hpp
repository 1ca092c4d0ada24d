// Where the four builds of each workload of the cpp suite meet.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "problem.hpp"

namespace bench {

class DeviceProblem;

/// A kernel as both compilers build it with one kind of arithmetic.
struct KernelPair {
  /// Gives the work of one launch.
  std::function<void()> (*cube)(const DeviceProblem& problem, bool checked) = nullptr;
  /// A `__global__` function.
  const void* nvcc = nullptr;
};

struct Workload {
  Problem (*make_problem)(Scale scale) = nullptr;
  KernelPair precise;
  /// Null unless it computes in float.
  KernelPair fast;

  static Workload& named(const char* name);
  static std::map<std::string, Workload>& all();
};

}  // namespace bench
