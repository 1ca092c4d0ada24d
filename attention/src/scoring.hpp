// From the products of queries and keys to scores, through the mask and the score function.
#pragma once

#include <limits>

#include "cube/std/tiles/register_tile.hpp"
#include "problem.hpp"

namespace cube::attention::detail {

using Floats = tiles::RegisterTile<float>;
using Ints = tiles::RegisterTile<int>;

inline constexpr float infinity = std::numeric_limits<float>::infinity();

/// The queries of a tile, or its keys: a row or a column of numbers.
struct Indices {
  Ints numbers;
  int len;
  /// Whether some may lie past the sequence's end.
  [[cube::comptime]] bool may_overrun;
};

/// The positions of a tile.
struct Positions {
  /// The tile of `function(x, position, exists)`. Unless it `is_whole`, a position that does not
  /// exist is replaced by one that does.
  template <class Function>
  [[nodiscard]] Floats map(const Floats& tile, bool is_whole, const Function& function) const {
    const auto clip = [&](const Indices& axis, int& index) {
      if (is_whole || !axis.may_overrun) return true;
      const bool exists = index < axis.len;
      index = std::min(index, axis.len - 1);
      return exists;
    };
    const auto position = [&](int head, int query, int key) {
      return Position{batch, head, query, key, keys.len - queries.len};
    };
    if (are_in_order && (is_whole || !keys.may_overrun)) {
      const int first = position(0, queries.numbers.own(0, 0), keys.numbers.own(0, 0)).distance;
      const tiles::Spread& spread = tile.spread();
      return Floats::by_slots(spread, [&](std::uint32_t row, std::uint32_t column) {
        Position at =
            position(heads.own(0, 0), queries.numbers.own(row, 0), keys.numbers.own(0, column));
        // Written so, a unit's rows share all that follows from a distance.
        at.distance = first + (int(spread.row_step(row)) - int(spread.column_step(column)));
        return function(tile.own(row, column), at, true);
      });
    }
    const auto at = [&](float x, int head, int query, int key) {
      const bool has_query = clip(queries, query), has_key = clip(keys, key);
      return function(x, position(head, query, key), has_query && has_key);
    };
    return tiles::map(at, tile, heads, queries.numbers, keys.numbers);
  }

  int batch;
  Ints heads;
  Indices queries, keys;
  /// Whether the rows are queries of one head that follow one another, and all exist.
  [[cube::comptime]] bool are_in_order = false;
};

struct Scoring {
  Scoring(const Mask& surveyed_mask, const Score& function, float factor)
      : mask(surveyed_mask),
        score(function),
        scale(factor),
        is_scaled_first(!function.changes_nothing() || !(factor > 0)) {}

  /// Minus infinity for what is masked. The rest are still to be multiplied by `remaining_scale`.
  /// With `None`, the step has only zeros, and they stay.
  [[nodiscard]] Floats scores(const Floats& products, const Positions& positions,
                              Coverage coverage) const {
    const auto scored = [&](float x, const Position& at, bool /*exists*/) {
      return is_scaled_first ? score(x * scale, at) : x;
    };
    const auto masked = [&](float x, const Position& at, bool exists) {
      const float kept = scored(x, at, exists);
      return mask(at) && exists ? kept : -infinity;
    };
    const bool has_edges =
        !mask.keeps_all() || positions.queries.may_overrun || positions.keys.may_overrun;
    if (has_edges && coverage == Coverage::Some) return positions.map(products, false, masked);
    return coverage == Coverage::All ? positions.map(products, true, scored) : products;
  }

  /// The weights times the derivative of the score function. Where there is no weight, that need
  /// not be finite.
  [[nodiscard]] Floats sloped(const Floats& weights, const Floats& products,
                              const Positions& positions, Coverage coverage) const {
    if (score.changes_nothing() || coverage == Coverage::None) return weights;
    const auto slope = [&](float x, const Position& at, bool /*exists*/) {
      return score.derivative(x * scale, at);
    };
    const auto times = [](float weight, float by) { return weight == 0 ? 0 : weight * by; };
    return tiles::map(times, weights, positions.map(products, false, slope));
  }

  [[nodiscard]] float remaining_scale() const { return is_scaled_first ? 1 : scale; }

  /// Of a block that is clipped to its sequence, and that `overruns` it if that took any away.
  [[nodiscard]] Coverage coverage(const Block& block, bool overruns) const {
    return std::min(mask.covers(block), overruns ? Coverage::Some : Coverage::All);
  }

  Mask mask;
  Score score;
  float scale;
  /// Otherwise the scale goes into the exponential for free.
  [[cube::comptime]] bool is_scaled_first;
};

/// Whether a tile of `rows` may reach past the end of a sequence.
inline bool may_overrun(const Sequences& side, std::uint32_t rows) {
  return side.is_on_device() || side.rows % rows != 0;
}

/// The mask itself if it knows its blocks. Otherwise its kernel also makes the `counter`, which
/// saves a launch.
Mask survey(const Client& client, const Problem& problem, const Mask& mask, bool checked,
            Counter* counter = nullptr);

}  // namespace cube::attention::detail
