// Counts samples into bins of equal width, first in shared memory and then in global.
#include "portable.hpp"

namespace bench::histogram {
namespace {

constexpr int most_bins = 1024;
constexpr int block_threads = 256;

struct Count {
  DEVICE void operator()(unsigned* totals, const std::uint16_t* samples, int len, int bins,
                         int bin_width, int threads) const {
    SHARED(unsigned, counts, most_bins);
    for (int bin = thread_x(); bin < bins; bin += block_threads) counts[bin] = 0;
    sync_threads();
    for (int i = global_x(); i < len; i += threads) {
      const int bin = samples[i] / bin_width;
      if (bin < bins) fetch_add(&counts[bin], 1U);
    }
    sync_threads();
    for (int bin = thread_x(); bin < bins; bin += block_threads)
      fetch_add(&totals[bin], counts[bin]);
  }

#ifdef _OPENMP
  static void run_block(int block, unsigned* totals, const std::uint16_t* samples, int len,
                        int bins, int bin_width, int threads) {
    unsigned counts[most_bins] = {};
    for (int first = block * block_threads; first < (block + 1) * block_threads; ++first) {
      for (int i = first; i < len; i += threads) {
        const int bin = samples[i] / bin_width;
        if (bin < bins) ++counts[bin];
      }
    }
    for (int bin = 0; bin < bins; ++bin) fetch_add(&totals[bin], counts[bin]);
  }
#endif
};

Problem make_problem(Scale scale) {
  constexpr int bins = 600;
  constexpr int bin_width = 100;
  const int len = scale.of(64'000'000, 1);
  const int blocks = scale.of(2048, 1);
  Random random;
  std::vector<std::uint16_t> samples(len);
  for (std::uint16_t& sample : samples) sample = random.below(1 << 15) + random.below(1 << 15);
  return {{blocks},
          {block_threads},
          {output<unsigned>(bins), input(std::move(samples)), len, bins, bin_width,
           blocks * block_threads}};
}

const bool added = add_workload<Count>("histogram", make_problem);

}  // namespace
}  // namespace bench::histogram
