// The product that every matmul here is checked and timed against.
#pragma once

#include <cublas_v2.h>

#include <string>

#include "peers.hpp"

namespace bench {

struct Shape {
  std::size_t m, n, k;
  std::size_t batches = 1;
  /// For A and then B: `n` if it is row-major, and `t` if its transpose is.
  std::string layout = "nn";

  [[nodiscard]] std::string name() const;
};

template <class T>
constexpr cudaDataType cuda_type = std::is_same_v<T, float>        ? CUDA_R_32F
                                   : std::is_same_v<T, cube::f16>  ? CUDA_R_16F
                                   : std::is_same_v<T, cube::bf16> ? CUDA_R_16BF
                                                                   : CUDA_R_8F_E4M3;

struct Precision {
  cudaDataType input, output;
  bool allow_tf32 = false;
  bool fast_accumulation = false;
};

/// Has the workspace that cuBLAS's fastest kernels need. The result is row-major.
class CublasMatmul {
 public:
  CublasMatmul(const cube::Client& client, Shape shape, const Precision& precision);
  CublasMatmul(const CublasMatmul&) = delete;
  CublasMatmul& operator=(const CublasMatmul&) = delete;
  ~CublasMatmul() { cublasDestroy(handle_); }

  void run(const void* a, const void* b, void* out) const;

 private:
  void run_fp8(const void* a, const void* b, void* out) const;

  cudaStream_t stream_;
  Shape shape_;
  Precision precision_;
  cube::Array<std::byte> workspace_;
  cublasHandle_t handle_ = nullptr;
};

}  // namespace bench
