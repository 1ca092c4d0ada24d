// Counts items by bins.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <type_traits>
#include <utility>

#include "cube/detail/caller.hpp"
#include "cube/kernel/atomic.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/std/algorithms/counts.hpp"
#include "cube/std/algorithms/items.hpp"
#include "cube/std/copy.hpp"
#include "cube/std/reducers.hpp"

namespace cube {
namespace detail {

template <class T, class Binning>
[[cube::kernel]] void count_tiles(const HistogramPlan& plan, const Binning& binning,
                                  const Counts& counts, const ItemList<T>& input) {
  overlap_launches();
  const Tiling& tiling = plan.tiling;
  // One more bin takes what is out of range, which costs less than a branch.
  const std::uint32_t all = (plan.room + 1) * plan.copies;
  SharedMemory<std::uint32_t> own(std::max(all, 1U));
  for (std::uint32_t i = unit_pos(); i < all; i += cube_dim()) poke(own, i, 0);
  sync_cube();
  const auto add = [&](auto bin) {
    drop_checks();
    if (plan.copies != 0) {
      const auto place = static_cast<std::uint32_t>(std::min<decltype(bin)>(bin, plan.room));
      atomic_add(own[place * plan.copies + unit_pos() % plan.copies], 1);
    } else if (bin < plan.bins) {
      counts.add(bin, 1);
    }
  };
  // Each cube keeps to one stretch on the host, where that is one stream of memory.
  const std::size_t tiles = tiling.tiles(input.len()), turns = divide_up(tiles, cube_count());
  for (std::size_t turn = 0; turn < turns; ++turn) {
    const std::size_t index = device_properties().is_host() ? cube_pos() * turns + turn
                                                            : turn * cube_count() + cube_pos();
    if (index >= tiles) break;
    const Tile tile(tiling, index * tiling.size(), input.len());
    const LocalArray<T> held = tile.load(input);
    if (tile.is_whole()) {
      for (const std::uint32_t k : tile.own()) binning(held[k], add);
    } else {
      for (const std::uint32_t k : tile.own()) {
        if (tile.has(k)) binning(held[k], add);
      }
    }
  }
  if (plan.copies == 0) return;
  sync_cube();
  drop_checks();
  for (std::uint32_t bin = unit_pos(); bin < plan.bins; bin += cube_dim()) {
    std::uint32_t total = 0;
    for (const std::uint32_t copy : unroll(plan.copies))
      total += own[bin * plan.copies + (bin + copy) % plan.copies];
    if (total != 0) counts.add(bin, total);
  }
}

/// `binning(item, add)` calls `add(bin)` for each count that the item raises. A bin is unsigned.
template <class T, class Binning>
void add_counts(const Client& client, const Counts& counts, const ItemList<T>& input,
                const Binning& binning) {
  const HistogramPlan plan(input.len(), sizeof(T), counts.len(), client.properties());
  cube::launch<count_tiles<T, Binning>>(client, plan.cubes, plan.tiling.units, plan, binning,
                                        counts, input);
}

template <class T, class BinOf>
void count_by_bins(const Client& client, const Counts& counts, const ItemList<T>& input,
                   const BinOf& bin_of) {
  using Bin = std::remove_cvref_t<std::invoke_result_t<const BinOf&, const T&>>;
  static_assert(std::is_integral_v<Bin> || std::is_enum_v<Bin>,
                "a bin is an integer; for floats, pass EvenBins or a function");
  static_assert(is_passable<BinOf>());
  set_to_zero(client, ItemList(Array(counts.memory())));
  const auto binning = [bin_of](const T& item, const auto& add) {
    const Bin bin = bin_of(item);
    add(static_cast<std::conditional_t<sizeof(Bin) == 8, std::uint64_t, std::uint32_t>>(bin));
  };
  if (counts.len() != 0) add_counts(client, counts, input, binning);
}

}  // namespace detail

/// `bins` bins of one width, from `low` up to but not including `high`.
template <Number T>
class EvenBins {
  using Real = std::conditional_t<std::is_integral_v<T>, double, detail::Working<T>>;

 public:
  EvenBins(T low, T high, int bins) : low_(low), high_(high), bins_(bins) {
    detail::require_that(low < high && bins > 0,
                         "even bins need a count above 0, and a low end below the high one");
    if constexpr (std::is_integral_v<T>) {
      detail::require_that(from_low(high) <= ~std::uint64_t{0} / bins,
                           "a range of {} is too wide to cut into {} bins exactly", from_low(high),
                           bins);
    }
    scale_ = static_cast<Real>(bins) / (static_cast<Real>(high) - static_cast<Real>(low));
  }

  /// It is -1 for a number in none, such as NaN. Among integers it is exact.
  template <Number X>
  int operator()(X number) const {
    if constexpr (std::is_integral_v<T> && std::is_integral_v<X>) {
      const bool is_within = std::cmp_less_equal(+low_, +number) && std::cmp_less(+number, +high_);
      return is_within ? static_cast<int>(from_low(number) * bins_ / from_low(high_)) : -1;
    } else {
      using Common = std::common_type_t<Real, detail::Working<X>>;
      const auto x = static_cast<Common>(number), low = static_cast<Common>(low_);
      const bool is_within = x >= low && x < static_cast<Common>(high_);
      return std::min(static_cast<int>(is_within ? (x - low) * scale_ : -1), bins_ - 1);
    }
  }

 private:
  [[nodiscard]] std::uint64_t from_low(auto number) const {
    return static_cast<std::uint64_t>(number) - static_cast<std::uint64_t>(low_);
  }

  T low_, high_;
  Real scale_{};
  int bins_;
};

/// Sets `counts[b]` to the number of items for which `bin_of(item)` is `b`. Other bins are ignored.
template <KernelOutput Output, KernelInput Input, class BinOf = std::identity>
void histogram_into(const detail::Caller& client, const Output& counts, const Input& input,
                    const BinOf& bin_of = {}) {
  using Count = detail::ElementOf<Output>;
  const auto items = detail::items_in(input);
  const auto output = detail::target(counts);
  const Dims shape = detail::shape_of(output);
  if constexpr (std::is_integral_v<Count>)
    detail::require_indexable(items.len() + 1, std::numeric_limits<Count>::max());
  if constexpr (detail::InMemory<std::remove_const_t<decltype(output)>> &&
                detail::AtomicInteger<Count>) {
    if (is_contiguous(output))
      return detail::count_by_bins(client, detail::Counts(output.reshape({output.element_count()})),
                                   items, bin_of);
  }
  const Temporaries temporaries(client);
  using Own = std::conditional_t<detail::AtomicInteger<Count>, Count, std::size_t>;
  const auto own = client.empty_tensor<Own>(shape);
  detail::count_by_bins(client, detail::Counts(own), items, bin_of);
  copy_into(client, counts, own);
}

/// The same into a new array of `bins` counts.
template <KernelInput Input, class BinOf = std::identity>
Array<std::size_t> histogram(const detail::Caller& client, const Input& input, std::size_t bins,
                             const BinOf& bin_of = {}) {
  auto counts = client.empty<std::size_t>(bins);
  detail::count_by_bins(client, detail::Counts(counts), detail::items_in(input), bin_of);
  return counts;
}

}  // namespace cube
