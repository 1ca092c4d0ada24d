// CUDA's own ways to do what Cube is timed against, on the client's stream.
#pragma once

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <bit>
#include <cube/cube.hpp>

namespace bench {

void check(cudaError_t status);
void check(cublasStatus_t status);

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

/// A cuBLAS handle, with the workspace that its fastest kernels need.
class Cublas {
 public:
  explicit Cublas(const cube::Client& client);
  Cublas(const Cublas&) = delete;
  Cublas& operator=(const Cublas&) = delete;
  ~Cublas() { cublasDestroy(handle_); }

  [[nodiscard]] cublasHandle_t handle() const { return handle_; }
  [[nodiscard]] const cube::Array<std::byte>& workspace() const { return workspace_; }

 private:
  cube::Array<std::byte> workspace_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace bench
