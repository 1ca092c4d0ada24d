#include <cub/device/device_histogram.cuh>
#include <cub/device/device_merge_sort.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <cub/device/device_select.cuh>

#include "calls.hpp"

namespace bench::cub {
namespace {

struct IsOdd {
  __device__ bool operator()(Word word) const { return word % 2 != 0; }
};

struct Less {
  __device__ bool operator()(Word a, Word b) const { return a < b; }
};

/// CUB is fastest with a count of 32 bits.
int len_of(const Call& call) { return static_cast<int>(call.len); }

}  // namespace

cudaError_t scan(const Call& call, Word* out, const Word* in) {
  return ::cub::DeviceScan::InclusiveSum(call.scratch, call.scratch_bytes, in, out, len_of(call),
                                         call.stream);
}

cudaError_t select_odd(const Call& call, Word* out, std::size_t* count, const Word* in) {
  return ::cub::DeviceSelect::If(call.scratch, call.scratch_bytes, in, out, count, len_of(call),
                                 IsOdd(), call.stream);
}

cudaError_t histogram(const Call& call, Word* counts, int bins, const float* in) {
  return ::cub::DeviceHistogram::HistogramEven(call.scratch, call.scratch_bytes, in, counts,
                                               bins + 1, 0.0F, 1.0F, len_of(call), call.stream);
}

cudaError_t sort_keys(const Call& call, Word* out, const Word* in) {
  return ::cub::DeviceRadixSort::SortKeys(call.scratch, call.scratch_bytes, in, out, len_of(call),
                                          0, 32, call.stream);
}

cudaError_t sort_pairs(const Call& call, Word* keys_out, Word* values_out, const Word* keys,
                       const Word* values) {
  return ::cub::DeviceRadixSort::SortPairs(call.scratch, call.scratch_bytes, keys, keys_out, values,
                                           values_out, len_of(call), 0, 32, call.stream);
}

cudaError_t merge_sort(const Call& call, Word* out, const Word* in) {
  return ::cub::DeviceMergeSort::StableSortKeysCopy(call.scratch, call.scratch_bytes, in, out,
                                                    len_of(call), Less(), call.stream);
}

}  // namespace bench::cub
