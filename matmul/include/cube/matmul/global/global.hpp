// The global level: a cube walks k for each of its blocks, and writes the sums. A global class has:
//
//   Stored             the type of number in global memory
//   Operand            a launch argument, made from (input, batch_shape, blueprint, ident)
//   is_persistent      whether many blocks for each cube are faster than many cubes
//   units(blueprint)   the size of its cubes
//   execute(lhs, rhs, destination, blocks, blueprint), where `blocks` is a range of `Block`
#pragma once

#include <cstdint>

#include "cube/matmul/epilogue.hpp"
#include "cube/matmul/tile/tile.hpp"
#include "cube/std/tiles/relay.hpp"

namespace cube::matmul {

/// One cube's piece of work: a block of the result, over some or all of k.
struct Block {
  /// Which matrices to read, and which to write. They differ where k is split.
  std::uint32_t batch, slot;
  std::uint32_t row, column;
  /// In units of `Blueprint::block_k`. There is at least one step.
  std::uint32_t first_step, steps;
  /// What the destination's relay needs.
  tiles::Leg leg{};
};

/// Stores sums, and drops those that lie outside the result.
class Writer {
 public:
  /// A team calls it together, from one place in the kernel.
  virtual void write(const Sequence<Run>& runs, std::uint32_t slot) const = 0;
  /// Comes after the last `write`.
  virtual void finish() const {}

 protected:
  ~Writer() = default;
};

/// Where sums go: through the epilogues, in registers, and then to a writer. Neither shows in the
/// type, so one kernel serves every type of result and every epilogue.
struct Destination {
  void write(Sequence<Run> runs, std::uint32_t slot) const {
    if (epilogues.len() != 0) {
      for (Run& run : runs) apply_epilogues(run, slot);
    }
    writer->write(runs, slot);
  }

  /// The same for sums that may first be passed on, or added to.
  void write(Sequence<Run> runs, const Block& block) const {
    const std::uint32_t width = runs[0].sums.width();
    const auto sum = [&](std::uint32_t i) -> float& { return runs[i / width].sums[i % width]; };
    if (relay.pass(block.leg, sum)) write(runs, block.slot);
  }

  void finish() const { writer->finish(); }

  Sequence<Epilogue> epilogues;
  Box<Writer> writer;
  std::uint32_t rows, columns;
  /// Whether the kernel's rows are the result's columns.
  [[cube::comptime]] bool is_transposed;
  /// Whether blocks reach past the last row or column.
  [[cube::comptime]] bool is_ragged;
  tiles::Relay relay{};
  /// Whether another kernel adds these sums up. Admitted early, its cubes would crowd together.
  bool is_partial = false;

 private:
  void apply_epilogues(Run& run, std::uint32_t batch) const {
    for (const std::uint32_t lane : unroll(run.sums.width())) {
      if (is_ragged && (run.row >= rows || run.column + lane >= columns)) continue;
      const std::size_t column = std::size_t{run.column} + lane;
      const Position position =
          is_transposed ? Position{batch, column, run.row} : Position{batch, run.row, column};
      float sum = run.sums[lane];
      for (const Epilogue& epilogue : epilogues) sum = epilogue(sum, position);
      run.sums[lane] = sum;
    }
  }
};

}  // namespace cube::matmul
