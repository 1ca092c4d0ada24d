// The scales of numbers of one byte, which travel through the stages beside them.
#pragma once

#include <array>

#include "blocks.hpp"

namespace cube::products::detail {

using Floats = tiles::RegisterTile<float>;

struct Scales {
  /// None.
  Scales() = default;
  /// Throws `ArgumentError` unless the scales suit values of that shape.
  Scales(const Tensor<float>& scales, const Dims& shape);

  [[nodiscard]] const float& at(std::uint32_t matrix, std::uint32_t row,
                                std::uint32_t column) const {
    library::drop_checks();
    const std::size_t down = is_by_row ? row : row / scale_block;
    return numbers[matrix * strides[0] + down * strides[1] + column / scale_block * strides[2]];
  }

  Array<float> numbers;
  std::array<std::size_t, 3> strides{};
  std::uint32_t rows = 0;
  [[cube::comptime]] bool exists = false, is_by_row = false, is_by_step = false;
  /// How many rows of a block of activations at a time are known to share theirs.
  [[cube::comptime]] std::uint32_t sharing = 1;
  /// Of [steps, rows], for weights whose scales of a step lie side by side.
  TensorMap<float> map;
};

/// The scales of a tile's rows.
class ScaleRing {
 public:
  ScaleRing(const Scales& scales, [[cube::comptime]] const Blueprint& blueprint,
            [[cube::comptime]] std::uint32_t rows)
      : scales_(scales),
        crew_(blueprint.crew),
        rows_(rows),
        numbers_(scales.exists ? blueprint.stages * rows : 4, AlignedTo{128}) {}

  [[nodiscard]] const Scales& scales() const { return scales_; }

  /// `row_of(i)` is the row of the values that stands at `i` in the tile.
  template <class RowOf>
  void load(std::uint32_t stage, Barrier& full, std::uint32_t matrix, const RowOf& row_of,
            std::uint32_t column) const {
    library::drop_checks();
    if (scales_.map.rank() != 0) {
      if (crew_.loader() != 0) return;
      full.expect(scales_.map.box_bytes());
      return scales_.map.load(full, numbers_.slice_mut_unsafe(stage * rows_, (stage + 1) * rows_),
                              {column / scale_block, row_of(0)});
    }
    const std::uint32_t count = rows_ / scales_.sharing;
    for (const std::uint32_t turn : unroll(divide_up(count, crew_.loaders))) {
      const std::uint32_t i = turn * crew_.loaders + crew_.loader();
      if (count % crew_.loaders != 0 && i >= count) continue;
      copy_async(
          numbers_.as_slice_mut_unsafe()[stage * rows_ + i],
          scales_.at(matrix, std::min(row_of(i * scales_.sharing), scales_.rows - 1), column));
    }
  }

  /// As a column for the group's tile of weights, or one number if its rows share that.
  [[nodiscard]] Floats of_weights(const tiles::Group& group, std::uint32_t stage) const {
    library::drop_checks();
    return Floats::generated(
        {group.engine, scales_.is_by_row ? tiles::group_rows : 1, 1},
        [&](tiles::Position at) { return numbers_[stage * rows_ + group.first_row() + at.row]; });
  }

  /// As a row for the first `count` activations.
  [[nodiscard]] Floats of_activations(const tiles::Group& group, std::uint32_t stage,
                                      std::uint32_t count) const {
    library::drop_checks();
    const tiles::Spread spread{group.engine, 1, count};
    if (scales_.sharing != 1) {
      return Floats::by_slots(spread, [&](std::uint32_t /*row*/, std::uint32_t slot) {
        return numbers_[stage * rows_ + spread.column_step(slot) / scales_.sharing];
      });
    }
    const std::uint32_t width = spread.is_plain() ? 1 : 2;
    const std::size_t first = library::opaque((stage * rows_ + spread.column(0)) / width);
    return Floats::by_slots(spread, [&](std::uint32_t /*row*/, std::uint32_t slot) {
      return numbers_.as_lines(
          width)[first + spread.column_step(slot) / width][width == 1 ? 0 : slot % width];
    });
  }

 private:
  const Scales& scales_;
  [[cube::comptime]] tiles::Crew crew_;
  [[cube::comptime]] std::uint32_t rows_;
  SharedMemory<float> numbers_;
};

}  // namespace cube::products::detail
