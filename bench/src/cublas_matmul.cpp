// cuBLAS is column-major, so it is asked for the transpose: Bᵀ × Aᵀ.
#include "cublas_matmul.hpp"

#include <cublasLt.h>
#include <fmt/format.h>

namespace bench {
namespace {

constexpr float one = 1;
constexpr float zero = 0;

void check_cublas(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw cube::Error(fmt::format("cuBLAS: {}", cublasGetStatusString(status)));
}

cublasOperation_t operation(char order) { return order == 'n' ? CUBLAS_OP_N : CUBLAS_OP_T; }

}  // namespace

std::string Shape::name() const {
  return fmt::format("{}{}x{}x{}/{}", batches == 1 ? "" : fmt::format("{}x", batches), m, n, k,
                     layout);
}

CublasMatmul::CublasMatmul(const cube::Client& client, Shape shape, const Precision& precision)
    : stream_(stream_of(client)),
      shape_(std::move(shape)),
      precision_(precision),
      workspace_(client.empty<std::byte>(std::size_t{32} << 20)) {
  check_cublas(cublasCreate(&handle_));
  check_cublas(cublasSetStream(handle_, stream_));
  check_cublas(cublasSetWorkspace(handle_, pointer_to(workspace_), workspace_.len()));
}

void CublasMatmul::run(const void* a, const void* b, void* out) const {
  const auto& [m, n, k, batches, layout] = shape_;
  const auto [input, output, allow_tf32, fast_accumulation] = precision_;
  const cublasComputeType_t compute =
      allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  const std::size_t pitch_of_a = layout[0] == 'n' ? k : m;
  const std::size_t pitch_of_b = layout[1] == 'n' ? n : k;
  if (input == CUDA_R_8F_E4M3) {
    run_fp8(a, b, out);
  } else if (batches == 1) {
    check_cublas(cublasGemmEx(handle_, operation(layout[1]), operation(layout[0]), n, m, k, &one, b,
                              input, pitch_of_b, a, input, pitch_of_a, &zero, out, output, n,
                              compute, CUBLAS_GEMM_DEFAULT));
  } else {
    check_cublas(cublasGemmStridedBatchedEx(handle_, operation(layout[1]), operation(layout[0]), n,
                                            m, k, &one, b, input, pitch_of_b, n * k, a, input,
                                            pitch_of_a, m * k, &zero, out, output, n, m * n,
                                            batches, compute, CUBLAS_GEMM_DEFAULT));
  }
}

/// Only cuBLASLt multiplies fp8, and only in one layout.
void CublasMatmul::run_fp8(const void* a, const void* b, void* out) const {
  const auto& [m, n, k, batches, layout] = shape_;
  if (layout != "nt" || batches != 1) throw cube::Error("fp8 needs the layout nt, and no batches");
  cublasLtMatmulDescOpaque_t product{};
  check_cublas(cublasLtMatmulDescInit(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F));
  const cublasOperation_t transpose = CUBLAS_OP_T;
  check_cublas(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_TRANSA, &transpose,
                                              sizeof(transpose)));
  const std::int8_t is_fast = precision_.fast_accumulation ? 1 : 0;
  check_cublas(cublasLtMatmulDescSetAttribute(&product, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &is_fast,
                                              sizeof(is_fast)));
  cublasLtMatrixLayoutOpaque_t of_a{};
  cublasLtMatrixLayoutOpaque_t of_b{};
  cublasLtMatrixLayoutOpaque_t of_out{};
  check_cublas(cublasLtMatrixLayoutInit(&of_a, precision_.input, k, m, k));
  check_cublas(cublasLtMatrixLayoutInit(&of_b, precision_.input, k, n, k));
  check_cublas(cublasLtMatrixLayoutInit(&of_out, precision_.output, n, m, n));
  check_cublas(cublasLtMatmul(reinterpret_cast<cublasLtHandle_t>(handle_), &product, &one, b, &of_b,
                              a, &of_a, &zero, out, &of_out, out, &of_out, nullptr,
                              pointer_to(workspace_), workspace_.len(), stream_));
}

}  // namespace bench
