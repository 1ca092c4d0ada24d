#include "bench.hpp"
#include "cublas_matmul.hpp"
#include "data.hpp"
#include "hopper_matmul.hpp"
#include "tiled_matmul.hpp"

namespace bench {
namespace {

using cube::bf16;
using cube::f16;

constexpr std::size_t extent = 4096;

/// Times `multiply(a, b, out)` on square matrices.
template <class T, class Out, class Multiply>
void contest(Bench& bench, const std::string& name, double tolerance, const Multiply& multiply) {
  const cube::Client& client = bench.client();
  const auto a = random_array<T>(client, extent * extent, 1);
  const auto b = random_array<T>(client, extent * extent, 2);
  const GuardedOutput<Out> out(client, extent * extent);
  const auto reference = client.empty<Out>(extent * extent);
  const CublasMatmul cublas(client, {extent, extent, extent}, {cuda_type<T>, cuda_type<Out>});

  const Work ours = [&] { multiply(a, b, out.items()); };
  const Work peer = [&] { cublas.run(pointer_to(a), pointer_to(b), pointer_to(reference)); };
  const Work compare = [&] {
    ours();
    peer();
    const std::vector<Out> expected = client.read(reference);
    out.require([&](std::size_t i) { return float{expected[i]}; }, tolerance);
  };
  bench.run({name, "cuBLAS", ours, peer, compare, true});
}

void run_examples(Bench& bench) {
  const cube::Client& client = bench.client();
  contest<f16, float>(bench, "example/matmul", 5e-3,
                      [&](const auto& a, const auto& b, const auto& out) {
                        example::tiled::launch_matmul(client, a, b, out, extent, extent, extent);
                      });

  if (!client.properties().has(cube::Feature::Wgmma)) {
    fmt::print("example/hopper_matmul is skipped: {} has no wgmma\n", client.name());
    return;
  }
  // The sums stay below 128, where one step of bf16 is a half.
  contest<bf16, bf16>(
      bench, "example/hopper_matmul", 0.5, [&](const auto& a, const auto& b, const auto& out) {
        const cube::Dims shape{extent, extent};
        example::hopper::launch_matmul(client, {a, shape}, {b, shape}, {out, shape});
      });
}

const Suite example_suite("example", run_examples);

}  // namespace
}  // namespace bench
