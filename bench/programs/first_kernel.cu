// first_kernel.cpp in CUDA C++.
#include <cstdio>
#include <numeric>
#include <vector>

template <class T, class Vector>
__global__ void scale_and_add(T factor, const Vector* from, Vector* to, size_t len) {
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  if (i >= len) return;
  const Vector a = from[i], b = to[i];
  to[i] = {b.x + factor * a.x, b.y + factor * a.y, b.z + factor * a.z, b.w + factor * a.w};
}

template <unsigned Warps>
__global__ void total_of(const int* numbers, size_t len, int* total) {
  __shared__ int sums[Warps];
  const size_t i = blockIdx.x * size_t{blockDim.x} + threadIdx.x;
  int own = i < len ? numbers[i] : 0;
  for (int distance = 1; distance < 32; distance *= 2) own += __shfl_xor_sync(~0U, own, distance);
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = own;
  __syncthreads();
  if (threadIdx.x != 0) return;
  int all = 0;
  for (unsigned warp = 0; warp < Warps; ++warp) all += sums[warp];
  atomicAdd(total, all);
}

__global__ void mark(int* total) { total[1] = 1; }

template <class T>
T* create(const std::vector<T>& items) {
  T* copy = nullptr;
  cudaMalloc(&copy, items.size() * sizeof(T));
  cudaMemcpy(copy, items.data(), items.size() * sizeof(T), cudaMemcpyHostToDevice);
  return copy;
}

template <class T>
std::vector<T> read(const T* items, size_t len) {
  std::vector<T> copy(len);
  cudaMemcpy(copy.data(), items, len * sizeof(T), cudaMemcpyDeviceToHost);
  return copy;
}

int main() {
  float* from = create(std::vector<float>(512, 2));
  float* to = create(std::vector<float>(512, 1));
  scale_and_add<<<1, 128>>>(3.0F, reinterpret_cast<float4*>(from), reinterpret_cast<float4*>(to), 128);

  std::vector<int> numbers(500);
  std::iota(numbers.begin(), numbers.end(), 0);
  int* total = create(std::vector<int>(2));
  total_of<4><<<4, 128>>>(create(numbers), numbers.size(), total);
  mark<<<1, 1>>>(total);
  std::printf("%g %d\n", read(to, 512)[0], read(total, 2)[0]);
}
