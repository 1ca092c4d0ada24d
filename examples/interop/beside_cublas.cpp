// One layer of a network, on a stream that the program owns: cuBLAS multiplies, and a Cube kernel
// adds the bias and clamps. Each library works on memory that the other allocated, and nothing
// waits or is copied between them.
#include <cublas_v2.h>
#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cube/cube.hpp>
#include <vector>

namespace {

[[cube::kernel]] void bias_and_relu(cube::Array<float>& matrix, const cube::Array<float>& bias) {
  const std::size_t i = cube::absolute_pos();
  if (i < matrix.len()) matrix[i] = std::max(matrix[i] + bias[i % bias.len()], 0.0F);
}

/// Both libraries give zero for success.
void check(int status) {
  if (status != 0) throw std::runtime_error("CUDA or cuBLAS gave " + std::to_string(status));
}

/// Small whole numbers, so that every sum is exact.
std::vector<float> pattern(int len, int period) {
  std::vector<float> numbers(len);
  for (int i = 0; i < len; ++i) numbers[i] = static_cast<float>(i % period - 2);
  return numbers;
}

}  // namespace

int main() {
  if (cube::Client::gpu_count() == 0) {
    std::puts("Skipped: this example needs a GPU");
    return 77;
  }
  constexpr int side = 200;
  constexpr int len = side * side;
  const std::vector<float> a = pattern(len, 7), b = pattern(len, 3), bias = pattern(side, 5);

  cudaStream_t stream = nullptr;
  cublasHandle_t cublas = nullptr;
  void* memory = nullptr;
  check(cudaStreamCreate(&stream));
  check(cublasCreate(&cublas));
  check(cublasSetStream(cublas, stream));
  check(cudaMalloc(&memory, len * sizeof(float)));

  const cube::Client client = cube::Client::open("cuda").on_stream(stream);
  const cube::Array<float> left = client.create(a);
  const cube::Array<float> right = client.create(b);
  const cube::Array<float> offsets = client.create(bias);
  const cube::Array<float> product = client.wrap(static_cast<float*>(memory), len);

  // cuBLAS is column-major, so it is asked for the transpose: Bᵀ × Aᵀ.
  const float one = 1, zero = 0;
  check(cublasSgemm(cublas, CUBLAS_OP_N, CUBLAS_OP_N, side, side, side, &one,
                    client.pointer_to(right), side, client.pointer_to(left), side, &zero,
                    client.pointer_to(product), side));
  cube::launch<bias_and_relu>(client, (len + 255) / 256, 256, product, offsets);
  const std::vector<float> result = client.read(product);

  check(cudaFree(memory));
  check(cublasDestroy(cublas));
  check(cudaStreamDestroy(stream));

  int wrong = 0;
  for (int i = 0; i < len; ++i) {
    float sum = bias[i % side];
    for (int j = 0; j < side; ++j) sum += a[i / side * side + j] * b[j * side + i % side];
    wrong += result[i] == std::max(sum, 0.0F) ? 0 : 1;
  }
  std::printf("cuBLAS and then Cube on %s: %d wrong elements\n", client.name().c_str(), wrong);
  return wrong == 0 ? 0 : 1;
}
