// nvcc's half of portable.hpp.
#pragma once

#include "workload.hpp"

#define DEVICE __device__
#define HOST_DEVICE __host__ __device__
#define SHARED(T, name, len) __shared__ T name[len]

namespace bench {
namespace {

DEVICE inline int global_x() { return blockIdx.x * blockDim.x + threadIdx.x; }
DEVICE inline int global_y() { return blockIdx.y * blockDim.y + threadIdx.y; }
DEVICE inline int thread_x() { return threadIdx.x; }
DEVICE inline void sync_threads() { __syncthreads(); }

template <class T>
DEVICE T fetch_add(T* item, T value) {
  return atomicAdd(item, value);
}

template <class Kernel, class... Parameters>
__global__ void entry(Parameters... arguments) {
  Kernel{}(arguments...);
}

template <class Kernel, class... Parameters>
void add_build(KernelPair& kernels, void (Kernel::*)(Parameters...) const) {
  kernels.nvcc = reinterpret_cast<const void*>(&entry<Kernel, Parameters...>);
}

}  // namespace
}  // namespace bench
