// CUB's algorithms, which nvcc builds. Each works as CUB does: with no scratch, it sets its size.
#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace bench::cub {

struct Call {
  void* scratch;
  std::size_t& scratch_bytes;
  std::size_t len;
  cudaStream_t stream;
};

using Word = std::uint32_t;

cudaError_t scan(const Call& call, Word* out, const Word* in);
cudaError_t select_odd(const Call& call, Word* out, std::size_t* count, const Word* in);
/// From 0 up to 1.
cudaError_t histogram(const Call& call, Word* counts, int bins, const float* in);
cudaError_t sort_keys(const Call& call, Word* out, const Word* in);
cudaError_t sort_pairs(const Call& call, Word* keys_out, Word* values_out, const Word* keys,
                       const Word* values);
cudaError_t merge_sort(const Call& call, Word* out, const Word* in);

}  // namespace bench::cub
