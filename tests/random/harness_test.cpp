// Gives the harness one fault of each kind, which it must tell apart and survive.
#include <cstdio>
#include <cstdlib>

#include "harness/csmith.hpp"
#include "harness/functions.hpp"

namespace {

using namespace fuzz;

enum Seed : u32 { Same, Wrong, Crashes, Throws, Endless, CrashesNatively, WrongIfComptime, Last };

u64 run(u32 seed, u64 x, u64 y, u32 /*n*/, const Table& /*table*/) {
  if (seed == CrashesNatively) std::abort();
  return seed == Endless ? steps_to_zero(1) : safe_div_func_uint64_t_u_u(x, y);
}

std::vector<u64> pretend_to_launch(const cube::Client& /*client*/, u32 seed, Subset subset,
                                   const std::vector<Arguments>& inputs) {
  if (seed == Crashes) std::abort();
  if (seed == Throws) throw cube::Error("refused");
  std::vector<u64> results;
  for (const auto& [x, y, n, table] : inputs) results.push_back(run(seed, x, y, n, table));
  if (seed == Wrong || (seed == WrongIfComptime && subset != 0)) ++results.back();
  return results;
}

}  // namespace

int main() {
  const int status = compare(
      {.run = run,
       .launch = pretend_to_launch,
       .source = "faults",
       .inputs = 2,
       .comptime_variants = 1,
       .seeds = {Same, Wrong, Crashes, Throws, Endless, CrashesNatively, WrongIfComptime, Last}});
  std::printf("status %d\n", status);
}
