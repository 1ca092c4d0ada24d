// Keeps some items, in their order.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>

#include "cube/std/algorithms/scan.hpp"

namespace cube {
namespace detail {

enum class Selecting : std::uint8_t {
  Kept,
  OnlyCounts,
  /// The rest follow those that are kept, whose count an earlier launch has found.
  Both,
};

template <class Keep, class T>
bool is_kept(const Keep& keep, const T& item, std::size_t index) {
  if constexpr (std::is_invocable_v<const Keep&, const T&, std::size_t>) {
    return static_cast<bool>(keep(item, index));
  } else {
    return static_cast<bool>(keep(item));
  }
}

/// A plane writes `read(0)` to `read(count - 1)` from `first` on, in whole lines of the cache.
template <class T, class Read>
void write_stretch(const ItemList<T>& output, std::size_t first, std::uint32_t count,
                   const Read& read) {
  const auto skipped = static_cast<std::uint32_t>(first % plane_dim());
#pragma unroll 4
  for (std::uint32_t i = unit_pos_plane(); i < skipped + count; i += plane_dim()) {
    if (i >= skipped) output.write(first - skipped + i, read(i - skipped));
  }
}

/// Each plane gathers what it keeps at the start of its own shelf, and the rest from the end back.
template <class T, class Keep>
[[cube::kernel]] void select_tiles(const Tiling& tiling, [[cube::comptime]] Selecting what,
                                   const Keep& keep, const Chain<std::size_t>& chain,
                                   const ItemList<T>& output, Array<std::size_t>& count,
                                   const ItemList<T>& input) {
  overlap_launches();
  const Tile tile(tiling, cube_pos() * tiling.size(), input.len());
  const auto items = tile.reader(input);
  const SharedMemory<T> shelves(tiling.size() + cube_dim());
  const std::uint32_t room = tiling.each * plane_dim(), shelf = plane_pos() * room;
  std::uint32_t kept = 0;
  for (const std::uint32_t k : tile.own()) {
    const T item = items(k);
    const bool keeps = tile.has(k) && is_kept(keep, item, tile.index(k));
    const std::uint32_t votes = plane_ballot(keeps);
    const std::uint32_t rank = kept + std::popcount(votes & ((1U << unit_pos_plane()) - 1));
    // A store that is not wanted goes to a place of no account, which costs less than a branch.
    const std::uint32_t elsewhere = what == Selecting::Both
                                        ? shelf + room - 1 - (tile.offset(k) - shelf - rank)
                                        : tiling.size() + unit_pos();
    if (what != Selecting::OnlyCounts) poke(shelves, keeps ? shelf + rank : elsewhere, item);
    kept += std::popcount(votes);
  }

  const std::size_t found = chain.before_plane(kept, std::plus<std::size_t>());
  const std::size_t before = absolute_pos() < plane_dim() ? 0 : found;
  if (what != Selecting::Both && cube_pos() + 1 == cube_count() && unit_pos() + 1 == cube_dim())
    count[0] = before + kept;
  if (what == Selecting::OnlyCounts) return;
  const bool fits = before + kept <= output.len();
  require_that(fits, "more items are kept than the {} that the output has room for", output.len());
  write_stretch(output, before, fits ? kept : 0,
                [&](std::uint32_t i) { return peek(shelves, shelf + i); });
  if (what != Selecting::Both || shelf >= tile.count()) return;
  const std::size_t rest = count[0] + tile.first() + shelf - before;
  const std::uint32_t others = std::min(room, tile.count() - shelf) - kept;
  require_that(rest + others <= output.len(),
               "the predicate of a partition gave two answers for one item");
  write_stretch(output, rest, rest + others <= output.len() ? others : 0,
                [&](std::uint32_t i) { return peek(shelves, shelf + room - 1 - i); });
}

template <class Output, class T, class Keep>
void select_items(const Client& client, Selecting what, const Output& output,
                  const Array<std::size_t>& count, const ItemList<T>& input, const Keep& keep) {
  static_assert(std::is_same_v<ElementOf<Output>, T>, "the output must have the input's type");
  static_assert(is_passable<Keep>());
  require_one_count(count);
  const ItemList<T> results = output_items<T>(output, shape_of(target(output)));
  if (input.len() == 0) return client.clear(count);
  require_apart(results.starts_with(input), "a selection");
  const Tiling tiling = select_tiling(input.len(), sizeof(T), client.properties());
  const Temporaries temporaries(client);
  const Chain<std::size_t> chain(client, tiling.tiles(input.len()), input.len() >> 32 == 0 ? 4 : 8);
  cube::launch<select_tiles<T, Keep>>(client, tiling.tiles(input.len()), tiling.units, tiling, what,
                                      keep, chain, results, count, input);
}

}  // namespace detail

// These take the items in row-major order, and set `count[0]` to the number that they keep.

/// Writes those for which `keep(item)`, or `keep(item, index)`, is true.
template <KernelOutput Output, KernelInput Input, class Keep>
void select_into(const detail::Caller& client, const Output& output,
                 const Array<std::size_t>& count, const Input& input, const Keep& keep) {
  detail::select_items(client, detail::Selecting::Kept, output, count, detail::items_in(input),
                       keep);
}

/// Writes those, and after them the rest, also in order. It asks `keep` twice about each.
template <KernelOutput Output, KernelInput Input, class Keep>
void partition_into(const detail::Caller& client, const Output& output,
                    const Array<std::size_t>& count, const Input& input, const Keep& keep) {
  const auto items = detail::items_in(input);
  const std::size_t room = detail::element_count(detail::shape_of(detail::target(output)));
  detail::require_that(room == items.len(), "the output has room for {} items, and there are {}",
                       room, items.len());
  for (const auto what : {detail::Selecting::OnlyCounts, detail::Selecting::Both})
    detail::select_items(client, what, output, count, items, keep);
}

/// Writes the first of each run of equal neighbours.
template <KernelOutput Output, KernelInput Input, class Equal = std::equal_to<>>
void unique_into(const detail::Caller& client, const Output& output,
                 const Array<std::size_t>& count, const Input& input, const Equal& equal = {}) {
  static_assert(detail::is_passable<Equal>());
  const auto items = detail::items_in(input);
  const auto is_new = [items, equal](const detail::ElementOf<Input>& item, std::size_t index) {
    return index == 0 || !equal(items.read(index - 1), item);
  };
  detail::select_items(client, detail::Selecting::Kept, output, count, items, is_new);
}

/// `items` is as long as the input was, and those that were kept are the first `count[0]`.
template <class T>
struct Selection {
  Array<T> items;
  Array<std::size_t> count;
};

namespace detail {

template <class Input>
Selection<ElementOf<Input>> empty_selection(const Client& client, const Input& input) {
  return {empty_like(client, input), client.empty<std::size_t>(1)};
}

}  // namespace detail

// The same into new arrays.

template <KernelInput Input, class Keep>
auto select(const detail::Caller& client, const Input& input, const Keep& keep) {
  auto kept = detail::empty_selection(client, input);
  select_into(client, kept.items, kept.count, input, keep);
  return kept;
}

template <KernelInput Input, class Keep>
auto partition(const detail::Caller& client, const Input& input, const Keep& keep) {
  auto kept = detail::empty_selection(client, input);
  partition_into(client, kept.items, kept.count, input, keep);
  return kept;
}

template <KernelInput Input, class Equal = std::equal_to<>>
auto unique(const detail::Caller& client, const Input& input, const Equal& equal = {}) {
  auto kept = detail::empty_selection(client, input);
  unique_into(client, kept.items, kept.count, input, equal);
  return kept;
}

}  // namespace cube
