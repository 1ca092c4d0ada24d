// Which blocks a cube takes, and which steps of the other side each one meets.
#pragma once

#include <bit>

#include "blueprint.hpp"
#include "cube/tiles.hpp"

namespace cube::attention::detail {

/// A block, as the loaders hand it to the groups.
struct alignas(16) Work {
  static constexpr std::uint32_t none_left = ~0U;

  std::uint32_t batch, head, first_row, split;
  std::uint32_t steps;
};

/// One step, likewise.
struct alignas(8) Step {
  std::uint32_t first_row;
  std::uint32_t head : 31;
  /// Whether every position exists, and the mask keeps it.
  std::uint32_t is_whole : 1;
};

/// The blocks of one side, shared among the cubes.
class Blocks {
 public:
  struct Shape {
    /// The rows of a block, of which each row of the side makes `packed_heads`.
    std::uint32_t rows, packed_heads = 1, splits = 1;
    /// Whether blocks may differ in their work, and if so, whether the last likely has the most.
    bool are_uneven, last_is_longest;
  };

  /// It may queue a kernel, so the launch should follow at once.
  Blocks(const Client& client, std::uint32_t batch, const Sequences& side, const Shape& shape);

  [[nodiscard]] std::uint32_t cubes(const DeviceProperties& device) const { return schedule_.cubes(device); }

  /// The loaders call `visit(work)` for each of this cube's blocks. Its steps are left to count.
  template <class Visit>
  void for_each(const tiles::Crew& crew, const Visit& visit) const {
    queue_.drain(crew, schedule_, [&](const tiles::Cell& cell) {
      const std::uint32_t column = is_reversed_ ? columns_ - 1 - cell.column : cell.column;
      const auto [matrix, head] = heads_.split(cell.row);
      const auto block = is_ragged_ ? ragged_.at(column) : tiles::RaggedBlocks::Block{matrix, column};
      visit(Work{block.sequence, head, block.index * ragged_.block_rows, cell.layer, 0});
    });
  }

 private:
  tiles::RaggedBlocks ragged_;
  library::Divisor heads_;
  std::uint32_t columns_;
  tiles::Schedule schedule_;
  tiles::WorkQueue queue_;
  [[cube::comptime]] bool is_ragged_, is_reversed_;
};

/// Some steps, of which those that `coverage(i)` does not rule out are to be taken. Each plane of
/// loaders goes through them together, 32 at a time.
template <class CoverageOf>
struct Sweep {
  [[nodiscard]] std::uint32_t count() const {
    std::uint32_t found = 0;
    for_each_batch([&](std::uint32_t /*first*/, Coverage own) {
      found += std::popcount(plane_ballot(own != Coverage::None));
    });
    return found;
  }

  /// Calls `visit(i, is_whole)`.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for_each_batch([&](std::uint32_t first, Coverage own) {
      const std::uint32_t whole = plane_ballot(own == Coverage::All);
#pragma nounroll
      for (std::uint32_t left = plane_ballot(own != Coverage::None); left != 0; left &= left - 1) {
        const auto bit = static_cast<std::uint32_t>(std::countr_zero(left));
        visit(first + bit, (whole >> bit & 1) != 0);
      }
    });
  }

  template <class Visit>
  void for_each_batch(const Visit& visit) const {
#pragma nounroll
    for (std::uint32_t first = 0; first < len; first += tiles::plane_units) {
      const std::uint32_t own = first + unit_pos_plane();
      visit(first, own < len ? coverage(own) : Coverage::None);
    }
  }

  std::uint32_t len;
  const CoverageOf& coverage;
};
template <class CoverageOf>
Sweep(std::uint32_t, const CoverageOf&) -> Sweep<CoverageOf>;

/// Where the rows of a tile lie, if each row of the tensor makes one for each of `packed_heads`.
struct RowPlaces {
  BoxPosition operator()(std::uint32_t row) const {
    const std::uint32_t packed = first_row + row;
    return {matrix, first_head + packed % packed_heads, start + packed / packed_heads};
  }

  std::uint32_t matrix, first_head, start, first_row;
  [[cube::comptime]] std::uint32_t packed_heads = 1;
};

/// How many of a tile's rows to move, when `len` of them are the sequence's. Where that ends with
/// its tensor, a tensor map can do the rest.
inline std::uint32_t rows_to_move(const Sequences& side, std::uint32_t len, std::uint32_t first_row) {
  if (!side.is_on_device()) return ~0U;
  return first_row < len ? len - first_row : 0;
}

}  // namespace cube::attention::detail
