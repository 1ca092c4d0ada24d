// Multiplications to try, and a plain model in doubles to compare them with.
#pragma once

#include <cube/matmul.hpp>
#include <string>
#include <vector>

namespace test {

/// How a batch of matrices lies in memory. Whatever else is there is NaN.
struct Placement {
  bool is_transposed = false;
  /// Numbers after each row, and before the first.
  std::size_t padding = 0, offset = 0;
  /// From one number of a row to the next. An operand's may be 0.
  std::size_t step = 1;
};

enum class Types : std::uint8_t { F32, F16, Bf16, Bf16ToF32, E4m3ToBf16, E5m2ToE5m2 };

struct Case {
  Types types;
  std::size_t m, n, k;
  Placement a, b, out;
  std::vector<std::size_t> batches_of_a, batches_of_b, batches_of_out;
  cube::matmul::Options options;
  /// Whether to follow the plan at this rank, modulo their number, and not the best.
  std::size_t rank = 0;
  /// Small integers have exact sums. Other numbers are held to the bound on rounding.
  bool has_integers = true;
  unsigned seed = 1;
};

/// What is wrong with the result, or with the memory around it. Empty if nothing is.
std::string fault_in(const cube::Client& client, const Case& trial);

/// Runs the cases, and fails the test for each fault.
void expect_right(const std::vector<Case>& cases);

}  // namespace test
