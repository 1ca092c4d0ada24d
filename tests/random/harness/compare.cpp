#include "compare.hpp"

#include <sys/time.h>

#include <algorithm>
#include <random>
#include <string>

namespace fuzz {
namespace {

/// Csmith's programs need not end. The CPU device takes a hundred times as long as this.
constexpr suseconds_t native_microseconds = 20'000;

/// Small, near a power of two, or of any magnitude.
u64 any_number(std::mt19937_64& random) {
  const u64 bits = random();
  switch (random() % 4) {
    case 0: return bits % 5;
    case 1: return (u64{1} << (random() % 8 * 8 + 7) << bits % 2) - bits / 2 % 2;
    default: return bits >> random() % 64;
  }
}

std::vector<Arguments> inputs_for(Subset subset, unsigned count, std::mt19937_64& random) {
  std::vector<Arguments> inputs(count);
  for (Arguments& input : inputs) {
    input = {any_number(random), any_number(random), static_cast<u32>(any_number(random))};
    for (u32& item : input.table.items) item = any_number(random);
    if ((subset & 1) != 0) input.x = inputs[0].x;
    if ((subset & 2) != 0) input.y = inputs[0].y;
    if ((subset & 4) != 0) input.n = inputs[0].n;
    if ((subset & 8) != 0) input.table = inputs[0].table;
  }
  return inputs;
}

std::string describe(Subset subset) {
  std::string names;
  for (unsigned bit = 1; const char* name : {" x", " y", " n", " table"}) {
    if ((subset & bit) != 0) names += name;
    bit *= 2;
  }
  return "with" + (names.empty() ? " nothing" : names) + " comptime";
}

/// Ends the process with `SIGVTALRM` once it has run this long. 0 lifts the limit.
void limit_time(suseconds_t microseconds) {
  const itimerval timer{.it_value = {.tv_usec = microseconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

std::vector<u64> run_natively(const Batch& batch, u32 seed, const std::vector<Arguments>& inputs) {
  std::vector<u64> results;
  limit_time(native_microseconds);
  for (const auto& [x, y, n, table] : inputs) results.push_back(batch.run(seed, x, y, n, table));
  limit_time(0);
  return results;
}

Verdict compare_seed(const Batch& batch, const cube::Client& client, u32 seed, Doing& doing) {
  std::mt19937_64 random(seed);
  for (unsigned variant = 0; variant <= batch.comptime_variants; ++variant) {
    const Subset subset = variant == 0 ? 0 : 1 + random() % 15;
    const auto inputs = inputs_for(subset, batch.inputs, random);
    doing.start(describe(subset));
    doing.is_native = true;
    const std::vector<u64> expected = run_natively(batch, seed, inputs);
    doing.is_native = false;
    const std::vector<u64> computed = batch.launch(client, seed, subset, inputs);
    const std::size_t unit = std::ranges::mismatch(computed, expected).in1 - computed.begin();
    if (unit == computed.size()) continue;
    return {Verdict::Mismatch, "unit " + std::to_string(unit) + " gives " +
                                   std::to_string(computed[unit]) + ", and the host " +
                                   std::to_string(expected[unit])};
  }
  return {Verdict::Same, std::to_string(1 + batch.comptime_variants) + " launches"};
}

}  // namespace

int compare(const Batch& batch) {
  return check_seeds(batch.source, batch.seeds, std::bind_front(compare_seed, batch));
}

}  // namespace fuzz
