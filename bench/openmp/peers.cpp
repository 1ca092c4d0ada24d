#include "peers.hpp"

#include <cstring>

namespace bench {
namespace {

int thread_count = 1;

void copy(std::byte* target, const std::byte* source, std::size_t bytes) {
#pragma omp parallel for
  for (int thread = 0; thread < thread_count; ++thread) {
    const std::size_t first = bytes * thread / thread_count;
    std::memcpy(target + first, source + first, bytes * (thread + 1) / thread_count - first);
  }
}

void empty_region() {
#pragma omp parallel
  asm volatile("");
}

}  // namespace

extern "C" void omp_set_num_threads(int count);

extern "C" [[gnu::visibility("default")]] const OpenMpPeers bench_openmp_peers{
    [](int count) { omp_set_num_threads(thread_count = count); },
    []() -> const auto& { return Workload::all(); }, copy, empty_region};

}  // namespace bench
