// How a tile of weights reaches the tensor cores: as it lies, gathered, or packed and through a
// prologue.
#pragma once

#include <optional>

#include "gather.hpp"
#include "packing.hpp"

namespace cube::products::detail {

/// One part of the packed words, and how many strips of each tile a step needs.
struct StripSource {
  StripSource(const Blueprint& blueprint, const Tensor<std::uint32_t>& strips, std::uint32_t step)
      : lines(strips.as_lines(4)), tiles(strips.shape(0)), len(strips.shape(1)), count(step) {
    if (blueprint.crew.engine == Engine::Wgmma)
      map = {strips, {blueprint.crew.groups, step, Packing::strip}};
  }

  TensorMap<std::uint32_t> map;
  Slice<Line<std::uint32_t>> lines;
  std::uint32_t tiles, len;
  [[cube::comptime]] std::uint32_t count;
};

class StripRing {
 public:
  StripRing(const StripSource& source, [[cube::comptime]] const Blueprint& blueprint)
      : source_(source),
        crew_(blueprint.crew),
        words_(blueprint.stages * stage_words(), AlignedTo{128}) {
    if (is_mapped() && unit_pos() == crew_.groups * crew_.group_units) source.map.prefetch();
  }

  [[nodiscard]] bool is_mapped() const { return source_.map.rank() != 0; }

  [[nodiscard]] Slice<std::uint32_t> of(std::uint32_t stage, const tiles::Group& group) const {
    library::drop_checks();
    const std::size_t len = source_.count * Packing::strip;
    const std::size_t first = (stage * crew_.groups + group.index) * len;
    return words_.slice(first, first + len);
  }

  void load(std::uint32_t stage, Barrier& full, std::uint32_t tile, std::uint32_t strip) const {
    library::drop_checks();
    const std::size_t first = stage * stage_words();
    const SliceMut<std::uint32_t> memory = words_.slice_mut_unsafe(first, first + stage_words());
    if (is_mapped()) {
      if (crew_.loader() != 0) return;
      full.expect(source_.map.box_bytes());
      return source_.map.load(full, memory, {tile, strip, 0});
    }
    constexpr std::uint32_t across = Packing::strip / 4;
#pragma nounroll
    for (std::uint32_t line = crew_.loader(); line < stage_words() / 4; line += crew_.loaders) {
      const std::size_t own_tile = tile + line / across / source_.count;
      const std::uint32_t own_strip = strip + line / across % source_.count;
      copy_async_or_zero(
          memory.as_lines(4)[line],
          source_.lines[(own_tile * source_.len + own_strip) * across + line % across],
          own_tile < source_.tiles && own_strip < source_.len);
    }
  }

 private:
  [[nodiscard]] std::uint32_t stage_words() const {
    return crew_.groups * source_.count * Packing::strip;
  }

  const StripSource& source_;
  [[cube::comptime]] tiles::Crew crew_;
  SharedMemory<std::uint32_t> words_;
};

struct PackedSource {
  PackedSource(const PackedWords& packed, const Strips& strips, const Blueprint& blueprint)
      : coding(packed.coding),
        codes(blueprint, strips.codes,
              blueprint.depth / Packing::side * Packing(coding).strips_of_a_square()),
        numbers(blueprint, strips.numbers,
                Packing(coding).runs_in(blueprint.depth) * Packing(coding).strips_of_a_run()),
        tiles_of_a_matrix(strips.tiles_of_a_matrix),
        rows(stacked(packed.shape)[1]),
        columns(stacked(packed.shape)[2]),
        has_tail(columns % blueprint.depth != 0) {}

  Coding coding;
  StripSource codes, numbers;
  std::uint32_t tiles_of_a_matrix, rows, columns;
  [[cube::comptime]] bool has_tail;
};

/// Where a tile starts in the weights.
struct Corner {
  std::uint32_t matrix, feature, column;
};

template <class T>
class PackedRing {
 public:
  PackedRing(const PackedSource& source, [[cube::comptime]] const Blueprint& blueprint)
      : source_(source), codes_(source.codes, blueprint), numbers_(source.numbers, blueprint) {}

  [[nodiscard]] bool copies_run_on() const { return !codes_.is_mapped(); }

  void load(std::uint32_t stage, Barrier& full, const Corner& at) const {
    const Packing packing(source_.coding);
    const std::uint32_t tile = at.matrix * source_.tiles_of_a_matrix + at.feature / Packing::side;
    codes_.load(stage, full, tile, at.column / Packing::side * packing.strips_of_a_square());
    numbers_.load(stage, full, tile, packing.run_of(at.column) * packing.strips_of_a_run());
  }

  /// One square of the group's tile, through the prologue.
  [[nodiscard]] tiles::RegisterTile<T> decode(const tiles::Group& group, std::uint32_t stage,
                                              const Corner& at, std::uint32_t square) const {
    const tiles::Spread spread{group.engine, Packing::side, Packing::side};
    const auto pair_of = [&](std::uint32_t holder, std::uint32_t eighth, std::uint32_t half) {
      return decode_pair(group, stage, at, square, holder, eighth, half);
    };
    constexpr std::uint32_t eighths = Packing::pairs / 2;
    if (!spread.is_plain()) {
      auto words = Line<std::uint32_t>::filled(Packing::pairs, 0);
      for (const std::uint32_t pair : unroll(Packing::pairs))
        words[pair] = pair_of(group.unit(), pair / 2, pair % 2);
      return {spread, bit_cast<Line<T>>(words)};
    }
    // A unit has a row, which four holders share.
    auto tile = tiles::RegisterTile<T>::filled(spread, T{});
    const std::uint32_t row = spread.row(0);
#pragma nounroll
    for (std::uint32_t part = 0; part < 4; ++part) {
      for (const std::uint32_t eighth : unroll(eighths)) {
        const Line<T> pair = bit_cast<Line<T>>(
            Line<std::uint32_t>(pair_of(row / 16 * 32 + row % 8 * 4 + part, eighth, row / 8 % 2)));
        for (const std::uint32_t i : unroll(2U)) tile.set(0, 8 * eighth + 2 * part + i, pair[i]);
      }
    }
    return tile;
  }

 private:
  /// The prologue sees only weights that exist, or the padding that makes their number even.
  [[nodiscard]] std::uint32_t decode_pair(const tiles::Group& group, std::uint32_t stage,
                                          const Corner& at, std::uint32_t square,
                                          std::uint32_t holder, std::uint32_t eighth,
                                          std::uint32_t half) const {
    const Packing packing(source_.coding);
    const auto numbers = [&](std::uint32_t strip) {
      library::drop_checks();
      const std::uint32_t run = packing.run_of(square * Packing::side + 8 * eighth);
      return numbers_.of(
          stage, group)[(run * packing.strips_of_a_run() + strip) * Packing::strip + holder / 4];
    };
    const auto codes = [&](std::uint32_t word) {
      library::drop_checks();
      return codes_.of(stage, group)
          .as_lines(packing.width())[packing.line_of(square, holder, word)][word % packing.width()];
    };
    const std::uint32_t pair = 2 * eighth + half;
    const tiles::Position own = Packing::position_of(holder, pair);
    const std::uint32_t row = std::min(at.feature + group.first_row() + own.row, source_.rows - 1);
    const std::uint32_t column = at.column + square * Packing::side + own.column;
    const bool exists = !source_.has_tail || column < source_.columns;
    const std::uint32_t weights =
        packing.decode(codes(2 * eighth / packing.pairs_in_a_word()), pair, numbers,
                       {0, 0, at.matrix, row, exists ? column : 0});
    return exists ? weights : 0;
  }

  const PackedSource& source_;
  StripRing codes_, numbers_;
};

template <class T>
struct WeightSource {
  /// It is empty for weights that are packed or gathered.
  tiles::Source<T> plain;
  /// Whether it is [matrices, k, n].
  [[cube::comptime]] bool is_transposed;
  /// Each is one or none.
  Sequence<PackedSource> packed{};
  Sequence<Gathered<T>> gathered{};
};

/// A tile of 64 rows for each group.
template <class T>
class WeightRing {
 public:
  WeightRing(const WeightSource<T>& source, [[cube::comptime]] const Blueprint& blueprint)
      : gathered_(source.gathered),
        fetcher_(blueprint.crew, source.plain),
        is_transposed_(source.is_transposed) {
    for (const PackedSource& packed : source.packed) packed_.push({packed, blueprint});
    if (!is_packed()) tiles_.push(tiles::SharedTile<T>(source.plain.layout(), blueprint.stages));
  }

  [[nodiscard]] bool is_packed() const { return packed_.len() != 0; }
  [[nodiscard]] const PackedRing<T>& packed() const { return packed_[0]; }

  [[nodiscard]] bool copies_run_on() const {
    return is_packed() ? packed().copies_run_on()
                       : gathered_.len() != 0 || fetcher_.copies_run_on();
  }

  [[nodiscard]] Sequence<Spot> spots_of(const Rows& features) const {
    if (gathered_.len() == 0) return {};
    return gathered_[0].spots_of(features, tiles_[0].rows());
  }

  void load(std::uint32_t stage, Barrier& full, const Corner& at,
            const Sequence<Spot>& spots) const {
    library::drop_checks();
    if (is_packed()) return packed().load(stage, full, at);
    if (gathered_.len() != 0) {
      return gathered_[0].load(tiles_[0].buffer(stage), spots, at.matrix, at.column,
                               [](std::uint32_t /*row*/) { return true; });
    }
    fetcher_.start(tiles_[0].buffer(stage), full,
                   {at.matrix, is_transposed_ ? at.column : at.feature},
                   is_transposed_ ? at.feature : at.column);
  }

  [[nodiscard]] tiles::SharedTile<T> tile(const tiles::Group& group, std::uint32_t stage) const {
    library::drop_checks();
    const tiles::SharedTile<T> all = tiles_[0].buffer(stage);
    return (is_transposed_ ? all.transposed() : all).rows(group);
  }

 private:
  const Sequence<Gathered<T>>& gathered_;
  tiles::Fetcher<T> fetcher_;
  Sequence<tiles::SharedTile<T>> tiles_;
  Sequence<PackedRing<T>> packed_;
  [[cube::comptime]] bool is_transposed_;
};

}  // namespace cube::products::detail
