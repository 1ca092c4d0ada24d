// Gives each cube the total of all the cubes before it, in the same launch.
#pragma once

#include <bit>
#include <cstdint>

#include "cube/kernel/atomic.hpp"
#include "cube/std/algorithms/collectives.hpp"

namespace cube::detail {

/// This is Merrill and Garland's decoupled look-back, on two levels. A cube scans the totals of the
/// cubes before it in its group of 32. For the groups before that, it finds the latest whose
/// running total is known, and adds the later ones to it one by one. So the operands are bracketed
/// in one way whichever cubes happen to be done, and floats get the same bits every time.
template <class T>
class Chain {
 public:
  /// Only the first `bytes` of a total are passed on, and the rest are zero.
  Chain(const Client& client, std::size_t cubes, std::size_t bytes = sizeof(T))
      : words_(divide_up(bytes, 4)), is_needed_(cubes > 1) {
    if (!is_needed_) return;
    const auto states = client.empty<std::uint64_t>((cubes + cubes / group_cubes) * words_);
    set_to_zero(client, ItemList(states));
    states_ = states.as_slice_mut_unsafe();
  }

  /// The whole cube calls it once, with each plane's total in its last unit. It gives that of all
  /// the planes before this one in the launch. The very first plane gets any total.
  template <class Operator>
  [[nodiscard]] T before_plane(const T& total, const Operator& op) const {
    const auto [in_cube, all] = across_planes(total, op);
    if (!is_needed_) return in_cube;
    SharedMemory<T> found(1);
    if (plane_pos() == 0) {
      const T before = before_cube(all, op);
      if (unit_pos() == 0) found[0] = before;
    }
    sync_cube();
    if (cube_pos_x() == 0) return in_cube;
    return plane_pos() == 0 ? found[0] : op(found[0], in_cube);
  }

 private:
  static constexpr std::uint32_t group_cubes = 32;
  enum class Tag : std::uint8_t { Missing, Own, Running };
  struct State {
    Tag tag;
    T total;
  };

  template <class Operator>
  [[nodiscard]] T before_cube(const T& total, const Operator& op) const {
    const std::uint32_t lane = unit_pos_plane();
    const std::uint32_t group = cube_pos_x() / group_cubes, place = cube_pos_x() % group_cubes;
    const std::size_t own_group = std::size_t{cube_count_x()} + group;
    if (lane == 0) publish(cube_pos_x(), {Tag::Own, total});

    State earlier{Tag::Missing, total}, mate{Tag::Own, total};
    do {
      if (lane < group) earlier = read(own_group - 1 - lane);
      if (lane < place) mate = read(cube_pos_x() - place + lane);
    } while (plane_any(mate.tag == Tag::Missing));
    const T scanned = plane_inclusive_scan(mate.total, op);
    const T in_group = plane_shuffle(scanned, place - 1);
    const bool speaks_for_group = place == group_cubes - 1 && lane == place;
    if (speaks_for_group) publish(own_group, {group == 0 ? Tag::Running : Tag::Own, scanned});
    if (group == 0) return in_group;

    const auto nearest = [&](Tag tag) {
      return std::countr_zero(plane_ballot(earlier.tag == tag));
    };
    while (nearest(Tag::Running) >= nearest(Tag::Missing)) {
      if (lane < group) earlier = read(own_group - 1 - lane);
    }
    int distance = nearest(Tag::Running);
    T running = plane_shuffle(earlier.total, distance);
    while (distance != 0) running = op(running, plane_shuffle(earlier.total, --distance));
    if (speaks_for_group) publish(own_group, {Tag::Running, op(running, scanned)});
    return place == 0 ? running : op(running, in_group);
  }

  // Each word of a total travels with the tag, so no fence is needed.

  void publish(std::size_t index, const State& state) const {
    drop_checks();
    const Words<T> words(state.total);
    for (const std::uint32_t i : unroll(words_))
      atomic_store(states_[index * words_ + i],
                   static_cast<std::uint64_t>(state.tag) << 32 | words.at[i]);
  }

  [[nodiscard]] State read(std::size_t index) const {
    drop_checks();
    Words<T> words;
    State state{};
    for (const std::uint32_t i : unroll(words_)) {
      const std::uint64_t tagged = atomic_load(states_[index * words_ + i]);
      const auto tag = static_cast<Tag>(tagged >> 32);
      state.tag = i == 0 || tag == state.tag ? tag : Tag::Missing;
      words.at[i] = static_cast<std::uint32_t>(tagged);
    }
    words.copy_to(state.total);
    return state;
  }

  /// Those of the cubes, and then those of the whole groups.
  SliceMut<std::uint64_t> states_;
  [[cube::comptime]] std::uint32_t words_;
  [[cube::comptime]] bool is_needed_;
};

}  // namespace cube::detail
