// A stable sort by digits, from the last. After Adinets and Merrill's Onesweep, one launch counts
// all the digits, and then each pass reads and writes the items once.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "cube/gpu/registers.hpp"
#include "cube/kernel/plane_part.hpp"
#include "cube/std/algorithms/collectives.hpp"
#include "cube/std/algorithms/histogram.hpp"
#include "cube/std/algorithms/order.hpp"

namespace cube::detail {

/// One launch, which takes one portion of a pass.
struct RadixPass {
  static constexpr std::uint32_t digits = RadixPlan::digits, count_bits = 30;

  /// Tells later cubes how many of this cube's keys have the digit, or `is_running`, of all so far.
  void publish(std::uint32_t digit, std::uint32_t count, bool is_running) const {
    drop_checks();
    const std::uint32_t tag = stale_tag + (is_running ? 2 : 1);
    atomic_store(states[cube_pos_x() * digits + digit], (tag << count_bits) + count);
  }

  /// How many keys of earlier cubes have the digit. It reads several states at once, since the
  /// nearest running count is many cubes back.
  [[nodiscard]] std::uint32_t look_back(std::uint32_t digit) const {
    constexpr std::uint32_t batch = 4;
    drop_checks();
    std::uint32_t total = 0;
    for (std::uint32_t unseen = cube_pos_x(); unseen != 0;) {
      LocalArray<std::uint32_t> seen(batch);
      for (const std::uint32_t i : unroll(batch))
        seen[i] = atomic_load(states[(std::max(unseen, i + 1) - 1 - i) * digits + digit]) -
                  (stale_tag << count_bits);
      bool goes_on = true;
      for (const std::uint32_t i : unroll(batch)) {
        const std::uint32_t tag = seen[i] >> count_bits;
        goes_on = goes_on && tag != 0;
        total += goes_on ? seen[i] : 0;
        unseen = goes_on ? (tag == 2 ? 0 : unseen - 1) : unseen;
        goes_on = goes_on && tag == 1;
      }
    }
    return total % (1U << count_bits);
  }

  std::size_t first;
  /// These are equal. A compiler that knew would keep the digits in registers, and spill the keys.
  std::uint32_t shift, counting_shift;
  /// For each cube and digit, a tag and a count. Each launch moves the tags on by two, so the
  /// states are cleared only once.
  SliceMut<std::uint32_t> states;
  std::uint32_t stale_tag;
  /// Where each digit's items of this portion go, and those of the next if there is one.
  Counts starts, next_starts;
};

/// For each plane and digit: first how many keys have it, and then where in the tile the next goes.
class DigitPlaces {
 public:
  DigitPlaces() : places_(planes() * digits) {
    for (const std::uint32_t i : unroll(digits / plane_dim()))
      poke(places_, own(i * plane_dim() + unit_pos_plane()), 0);
    sync_plane();
  }

  void count(std::uint32_t digit) {
    drop_checks();
    atomic_add(places_[own(digit)], 1);
  }

  /// Of the whole cube.
  [[nodiscard]] std::uint32_t total(std::uint32_t digit) const {
    std::uint32_t all = 0;
    for (const std::uint32_t plane : unroll(planes())) all += peek(places_, plane * digits + digit);
    return all;
  }

  void start_at(std::uint32_t digit, std::uint32_t place) {
    drop_checks();
    for (const std::uint32_t plane : unroll(planes()))
      place += std::exchange(places_[plane * digits + digit], place);
  }

  /// The whole plane calls it.
  std::uint32_t take(std::uint32_t digit) {
    drop_checks();
    // There, the units of a plane do their atomics in order.
    if (device_properties().is_host()) return atomic_add(places_[own(digit)], 1);
    const std::uint32_t same = plane_match_any(digit), last = std::bit_width(same) - 1;
    const std::uint32_t upto = std::popcount(same << (plane_dim() - 1 - unit_pos_plane()));
    const std::uint32_t first =
        last == unit_pos_plane() ? atomic_add(places_[own(digit)], upto) : 0;
    return plane_shuffle(first, last) + upto - 1;
  }

 private:
  static constexpr std::uint32_t digits = RadixPlan::digits;
  static std::uint32_t planes() { return cube_dim() / plane_dim(); }
  static std::uint32_t own(std::uint32_t digit) { return plane_pos() * digits + digit; }

  SharedMemory<std::uint32_t> places_;
};

template <class Key, class Payload>
[[cube::kernel]] void sort_by_digit(const RadixPlan& plan, const RadixPass& pass,
                                    const Ranking<Key>& order, const Entries<Key, Payload>& to,
                                    const Entries<Key, Payload>& from) {
  constexpr bool has_values = Entries<Key, Payload>::has_values;
  const Tiling& tiling = plan.tiling;
  overlap_launches();
  if (tiling.resident != 0) launch_bounds(tiling.resident);
  const std::size_t first = pass.first + cube_pos() * tiling.size();
  if (first >= plan.len) return pass.publish(unit_pos() % RadixPlan::digits, 0, true);
  const Tile tile(tiling, first, plan.len);
  const auto digit_at = [&](Key key, std::uint32_t shift) {
    return static_cast<std::uint32_t>(order.rank(key) >> shift) % RadixPlan::digits;
  };
  const auto digit_of = [&](Key key) { return digit_at(key, pass.shift); };
  DigitPlaces places;
  const LocalArray<Key> keys =
      tile.load(from.keys, [&](std::uint32_t, Key) { return order.last(); });
  for (const std::uint32_t k : tile.own()) places.count(digit_at(keys[k], pass.counting_shift));
  sync_cube();

  // The first units each see to one digit. Later cubes need its count soon, and its place late.
  const bool has_digit = unit_pos() < RadixPlan::digits;
  const std::uint32_t digit = unit_pos(), count = has_digit ? places.total(digit) : 0;
  if (has_digit) pass.publish(digit, count, cube_pos() == 0);
  const std::uint32_t upto = plane_inclusive_sum(count);
  const std::uint32_t in_planes = across_planes(upto, std::plus()).before;
  const std::uint32_t place = (plane_pos() == 0 ? 0 : in_planes) + upto - count;
  if (has_digit) places.start_at(digit, place);
  sync_cube();

  const SharedMemory<Key> sorted_keys(tiling.size());
  const SharedMemory<Payload> sorted_values(has_values ? tiling.size() : 1);
  LocalArray<std::uint32_t> own_places(tiling.each);
  const auto fetch_value = [&]([[maybe_unused]] std::uint32_t k) {
    if constexpr (has_values)
      from.values.fetch(first + std::min(tile.offset(k), tile.count() - 1), sorted_values,
                        own_places[k]);
  };
  // Values that go by themselves start at once. Others would hold up each turn.
  const bool values_go_alone = from.values.can_fetch();
  for (const std::uint32_t k : tile.own()) {
    own_places[k] = places.take(digit_of(keys[k]));
    poke(sorted_keys, own_places[k], keys[k]);
    if (values_go_alone) fetch_value(k);
  }
  if (values_go_alone) {
    commit_copies();
  } else {
    for (const std::uint32_t k : tile.own()) fetch_value(k);
  }

  // For each digit, what takes an item from its place in the sorted tile to that in the output.
  const Counts shifts(SharedMemory<std::uint32_t>(RadixPlan::digits * pass.starts.words()),
                      pass.starts.words());
  if (has_digit) {
    const std::size_t start = pass.starts[digit];
    const std::uint32_t before = pass.look_back(digit);
    pass.publish(digit, before + count, true);
    shifts.set(digit, start + before - place);
    if (cube_pos() + 1 == cube_count() && pass.next_starts.len() != 0)
      pass.next_starts.set(digit, start + before + count);
  }
  if (values_go_alone) wait_copies();
  sync_cube();

  const auto deliver = [&](std::uint32_t own) {
    const Key key = peek(sorted_keys, own);
    const std::size_t index = shifts.plus(digit_of(key), own);
    to.keys.write(index, key);
    if constexpr (has_values) to.values.write(index, peek(sorted_values, own));
  };
  if (tile.is_whole()) {
    for (const std::uint32_t k : tile.own()) deliver(k * cube_dim() + unit_pos());
  } else {
#pragma nounroll
    for (std::uint32_t own = unit_pos(); own < tile.count(); own += cube_dim()) deliver(own);
  }
}

/// A cube takes the counts of one pass.
[[cube::kernel]] inline void start_digits(const Counts& counts) {
  overlap_launches();
  counts.set(absolute_pos(), cube_exclusive_scan(counts[absolute_pos()]));
}

[[cube::kernel]] inline void clear_counts(const Counts& starts,
                                          const SliceMut<std::uint32_t>& states) {
  overlap_launches();
  if (absolute_pos() < starts.len()) starts.set(absolute_pos(), 0);
  if (absolute_pos() < states.len()) poke(states, absolute_pos(), 0);
}

template <class Key, class Payload>
void radix_sort(const Client& client, const RadixPlan& plan, const Entries<Key, Payload>& output,
                const Entries<Key, Payload>& input, const Ranking<Key>& order) {
  constexpr std::uint32_t passes = sizeof(Key), digits = RadixPlan::digits;
  const Temporaries temporaries(client);
  const auto route = stations(client, output, input, passes);
  const auto states =
      client.empty<std::uint32_t>(std::size_t{plan.tiles} * digits).as_slice_mut_unsafe();
  const Counts starts(client, plan.portions * passes * digits, plan.count_words);
  const auto starts_of = [&](std::size_t portion, std::size_t pass, std::size_t count) {
    const std::size_t first = (portion * passes + pass) * digits;
    return portion == plan.portions ? starts.slice(0, 0)
                                    : starts.slice(first, first + count * digits);
  };
  const auto counts = starts_of(0, 0, passes);
  cube::launch<clear_counts>(client, std::max(plan.tiles, passes), digits, counts, states);
  add_counts(client, counts, route[0].keys, [order](Key key, const auto& add) {
    for (const std::uint32_t pass : unroll(passes))
      add(pass * digits +
          static_cast<std::uint32_t>(order.rank(key) >> pass * RadixPlan::digit_bits) % digits);
  });
  cube::launch<start_digits>(client, passes, digits, counts);
  std::uint32_t stale_tag = 0;
  for (std::uint32_t pass = 0; pass < passes; ++pass) {
    const std::uint32_t shift = pass * RadixPlan::digit_bits;
    for (std::size_t portion = 0; portion < plan.portions; ++portion, stale_tag ^= 2) {
      const RadixPass launched{portion * plan.tiles * plan.tiling.size(),
                               shift,
                               shift,
                               states,
                               stale_tag,
                               starts_of(portion, pass, 1),
                               starts_of(portion + 1, pass, 1)};
      cube::launch<sort_by_digit<Key, Payload>>(client, plan.tiles, plan.tiling.units, plan,
                                                launched, order, route[pass + 1], route[pass]);
    }
  }
}

}  // namespace cube::detail
