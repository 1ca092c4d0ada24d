#include "hopper_matmul.hpp"

#include "bench.hpp"
#include "data.hpp"

namespace bench {
namespace {

void hopper_matmul(Bench& bench) {
  const cube::Client& client = bench.client();
  if (!client.properties().has(cube::Feature::Wgmma)) {
    fmt::print("example/hopper_matmul is skipped: {} has no wgmma\n", client.name());
    return;
  }
  constexpr int side = 4096;
  constexpr std::size_t len = std::size_t{side} * side;
  const auto a = random_array<cube::bf16>(client, len, 1);
  const auto b = random_array<cube::bf16>(client, len, 2);
  const GuardedOutput<cube::bf16> c(client, len);
  const Cublas cublas(client);

  const cube::Dims shape{side, side};
  const Work ours = [&] {
    example::hopper::launch_matmul(client, {a, shape}, {b, shape}, {c.items(), shape});
  };
  const auto reference = client.empty<cube::bf16>(len);
  const Work peer = [&] {
    // cuBLAS is column-major, so it is asked for the transpose: Bᵀ × Aᵀ.
    const float one = 1;
    const float zero = 0;
    check(cublasGemmEx(cublas.handle(), CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one,
                       pointer_to(b), CUDA_R_16BF, side, pointer_to(a), CUDA_R_16BF, side, &zero,
                       pointer_to(reference), CUDA_R_16BF, side, CUBLAS_COMPUTE_32F,
                       CUBLAS_GEMM_DEFAULT));
  };
  const Work compare = [&] {
    ours();
    peer();
    const std::vector<cube::bf16> expected = client.read(reference);
    // The sums stay below 128, where one step of bf16 is a half.
    c.require([&](std::size_t i) { return float{expected[i]}; }, 0.5);
  };
  bench.run({"example/hopper_matmul", "cuBLAS", ours, peer, compare, true});
}

const Suite suite("example", hopper_matmul);

}  // namespace
}  // namespace bench
