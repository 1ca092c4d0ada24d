// CUDA's own ways to do what Cube is timed against, on the client's stream.
#pragma once

#include <cuda_runtime_api.h>

#include <bit>
#include <cube/cube.hpp>
#include <string>

namespace bench {

inline void check(cudaError_t status) {
  if (status != cudaSuccess) throw cube::Error(std::string("CUDA: ") + cudaGetErrorString(status));
}

inline cudaStream_t stream_of(const cube::Client& client) {
  return static_cast<cudaStream_t>(client.native_stream());
}

template <class T>
T* pointer_to(const cube::Slice<T>& items) {
  return std::bit_cast<T*>(items.device_address());
}

template <class T>
void device_copy(const cube::Client& client, const cube::Slice<T>& target,
                 const cube::Slice<T>& source) {
  check(cudaMemcpyAsync(pointer_to(target), pointer_to(source), source.len() * sizeof(T),
                        cudaMemcpyDeviceToDevice, stream_of(client)));
}

}  // namespace bench
