// Stable merges of sorted runs, by many units at once, after Green, McColl and Bader's merge path.
#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "cube/kernel/collective.hpp"
#include "cube/std/algorithms/items.hpp"

namespace cube::detail {

template <class Index>
struct Span {
  Index first, end;
};

/// The runs from `first` to `middle` and from there to `end`. Items never leave their segments, so
/// only those of `mixed`, which is the segment that holds `middle`, change places.
template <class Index>
struct Merge {
  /// Whether the right run's item at `right` comes before the left run's at `left`. `is_less` asks
  /// the comparator.
  template <class IsLess>
  [[nodiscard]] bool passes(Index right, Index left, const IsLess& is_less) const {
    return (!is_cut || (left >= mixed.first && right < mixed.end)) && is_less();
  }

  /// Between which bounds the number lies of the left run's items among the first `count` results.
  [[nodiscard]] Span<Index> bounds(Index count) const {
    return {count - std::min<Index>(count, end - middle), std::min<Index>(count, middle - first)};
  }

  /// Whether that number is above `taken`.
  template <class Read, class Less>
  [[nodiscard]] bool takes_more(Index count, Index taken, const Read& read,
                                const Less& less) const {
    const Index left = first + taken, right = middle + count - 1 - taken;
    return !passes(right, left, [&] { return less(read(right), read(left)); });
  }

  Index first, middle, end;
  Span<Index> mixed;
  [[cube::comptime]] bool is_cut;
};

inline void require_strict_order(bool holds) {
  require_that(holds,
               "a comparator must be a strict weak order, which < is not if a number is NaN");
}

/// Where the segments of a tile are, if it has just one.
struct Uncut {
  static bool exist() { return false; }
  static bool starts(std::uint32_t /*offset*/) { return false; }
  static Span<std::uint32_t> around(std::uint32_t /*offset*/) { return {}; }
};

/// A tile in shared memory, of which each unit's own part is `each` neighbours.
template <class T>
class Shelf {
 public:
  /// A merge reads one item ahead, and a unit with nothing left to merge reads on.
  explicit Shelf([[cube::comptime]] std::uint32_t each)
      : each_(each), items_(each * (cube_dim() + 1) + 1), starts_(cube_dim()) {}

  [[nodiscard]] T operator[](std::uint32_t offset) const { return peek(items_, offset); }
  void set(std::uint32_t offset, const T& item) const { poke(items_, offset, item); }
  void free() const {
    sync_cube();
    items_.free();
  }

  /// Waits until all have put theirs.
  void put_own(const LocalArray<T>& held) const {
    for (const std::uint32_t k : Counting(each_)) set(own() + k, held[k]);
    sync_cube();
  }
  void take_own(LocalArray<T>& held) const {
    for (const std::uint32_t k : Counting(each_)) held[k] = (*this)[own() + k];
  }

  /// Takes this unit's part of the result, and waits until all have.
  template <class Less>
  void merge_own(LocalArray<T>& held, const Merge<std::uint32_t>& merge, const Less& less) const {
    const std::uint32_t count = std::min(own(), merge.end) - merge.first;
    auto [taken, most] = merge.bounds(count);
    while (taken < most) {
      const std::uint32_t guess = (taken + most) / 2;
      const bool more =
          merge.takes_more(count, guess, [&](std::uint32_t i) { return (*this)[i]; }, less);
      taken = more ? guess + 1 : taken;
      most = more ? most : guess;
    }
    std::uint32_t left = merge.first + taken, right = merge.middle + count - taken;
    poke(starts_, unit_pos(), left);
    T a = (*this)[left], b = (*this)[right];
    for (const std::uint32_t k : Counting(each_)) {
      const bool is_right =
          right < merge.end &&
          (left >= merge.middle ||
           merge.passes(right, left, [&] { return less(std::as_const(b), std::as_const(a)); }));
      held[k] = is_right ? b : a;
      if (is_right) {
        b = (*this)[++right];
      } else {
        a = (*this)[++left];
      }
    }
    sync_cube();
    require_strict_order(own() + each_ >= merge.end || peek(starts_, unit_pos() + 1) == left);
  }

  /// Sorts the first `count` items that the units hold, within the segments that `cuts` gives.
  template <class Less, class Cuts>
  void sort(LocalArray<T>& held, std::uint32_t count, const Less& less, const Cuts& cuts) const {
    if (own() < count) sort_own(held, count - own(), less, cuts);
#pragma nounroll
    for (std::uint32_t units = 1; units * each_ < count; units *= 2) {
      put_own(held);
      const std::uint32_t first = (unit_pos() & ~(2 * units - 1)) * each_;
      const auto boundary = [&](std::uint32_t runs) {
        return std::min(first + runs * units * each_, count);
      };
      merge_own(held,
                {boundary(0), boundary(1), boundary(2), cuts.around(boundary(1)), cuts.exist()},
                less);
    }
  }

 private:
  [[nodiscard]] std::uint32_t own() const { return unit_pos() * each_; }

  /// Only neighbours are swapped, which keeps equal items in order.
  template <class Less, class Cuts>
  void sort_own(LocalArray<T>& held, std::uint32_t count, const Less& less,
                const Cuts& cuts) const {
    if (count < each_) {
      // Copies of the greatest stay at the end.
      T greatest = held[0];
      for (const std::uint32_t k : Counting(each_)) {
        if (k >= count) held[k] = greatest;
        if (less(std::as_const(greatest), std::as_const(held[k]))) greatest = held[k];
      }
    }
    LocalArray<bool> starts(each_);
    for (const std::uint32_t k : Counting(each_)) starts[k] = cuts.starts(own() + k);
    for (const std::uint32_t round : Counting(each_)) {
      for (const std::uint32_t pair : Counting((each_ - round % 2) / 2)) {
        const std::uint32_t k = 2 * pair + round % 2;
        const T a = held[k], b = held[k + 1];
        const bool swaps = !(cuts.exist() && starts[k + 1]) && less(b, a);
        held[k] = swaps ? b : a;
        held[k + 1] = swaps ? a : b;
      }
    }
  }

  [[cube::comptime]] std::uint32_t each_;
  SharedMemory<T> items_;
  /// Where in the left run each unit began. Items are lost unless the one before ended there.
  SharedMemory<std::uint32_t> starts_;
};

}  // namespace cube::detail
