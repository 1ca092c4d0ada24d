#include "tiled_matmul.hpp"

#include "bench.hpp"
#include "data.hpp"

namespace bench {
namespace {

void tiled_matmul(Bench& bench) {
  const cube::Client& client = bench.client();
  constexpr int side = 4096;
  constexpr std::size_t len = std::size_t{side} * side;
  const auto a = random_array<cube::f16>(client, len, 1);
  const auto b = random_array<cube::f16>(client, len, 2);
  const GuardedOutput<float> c(client, len);
  const Cublas cublas(client);

  const Work ours = [&] {
    example::tiled::launch_matmul(client, a, b, c.items(), side, side, side);
  };
  const auto reference = client.empty<float>(len);
  const Work peer = [&] {
    // cuBLAS is column-major, so it is asked for the transpose: Bᵀ × Aᵀ.
    const float one = 1;
    const float zero = 0;
    check(cublasGemmEx(cublas.handle(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one,
                       pointer_to(b), CUDA_R_16F, side, pointer_to(a), CUDA_R_16F, side, &zero,
                       pointer_to(reference), CUDA_R_32F, side, CUBLAS_COMPUTE_32F,
                       CUBLAS_GEMM_DEFAULT));
  };
  const Work compare = [&] {
    ours();
    peer();
    const std::vector<float> expected = client.read(reference);
    c.require([&](std::size_t i) { return expected[i]; }, 5e-3);
  };
  bench.run({"example/matmul", "cuBLAS", ours, peer, compare, true});
}

const Suite suite("example", tiled_matmul);

}  // namespace
}  // namespace bench
