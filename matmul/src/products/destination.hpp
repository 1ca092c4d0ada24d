// From sums, through the epilogue, to the results.
#pragma once

#include "scales.hpp"

namespace cube::products::detail {

/// Where a slab of sums belongs. Its 64 rows are columns of the result.
struct Slab {
  std::uint32_t layer, first_row, rows, first_column, columns;
};

/// A cube's way to one result.
class Outlet {
 public:
  /// `turn` is comptime, and counts the slabs of one tile.
  virtual void store(const tiles::Group& group, const Floats& numbers, const Slab& slab,
                     std::uint32_t turn) const = 0;
  virtual void finish(const tiles::Group& group) const = 0;

 protected:
  ~Outlet() = default;
};

/// A result of [layers, rows, columns], whose type the kernel does not see. Exact sums of integers
/// travel as floats with their bits.
class Sink {
 public:
  [[nodiscard]] virtual Box<Outlet> open() const = 0;
  virtual void set(std::uint32_t row, std::uint32_t column, float number) const = 0;

 protected:
  ~Sink() = default;
};

struct Destination {
  /// With no blueprint, it serves only `finish_each`.
  Destination(const Results& results, const Epilogue& function, const Problem& problem,
              const Blueprint* blueprint, bool exact);

  /// `sums` has a tile for each input of the epilogue.
  void store(const tiles::Group& group, const Sequence<Box<Outlet>>& outlets,
             const Sequence<Floats>& sums, const Work& work, std::uint32_t feature,
             std::uint32_t slab_rows) const {
    if (feature >= features) return;
    for (const std::uint32_t turn : unroll(sums[0].columns() / slab_rows)) {
      const std::uint32_t passed = turn * slab_rows;
      if (turn != 0 && passed >= work.rows.len) continue;
      const Slab slab{work.split, work.rows.first + passed, work.rows.len - passed,
                      (are_side_by_side ? work.rows.matrix * features : 0) + feature,
                      has_whole_tiles ? tiles::group_rows : features - feature};
      Sequence<Floats> numbers;
      for (const std::uint32_t i : unroll(std::max(sums.len(), outlets.len())))
        numbers.push(sums[std::min<std::size_t>(i, sums.len() - 1)].columns(passed, slab_rows));
      // Without a branch for each element, those of a whole slab overlap.
      if (slab.rows >= slab_rows && slab.columns >= tiles::group_rows) {
        apply(numbers, slab, work.rows.matrix, true);
      } else {
        apply(numbers, slab, work.rows.matrix, false);
      }
      for (const std::uint32_t i : unroll(outlets.len()))
        outlets[i]->store(group, numbers[i], slab, turn);
    }
  }

  /// The same for one element.
  void finish(std::uint32_t matrix, std::uint32_t row, std::uint32_t column, float first,
              float second) const {
    const Epilogue::Numbers results = epilogue(first, second, position(matrix, row, column));
    for (const std::uint32_t i : unroll(sinks.len())) sinks[i]->set(row, column, results[i]);
  }

  [[nodiscard]] Position position(std::uint32_t matrix, std::uint32_t row,
                                  std::uint32_t column) const {
    return is_exchanged ? Position{0, column, row} : Position{matrix, row, column};
  }

  Epilogue epilogue;
  Sequence<Box<Sink>> sinks;
  std::uint32_t rows, features, columns;
  /// Whether each matrix of weights has columns of its own, and not rows.
  [[cube::comptime]] bool are_side_by_side;
  [[cube::comptime]] bool has_whole_tiles, is_exchanged, is_exact;

 private:
  void apply(Sequence<Floats>& numbers, const Slab& slab, std::uint32_t matrix,
             bool is_whole) const {
    if (epilogue.is_none()) return;
    const tiles::Spread spread = numbers[0].spread();
    spread.for_each([&](std::uint32_t down, std::uint32_t across) {
      const std::uint32_t row = spread.column(across), column = spread.row(down);
      if (!is_whole && (row >= slab.rows || column >= slab.columns)) return;
      const Epilogue::Numbers results =
          epilogue(numbers[0].own(down, across), numbers[epilogue.inputs() - 1].own(down, across),
                   position(matrix, slab.first_row + row, slab.first_column + column));
      for (const std::uint32_t i : unroll(epilogue.results()))
        numbers[i].set(down, across, results[i]);
    });
  }
};

/// Gives one input of the epilogue, for a row and a column of the results.
using SumAt = library::Function<float(std::uint32_t, std::uint32_t, std::uint32_t)>;

/// Queues a kernel in which a unit takes an element.
void finish_each(const Client& client, const Destination& destination, const SumAt& sum_at,
                 bool checked);

}  // namespace cube::products::detail
