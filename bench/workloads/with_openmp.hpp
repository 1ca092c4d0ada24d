// portable.hpp for a CPU: blocks go to OpenMP's threads, and a block's threads are a loop. A kernel
// with barriers gives its own loops, as `run_block`.
#pragma once

#include <cstring>
#include <utility>

#include "workload.hpp"

#define DEVICE
#define HOST_DEVICE
#define SHARED(T, name, len) T name[len]

namespace bench {
namespace {

/// Nothing else can reach these, so the compiler keeps them in registers.
thread_local int own_x, own_y, own_thread;

inline int global_x() { return own_x; }
inline int global_y() { return own_y; }
inline int thread_x() { return own_thread; }
inline void sync_threads() {}

template <class T>
T fetch_add(T* item, T value) {
  return __atomic_fetch_add(item, value, __ATOMIC_RELAXED);
}

/// It takes copies, which the kernel's stores cannot be thought to change.
template <class Kernel, class... Parameters>
void run_block(Extent block, Extent threads, Parameters... arguments) {
  if constexpr (requires { Kernel::run_block(block.x, arguments...); }) {
    Kernel::run_block(block.x, arguments...);
  } else {
    for (int y = 0; y < threads.y; ++y) {
      for (int x = 0; x < threads.x; ++x) {
        own_x = block.x * threads.x + x;
        own_y = block.y * threads.y + y;
        [[clang::always_inline]] Kernel{}(arguments...);
      }
    }
  }
}

template <class Kernel, class... Parameters>
void run_blocks(Extent blocks, Extent threads, Parameters... arguments) {
#pragma omp parallel for collapse(2) schedule(guided)
  for (int y = 0; y < blocks.y; ++y) {
    for (int x = 0; x < blocks.x; ++x)
      run_block<Kernel, Parameters...>({x, y}, threads, arguments...);
  }
}

template <class T>
T from_word(std::uint64_t word) {
  T value;
  std::memcpy(static_cast<void*>(&value), &word, sizeof(T));
  return value;
}

template <class Kernel, class... Parameters>
void add_build(KernelPair& kernels, void (Kernel::*)(Parameters...) const) {
  kernels.openmp = [](const Problem& problem, const std::uint64_t* words) {
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      run_blocks<Kernel, Parameters...>(problem.blocks, problem.threads,
                                        from_word<Parameters>(words[Index])...);
    }(std::index_sequence_for<Parameters...>{});
  };
}

}  // namespace
}  // namespace bench
