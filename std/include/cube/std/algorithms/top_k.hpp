// The first few items of each row, as a stable sort would give them.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "cube/gpu/registers.hpp"
#include "cube/std/algorithms/sort.hpp"

namespace cube {
namespace detail {

/// A cube's search for the best `k` of its tile. The units' own bests set a bar, which few other
/// items pass. Those take the places behind the bar, and all are sorted again.
template <class Key, class Order>
class Contest {
 public:
  struct Entrant {
    Key rank;
    /// In the tile. It settles ties.
    std::uint32_t offset;
  };

  Contest(const Tile& tile, const Order& order, const ItemList<Key>& keys)
      : tile_(tile), order_(order), ranks_(tile.load(keys)), shelf_(1) {
    for (const std::uint32_t k : tile.own()) ranks_[k] = order.rank(ranks_[k]);
  }

  /// Unit `i` gets the offset of the `i`th best, for each `i` below `k`. The tile has that many.
  std::uint32_t run(std::uint32_t k) {
    LocalArray<Entrant> own(1);
    own[0] = entrant(0);
    std::uint32_t waiting = 0;
    for (const std::uint32_t i : tile_.own()) {
      waiting |= tile_.has(i) ? 1U << i : 0;
      if (order_.precedes(ranks_[i], own[0].rank)) own[0] = entrant(i);
    }
    waiting &= ~(1U << (own[0].offset - tile_.offset(0)) / plane_dim());
    for (std::uint32_t count = cube_dim();;) {
      shelf_.sort(
          own, count, [&](const Entrant& a, const Entrant& b) { return beats(a, b); }, Uncut{});
      shelf_.put_own(own);
      const Entrant bar = shelf_[k - 1];
      for (const std::uint32_t i : tile_.own())
        waiting &= beats(entrant(i), bar) ? ~0U : ~(1U << i);
      const std::uint32_t upto = plane_inclusive_sum<std::uint32_t>(std::popcount(waiting));
      const auto [before, all] = across_planes(upto, std::plus());
      if (all == 0) return own[0].offset;
      // Those that find no room wait for the next round.
      std::uint32_t place = k + (plane_pos() == 0 ? 0 : before) + upto - std::popcount(waiting);
      for (; waiting != 0 && place < cube_dim(); waiting &= waiting - 1) {
        const std::uint32_t chosen = std::countr_zero(waiting);
        Key rank = ranks_[0];
        for (const std::uint32_t i : tile_.own()) rank = i == chosen ? ranks_[i] : rank;
        shelf_.set(place++, {rank, tile_.offset(chosen)});
      }
      sync_cube();
      count = std::min(k + all, cube_dim());
      own[0] = shelf_[unit_pos()];
    }
  }

 private:
  [[nodiscard]] Entrant entrant(std::uint32_t i) const { return {ranks_[i], tile_.offset(i)}; }

  /// What lies past the end of the tile loses to all that is there.
  [[nodiscard]] bool beats(const Entrant& a, const Entrant& b) const {
    const bool is_earlier = a.offset < b.offset;
    const bool is_overturned =
        order_.precedes(is_earlier ? b.rank : a.rank, is_earlier ? a.rank : b.rank);
    return is_earlier != (std::max(a.offset, b.offset) < tile_.count() && is_overturned);
  }

  const Tile& tile_;
  const Order& order_;
  LocalArray<Key> ranks_;
  Shelf<Entrant> shelf_;
};

/// Rows of `len` items become rows of the best `k` of each of their tiles.
struct TopKRound {
  [[nodiscard]] std::size_t tiles() const { return tiling.tiles(len); }
  [[nodiscard]] std::size_t kept() const {
    return len / tiling.size() * k + std::min<std::size_t>(len % tiling.size(), k);
  }

  Tiling tiling;
  std::size_t len;
  std::uint32_t k;
};

template <class Key, class Order>
[[cube::kernel]] void keep_best(const TopKRound& round, const Order& order,
                                const Entries<Key, std::size_t>& to,
                                const Entries<Key, std::size_t>& from) {
  overlap_launches();
  // Its sorts mostly wait, and other cubes fill that time.
  if (sizeof(Key) <= 4) launch_bounds(1024 / cube_dim());
  const auto tiles = static_cast<std::uint32_t>(round.tiles());
  const std::size_t row = cube_pos_x() / tiles, place = cube_pos_x() % tiles;
  const Tile tile(round.tiling, row * round.len + place * round.tiling.size(),
                  (row + 1) * round.len);
  const std::uint32_t k = std::min(round.k, tile.count());
  const std::uint32_t offset = Contest<Key, Order>(tile, order, from.keys).run(k);
  if (unit_pos() < k)
    to.write(row * round.kept() + place * round.k + unit_pos(),
             from.read(tile.first() + std::min(offset, tile.count() - 1)));
}

template <class Key, class Order>
void top_k_entries(const Client& client, const Course& course, std::size_t k,
                   const Entries<Key, std::size_t>& output, const ItemList<Key>& keys,
                   const Order& order) {
  const Temporaries temporaries(client);
  const std::size_t rows = course.len / course.row;
  const auto spare = [&](std::size_t row) {
    return Entries<Key, std::size_t>{ItemList(client.empty<Key>(rows * row)),
                                     ItemList(client.empty<std::size_t>(rows * row))};
  };
  Entries<Key, std::size_t> from{keys, indices_in_rows<std::size_t>(course)};
  if (sorts_for_top_k(rows, course.row, k, sizeof(Key))) {
    const auto sorted = spare(course.row);
    sort_entries(client, course, sorted, from, order);
    const auto take_first = [&](const auto& to, const auto& all) {
      detail::generate(client, to, [all, k, row = course.row](std::size_t i) {
        return all.read(i / k * row + i % k);
      });
    };
    take_first(output.keys, sorted.keys);
    return take_first(output.values, sorted.values);
  }
  for (std::size_t len = course.row;;) {
    const TopKRound round{top_k_tiling(len, k, sizeof(Key)), len, static_cast<std::uint32_t>(k)};
    const auto to = round.tiles() == 1 ? output : spare(round.kept());
    cube::launch<keep_best<Key, Order>>(client, rows * round.tiles(), round.tiling.units, round,
                                        order, to, from);
    if (round.tiles() == 1) return;
    from = to;
    len = round.kept();
  }
}

}  // namespace detail

/// Writes the first items along `axis` in that order, and their indices. The outputs' extent along
/// it says how many.
template <KernelOutput Best, KernelOutput Indices, KernelInput Keys, class Order = NumberOrder>
  requires std::is_same_v<detail::ElementOf<Best>, detail::ElementOf<Keys>> &&
           std::integral<detail::ElementOf<Indices>>
void top_k_into(const detail::Caller& client, const Best& best, const Indices& indices,
                const Keys& keys, const Order& order = descending, int axis = -1) {
  using namespace detail;
  using Key = typename Ordering<ElementOf<Keys>, Order>::Key;
  using Index = ElementOf<Indices>;
  const Dims shape = shape_of(operand(keys));
  const Course course(axis, shape);
  const std::size_t k = Axis(shape_of(target(best)), axis).len;
  require_that(k <= course.row, "there are no top {} of {} items", k, course.row);
  require_indexable(course.row, std::numeric_limits<Index>::max());
  const Dims kept = with_extent(shape, axis, k);
  const auto to_keys = output_items<Key>(best, kept, axis),
             from = items_of<Key>(operand(keys), shape, axis);
  const auto narrowing = [to = output_items<Index>(indices, kept, axis)](std::size_t i,
                                                                         std::size_t index) {
    to.write(i, static_cast<Index>(index));
  };
  if (to_keys.len() == 0) return;
  require_apart(to_keys.starts_with(from), "top_k");
  top_k_entries<Key>(
      client, course, k,
      {to_keys, ItemList(computed_sink<std::size_t>(to_keys.len(), narrowing).as_read())}, from,
      Ordering<ElementOf<Keys>, Order>::of(order));
}

template <class T>
struct TopK {
  Tensor<T> items;
  Tensor<std::size_t> indices;
};

/// The same into new tensors. By default they are the `k` greatest numbers.
template <KernelInput Keys, class Order = NumberOrder>
auto top_k(const detail::Caller& client, const Keys& keys, std::size_t k,
           const Order& order = descending, int axis = -1) {
  using T = detail::ElementOf<Keys>;
  const Dims shape = detail::shape_of(detail::operand(keys));
  detail::require_that(k <= detail::Axis(shape, axis).len, "there are no top {} of {} items", k,
                       detail::Axis(shape, axis).len);
  const Dims kept = detail::with_extent(shape, axis, k);
  TopK<T> top{client.empty_tensor<T>(kept), client.empty_tensor<std::size_t>(kept)};
  top_k_into(client, top.items, top.indices, keys, order, axis);
  return top;
}

}  // namespace cube
