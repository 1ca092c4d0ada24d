// Where the builds of each workload of the cpp suite meet.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "problem.hpp"

namespace bench {

class DeviceProblem;

/// A kernel as each compiler builds it with one kind of arithmetic.
struct KernelPair {
  /// Gives the work of one launch.
  std::function<void()> (*cube)(const DeviceProblem& problem, bool checked) = nullptr;
  /// A `__global__` function.
  const void* nvcc = nullptr;
  /// Runs the launch. Each argument lies in the low bytes of a word.
  void (*openmp)(const Problem& problem, const std::uint64_t* words) = nullptr;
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
