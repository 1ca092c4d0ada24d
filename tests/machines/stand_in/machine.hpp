// What the stand-in driver pretends to run on, and what it has been asked.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

namespace stand_in {

inline constexpr std::size_t gib = std::size_t{1} << 30;

struct Gpu {
  int architecture = 90;
  int multiprocessors = 20;
  int shared_kib = 99;
  std::size_t memory = 8 * gib;
  /// Of the memory, what cuMemGetInfo counts as taken and an allocation can still have.
  std::size_t page_cache = 0;
  /// What other processes hold.
  std::size_t taken = 0;
  bool has_pools = true;

  std::size_t allocated = 0, peak = 0;
  /// How often a pool has run out, which on a real GPU it does by taking all that is left.
  int pool_failures = 0;
};

struct Machine {
  std::vector<Gpu> gpus{Gpu{}};
  int driver_version = 13'000;

  /// Of each module that was loaded: its PTX, or its cubin.
  std::vector<std::string> images;
  /// The GPU of each launch. No kernel runs.
  std::vector<int> launches;
  /// Of each unit.
  std::size_t stack_bytes = 1024;
};

}  // namespace stand_in
