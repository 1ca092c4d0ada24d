// Lets nvcc, Cube and OpenMP build one source. A workload is a file in a folder beside this one,
// and those in float/ are built with fast math too. It has a struct whose operator() is the kernel,
// a function that makes the problem, and a call of `add_workload`.
//
// All of it goes in an unnamed namespace, so that the linker cannot take one build for another.
#pragma once

#include "workload.hpp"

#ifdef __CUDACC__
#include "with_nvcc.cuh"
#elif defined(_OPENMP)
#include "with_openmp.hpp"
#else
#include "with_cube.hpp"
#endif

namespace bench {
namespace {

template <class Kernel>
bool add_workload(const char* name, [[maybe_unused]] Problem (*make_problem)(Scale)) {
  Workload& workload = Workload::named(name);
#ifdef BENCH_FAST_MATH
  add_build<Kernel>(workload.fast, &Kernel::operator());
#else
  add_build<Kernel>(workload.precise, &Kernel::operator());
#if !defined(__CUDACC__) && !defined(_OPENMP)
  workload.make_problem = make_problem;
#endif
#endif
  return true;
}

}  // namespace
}  // namespace bench
