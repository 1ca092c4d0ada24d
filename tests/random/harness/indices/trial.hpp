// The arguments of one launch, and what the model says of them.
#pragma once

#include <optional>

#include "program.hpp"

namespace fuzz::indices {

constexpr std::size_t guard_items = 16;
/// Enough for every index of eight bits.
constexpr std::size_t longest_array = 300;
/// An array starts within `guard_items` after the first guard.
constexpr std::size_t buffer_items = longest_array + 3 * guard_items;

using Bytes = std::vector<std::byte>;

struct Argument {
  std::int64_t number = 0;

  /// The parameter whose buffer the array lies in: its own, or one that it may then overlap.
  std::size_t buffer = 0;
  std::size_t start = guard_items;
  std::size_t len = 0;
  /// Whether the array is all of its allocation, with no guards, unless another shares it.
  bool is_whole = false;
};

struct Trial {
  Units units;
  // For each parameter.
  std::vector<Argument> arguments;
  std::vector<Bytes> buffers;
};

struct Prediction {
  model::Record record;
  /// For each unit.
  std::vector<u64> results;
  // For each parameter.
  std::vector<Bytes> buffers;
  std::vector<u64> needed_lens;
};

/// Nothing if the trial would be undefined, have a race, or take too long.
std::optional<Prediction> predict(const Program& program, const Trial& trial);

/// About half of them are just in range, and the others are a step from those. Each has a
/// prediction.
std::vector<Trial> choose_trials(const Program& program);

}  // namespace fuzz::indices
