#pragma once

#include "cube/matmul/plan.hpp"

namespace cube::matmul::detail {

/// How long a plan takes. The device gives the rates of its memory and its arithmetic. The rest was
/// fitted to an H100's times for some 160 shapes. `cube-bench matmul --plans` shows how well it
/// ranks.
class CostModel {
 public:
  CostModel(const Problem& problem, const Plan& plan, const DeviceProperties& device);

  /// With those that only fill a cluster up.
  [[nodiscard]] std::size_t blocks() const;
  [[nodiscard]] std::size_t steps() const;
  [[nodiscard]] double cycles() const;

 private:
  /// What one step reads of an operand.
  struct Reading {
    Storage storage;
    /// How many of the first block's rows lie inside the operand, and of the last's past its end.
    double rows, missing_rows;
    /// Whether those two blocks are one.
    bool is_one_block;
    bool is_shared;
  };

  [[nodiscard]] Reading reading(const Storage& storage, bool is_lhs) const;

  // Of one step.
  [[nodiscard]] double multiplying(double together) const;
  [[nodiscard]] double loading_boxes(double busy_share) const;
  [[nodiscard]] double loading_edge() const;
  [[nodiscard]] double loading_lines() const;
  [[nodiscard]] double waiting() const;

  /// Of one block.
  [[nodiscard]] double writing() const;
  [[nodiscard]] double other_kernels() const;

  [[nodiscard]] double sums() const { return blueprint_.block_m() * blueprint_.block_n(); }
  [[nodiscard]] double results() const;
  [[nodiscard]] double operand_bytes(std::size_t rows) const;

  Problem problem_;
  Blueprint blueprint_;
  Reading lhs_, rhs_;
  std::size_t splits_;
  std::size_t multiprocessors_;
  DeviceRates rates_;
};

}  // namespace cube::matmul::detail
