// Which blocks a cube takes, and which steps of the other side each one meets.
#pragma once

#include <bit>
#include <utility>

#include "blueprint.hpp"
#include "cube/tiles.hpp"

namespace cube::attention::detail {

/// A block, as the loaders hand it to the groups.
struct alignas(16) Work {
  std::uint32_t batch, head, first_row;
  std::uint32_t split : 31;
  /// Whether the mask keeps none of it. It then has one step, of zeros.
  bool is_empty : 1;
};

/// One step, likewise.
struct alignas(8) Step {
  std::uint32_t first_row;
  std::uint32_t head : 24;
  /// With `All`, every position exists too.
  Coverage coverage : 2;
  bool starts_block : 1;
  /// It is no step, and says that there are no more.
  bool is_end : 1;
};

/// What the loaders tell the groups about each stage of a pipeline.
template <class Note>
class Notes {
 public:
  explicit Notes([[cube::comptime]] std::uint32_t stages) : notes_(stages) {}

  /// For the stage that the pipeline loads next.
  template <class Pipeline>
  void write(const tiles::Crew& crew, Pipeline& pipeline, const Note& note) {
    library::drop_checks();
    const std::uint32_t stage = pipeline.reserve();
    if (crew.loader() == 0) notes_[stage] = note;
  }

  [[nodiscard]] Note read(std::uint32_t stage) const {
    library::drop_checks();
    return notes_[stage];
  }

 private:
  SharedMemory<Note> notes_;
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
  Blocks(const Client& client, std::uint32_t batch, const Sequences& side, const Shape& shape,
         Counter counter = {});

  [[nodiscard]] std::uint32_t cubes(const DeviceProperties& device) const {
    return schedule_.cubes(device);
  }

  /// The loaders call `visit(work)` for each of this cube's blocks.
  template <class Visit>
  void for_each(const tiles::Crew& crew, const Visit& visit) const {
    queue_.drain(crew, schedule_, [&](const tiles::Cell& cell) {
      const std::uint32_t column = is_reversed_ ? columns_ - 1 - cell.column : cell.column;
      const auto [matrix, head] = heads_.split(cell.row);
      const auto block =
          is_ragged_ ? ragged_.at(column) : tiles::RaggedBlocks::Block{matrix, column};
      visit(Work{block.sequence, head, block.index * ragged_.block_rows, cell.layer});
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

/// Calls `visit(i, coverage, is_first)` for each of `len` steps that `coverage_of(i)` does not rule
/// out, or else once with `None`. Each plane of loaders looks at 32 together.
template <class CoverageOf, class Visit>
void sweep(std::uint32_t len, const CoverageOf& coverage_of, const Visit& visit) {
  bool is_first = true;
#pragma nounroll
  for (std::uint32_t passed = 0; passed < len || is_first; passed += tiles::plane_units) {
    const std::uint32_t own = passed + unit_pos_plane();
    const Coverage coverage = own < len ? coverage_of(own) : Coverage::None;
    const std::uint32_t whole = plane_ballot(coverage == Coverage::All);
    const std::uint32_t kept = plane_ballot(coverage != Coverage::None);
#pragma nounroll
    for (std::uint32_t left = passed < len ? kept : 1; left != 0; left &= left - 1) {
      const auto bit = static_cast<std::uint32_t>(std::countr_zero(left));
      visit(passed + bit, Coverage((kept >> bit & 1) + (whole >> bit & 1)),
            std::exchange(is_first, false));
    }
  }
}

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
inline std::uint32_t rows_to_move(const Sequences& side, std::uint32_t len,
                                  std::uint32_t first_row) {
  if (!side.is_on_device()) return ~0U;
  return first_row < len ? len - first_row : 0;
}

}  // namespace cube::attention::detail
