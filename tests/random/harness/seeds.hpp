// Checks each seed of a batch, and survives those that crash or hang.
#pragma once

#include <cstdint>
#include <cube/cube.hpp>
#include <functional>
#include <string>
#include <vector>

namespace fuzz {

using u64 = std::uint64_t;
using u32 = std::uint32_t;

/// What a seed's check is doing, so that a crash can be laid to it.
struct Doing {
  char launch[512];
  bool is_native;

  /// Names the launch that comes next, and starts its time limit.
  void start(const std::string& description);
};

struct Verdict {
  enum { Same, LeftOut, Mismatch } kind;
  std::string detail;
};

using CheckSeed = std::function<Verdict(const cube::Client& client, u32 seed, Doing& doing)>;

/// Prints `source seed: verdict: detail` for each seed. One that ends with `SIGVTALRM` is left out.
/// Returns 0 if none fails, 1 if one does, and 77 if the device cannot be used.
int check_seeds(const char* source, const std::vector<u32>& seeds, const CheckSeed& check);

}  // namespace fuzz
