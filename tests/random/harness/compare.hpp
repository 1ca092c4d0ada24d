// Compares a batch of random programs in kernels against their native runs.
#pragma once

#include <cstdint>
#include <cube/cube.hpp>
#include <vector>

#include "seeds.hpp"

namespace fuzz {

/// Folds a number into a hash, so that a change in either shows.
constexpr u64 mix(u64 hash, u64 number) {
  return (hash ^ (hash >> 31) ^ number) * 0x2545'f491'4f6c'dd1d + 1;
}

struct Table {
  u32 items[3];
};

/// What a program takes. Bit `i` of a `Subset` says that member `i` is comptime.
struct Arguments {
  u64 x;
  u64 y;
  u32 n;
  Table table;
};
using Subset = unsigned;

/// Calls the program of a seed.
using Programs = u64 (*)(u32 seed, u64 x, u64 y, u32 n, const Table& table);

template <Programs Run>
[[cube::kernel]] void call(const cube::Array<Arguments>& inputs, cube::Array<u64>& results,
                           [[cube::comptime]] u32 seed, [[cube::comptime]] Subset subset,
                           [[cube::comptime]] u64 x, [[cube::comptime]] u64 y,
                           [[cube::comptime]] u32 n, [[cube::comptime]] const Table& table) {
  const Arguments device = inputs[cube::unit_pos()];
  results[cube::unit_pos()] = Run(seed, subset & 1 ? x : device.x, subset & 2 ? y : device.y,
                                  subset & 4 ? n : device.n, subset & 8 ? table : device.table);
}

/// Has a unit call the program on each input. Those in `subset` are the same in all of them.
template <Programs Run>
std::vector<u64> launch(const cube::Client& client, u32 seed, Subset subset,
                        const std::vector<Arguments>& inputs) {
  const auto results = client.empty<u64>(inputs.size());
  const auto& [x, y, n, table] = inputs[0];
  cube::launch<call<Run>>(client, 1, inputs.size(), client.create(inputs), results, seed, subset, x,
                          y, n, table);
  return client.read(results);
}

struct Batch {
  Programs run;
  std::vector<u64> (*launch)(const cube::Client&, u32, Subset, const std::vector<Arguments>&);
  const char* source;
  unsigned inputs;
  /// How many launches with some arguments comptime follow the one with none.
  unsigned comptime_variants;
  std::vector<u32> seeds;
};

/// Prints and returns what `check_seeds` does.
int compare(const Batch& batch);

/// The same pointer, after it has been stored in memory.
template <class T>
T* through_memory(T* pointer, u64 noise) {
  std::uintptr_t slots[2] = {};
  slots[noise % 2] = reinterpret_cast<std::uintptr_t>(pointer);
  return reinterpret_cast<T*>(slots[0] | slots[1]);  // NOLINT(performance-no-int-to-ptr)
}

template <class Work>
u64 at_depth(u64 depth, const Work& work) {
  return depth == 0 ? work() : mix(at_depth(depth - 1, work), depth);
}

}  // namespace fuzz
