#include "peers.hpp"

#include <string>

namespace bench {

void check(cudaError_t status) {
  if (status != cudaSuccess) throw cube::Error(std::string("CUDA: ") + cudaGetErrorString(status));
}

void check(cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw cube::Error(std::string("cuBLAS: ") + cublasGetStatusString(status));
}

Cublas::Cublas(const cube::Client& client)
    : workspace_(client.empty<std::byte>(std::size_t{32} << 20)) {
  check(cublasCreate(&handle_));
  check(cublasSetStream(handle_, stream_of(client)));
  check(cublasSetWorkspace(handle_, pointer_to(workspace_), workspace_.len()));
}

}  // namespace bench
