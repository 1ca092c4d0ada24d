// A stable sort with a comparator, of rows or segments. Cubes sort tiles, which are then merged.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "cube/std/algorithms/counts.hpp"
#include "cube/std/algorithms/order.hpp"
#include "cube/std/algorithms/segments.hpp"

namespace cube::detail {

/// The items that a tile of the result has, and the merge that gives them.
class MergedTile {
 public:
  MergedTile(const MergePlan& plan, std::uint32_t index)
      : plan_(plan),
        place_(index % plan.batch_tiles),
        batch_first_(index / plan.batch_tiles * plan.batch) {}

  [[nodiscard]] std::size_t first() const { return boundary(place_); }
  [[nodiscard]] std::uint32_t count() const { return boundary(place_ + 1) - first(); }

  /// In the pass whose runs are so many tiles long.
  [[nodiscard]] Merge<std::size_t> merge(std::uint32_t tiles, const Cutter& cutter) const {
    const std::size_t left = place_ & ~(2 * tiles - 1), middle = boundary(left + tiles);
    return {boundary(left), middle, boundary(left + 2 * std::size_t{tiles}),
            cutter.around(middle, cutter.hint({middle, middle})), cutter.cuts()};
  }

 private:
  [[nodiscard]] std::size_t boundary(std::size_t place) const {
    return std::min(batch_first_ + std::min(place * plan_.tiling.size(), plan_.batch), plan_.len);
  }

  const MergePlan& plan_;
  std::uint32_t place_;
  std::size_t batch_first_;
};

/// A cube's tile, on its way from global memory through the units' registers and back.
template <class Key, class Payload>
class SortedTile {
 public:
  using Item = Entry<Key, Payload>;

  /// Item `offset` comes from `index_of(offset)`.
  template <class IndexOf>
  SortedTile(const Tiling& tiling, std::uint32_t count, const Entries<Key, Payload>& from,
             const IndexOf& index_of)
      : shelf(tiling.each), held(tiling.each), each_(tiling.each), count_(count) {
    for (const std::uint32_t k : Counting(each_))
      held[k] = from.read(index_of(std::min(offset(k), count - 1)));
    for (const std::uint32_t k : Counting(each_)) shelf.set(offset(k), held[k]);
    sync_cube();
  }

  void store(const Entries<Key, Payload>& to, std::size_t first) const {
    shelf.put_own(held);
    for (const std::uint32_t k : Counting(each_)) {
      if (offset(k) < count_) to.write(first + unit_pos() + k * cube_dim(), shelf[offset(k)]);
    }
  }

  Shelf<Item> shelf;
  LocalArray<Item> held;

 private:
  static std::uint32_t offset(std::uint32_t k) { return k * cube_dim() + unit_pos(); }

  [[cube::comptime]] std::uint32_t each_;
  std::uint32_t count_;
};

template <class Less>
auto by_key(const Less& less) {
  return [&less](const auto& a, const auto& b) { return less(a.key, b.key); };
}

template <class Key, class Payload, class Less>
[[cube::kernel]] void sort_tiles(const MergePlan& plan, const Less& less, const Box<Cutter>& cutter,
                                 const Entries<Key, Payload>& to,
                                 const Entries<Key, Payload>& from) {
  overlap_launches();
  cutter->check(plan.len);
  const MergedTile own(plan, cube_pos_x());
  SortedTile<Key, Payload> tile(plan.tiling, own.count(), from,
                                [&](std::uint32_t i) { return own.first() + i; });
  tile.shelf.take_own(tile.held);
  tile.shelf.sort(tile.held, own.count(), by_key(less),
                  TileCuts(*cutter, own.first(), own.count()));
  tile.store(to, own.first());
}

/// For each tile, how many items of the left run come before it. Several units cut the range at
/// once.
template <class Key, class Less>
[[cube::kernel]] void split_merges(const MergePlan& plan, std::uint32_t run_tiles, const Less& less,
                                   const Box<Cutter>& cutter, const Counts& splits,
                                   const ItemList<Key>& keys) {
  overlap_launches();
  const std::uint32_t ways = plan.searchers, member = unit_pos() % ways;
  const std::size_t index = absolute_pos() / ways;
  const MergedTile tile(plan, std::min(index, splits.len() - 1));
  const Merge<std::size_t> merge = tile.merge(run_tiles, *cutter);
  const std::size_t count = tile.first() - merge.first;
  auto [taken, most] = merge.bounds(count);
  while (plane_any(taken < most)) {
    const auto guess = [&](std::uint32_t way) {
      return taken + (most - taken) * (way + 1) / (ways + 1);
    };
    const bool more =
        taken < most &&
        merge.takes_more(count, guess(member), [&](std::size_t i) { return keys.read(i); }, less);
    const std::uint32_t passed = std::min<std::uint32_t>(
        std::countr_one(plane_ballot(more) >> (unit_pos_plane() - member)), ways);
    const std::size_t next = passed == 0 ? taken : guess(passed - 1) + 1;
    most = passed == ways ? most : guess(passed);
    taken = next;
  }
  if (member == 0 && index < splits.len()) splits.set(index, taken);
}

template <class Key, class Payload, class Less>
[[cube::kernel]] void merge_tiles(const MergePlan& plan, std::uint32_t run_tiles, const Less& less,
                                  const Box<Cutter>& cutter, const Counts& splits,
                                  const Entries<Key, Payload>& to,
                                  const Entries<Key, Payload>& from) {
  overlap_launches();
  const MergedTile own(plan, cube_pos_x());
  const Merge<std::size_t> whole = own.merge(run_tiles, *cutter);
  const std::uint32_t count = own.count();
  const std::size_t taken = splits[cube_pos()];
  const std::size_t next =
      own.first() + count == whole.end ? whole.middle - whole.first : splits[cube_pos() + 1];
  const bool is_ordered = next - taken <= count;
  require_strict_order(is_ordered);
  if (!is_ordered) return;

  const std::size_t left = whole.first + taken, right = whole.middle + (own.first() - left);
  const auto lefts = static_cast<std::uint32_t>(next - taken);
  SortedTile<Key, Payload> tile(plan.tiling, count, from, [&](std::uint32_t i) {
    return (i < lefts ? left : right - lefts) + i;
  });
  const auto beyond = [&](std::size_t index, std::size_t first) {
    return static_cast<std::uint32_t>(std::min<std::size_t>(std::max(index, first) - first, count));
  };
  const Span<std::uint32_t> mixed{beyond(whole.mixed.first, left),
                                  lefts + beyond(whole.mixed.end, right)};
  tile.shelf.merge_own(tile.held, {0, lefts, count, mixed, whole.is_cut}, by_key(less));
  tile.store(to, own.first());
}

template <class Key, class Payload, class Less>
void merge_sort(const Client& client, const MergePlan& plan, const Course& course,
                const Entries<Key, Payload>& output, const Entries<Key, Payload>& input,
                const Less& less) {
  const Temporaries temporaries(client);
  const auto route = stations(client, output, input, plan.merges() + 1);
  const Box<Cutter> cutter = course.cutter(plan.tiling.size() / 2);
  const Counts splits(client, plan.merges() == 0 ? 0 : plan.tiles(), Counts::words_for(plan.batch));
  cube::launch<sort_tiles<Key, Payload, Less>>(client, plan.tiles(), plan.tiling.units, plan, less,
                                               cutter, route[1], route[0]);
  for (std::uint32_t pass = 1; pass <= plan.merges(); ++pass) {
    constexpr std::size_t searching_units = 128;
    const std::uint32_t run_tiles = 1U << (pass - 1);
    cube::launch<split_merges<Key, Less>>(
        client, divide_up(plan.tiles() * plan.searchers, searching_units), searching_units, plan,
        run_tiles, less, cutter, splits, route[pass].keys);
    cube::launch<merge_tiles<Key, Payload, Less>>(client, plan.tiles(), plan.tiling.units, plan,
                                                  run_tiles, less, cutter, splits, route[pass + 1],
                                                  route[pass]);
  }
}

}  // namespace cube::detail
