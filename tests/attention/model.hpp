// Attention in double precision, and trials of the library against it.
#pragma once

#include <cube/attention.hpp>
#include <functional>
#include <vector>

namespace test {

using cube::attention::Position;

/// How the sequences of one side lie in their tensors. What is none of theirs holds NaN.
enum class Keeping : std::uint8_t { Dense, Lengths, Ragged, Paged };
/// The order of a tensor in memory.
enum class Strides : std::uint8_t { Compact, HeadsInside, Awkward };
enum class Types : std::uint8_t { Bf16, F16, Bf16OnE4m3, F16OnE5m2 };

struct AttentionTrial {
  /// The length of each sequence. A dense side has one length.
  std::vector<int> queries, keys;
  int heads = 1, key_heads = 1;
  int key_size = 32, value_size = key_size;
  Keeping query_keeping = Keeping::Dense, key_keeping = Keeping::Dense;
  int page_size = 16;
  Strides strides = Strides::Compact;
  Types types = Types::Bf16;
  bool has_backward = false;

  /// The trial adds what the fields above call for.
  cube::attention::Options options;
  /// What the options' mask and score mean.
  std::function<bool(const Position&)> keeps;
  std::function<double(double, const Position&)> score;
  std::vector<float> sinks;
};

void expect_right(const AttentionTrial& trial);

}  // namespace test
