// Keeps every cube busy in the last turn, by sharing the steps of its blocks.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/client/client.hpp"
#include "cube/kernel/atomic.hpp"
#include "cube/std/tiles/crew.hpp"

namespace cube::tiles {

/// Some or all of the steps of one block.
struct Leg {
  std::uint32_t block, first_step, steps;
  /// The parcel that a helper leaves, or the first that an owner collects.
  std::uint32_t parcel = 0;
  bool is_helping = false, is_helped = false;
};

/// How `takers` cubes, or clusters, share blocks of equal steps. They take whole ones in turns.
/// Those that the last turn would leave idle are helpers, and take the last steps of its blocks.
///
/// The owners stay at one step, and so do the helpers. Equal runs of all the blocks' steps, as in
/// plain stream-K, would not, and each cube would miss the cache.
struct Shares {
  Shares() = default;
  /// Leaving a parcel takes as long as `parcel_steps` steps.
  Shares(std::uint32_t blocks, std::uint32_t steps, std::uint32_t takers, double parcel_steps);

  [[nodiscard]] std::uint32_t owner_steps() const { return steps - helps * helper_steps; }
  [[nodiscard]] std::uint32_t parcels() const { return shared * helps; }

  std::uint32_t takers = 0, steps = 0;
  /// The blocks before the last turn, and those in it.
  std::uint32_t whole = 0, shared = 0;
  /// Each of the latter gets `helps` legs of `helper_steps`. With 0 it is not shared after all.
  std::uint32_t helpers = 0, helps = 0, helper_steps = 0;
};

/// Carries sums from helpers to owners, in parcels. An owner adds them in order, so the bits are
/// the same every time. It waits only for cubes before it. A relay serves one launch.
class Relay {
 public:
  /// Shares nothing.
  Relay() = default;
  /// A parcel has `floats` from each of `units` units, which are the first of each cube.
  Relay(const Client& client, const Shares& shares, std::uint32_t units, std::uint32_t floats,
        std::uint32_t cluster_cubes = 1);

  /// This is comptime.
  [[nodiscard]] bool exists() const { return units_ != 0; }
  [[nodiscard]] const Shares& shares() const { return shares_; }

  // A cube's legs are `at(i)`, for `i = taker(); has(i, blocks); i = after(i)`. With no relay, the
  // same loop counts its blocks.

  [[nodiscard]] static std::uint32_t taker() { return cube_pos_x() / cluster_dim(); }

  [[nodiscard]] bool has(std::uint32_t index, std::uint32_t blocks) const {
    if (!exists()) return index < blocks;
    return index < (is_helper() ? shares_.whole + shares_.parcels() : blocks + shares_.helpers);
  }

  [[nodiscard]] std::uint32_t after(std::uint32_t index) const {
    const bool helps = exists() && index >= shares_.whole && is_helper();
    return index + (helps ? shares_.helpers : cube_count_x() / cluster_dim());
  }

  [[nodiscard]] Leg at(std::uint32_t index) const {
    const Shares& all = shares_;
    if (index < all.whole) return {index, 0, all.steps};
    const std::uint32_t own = index - all.whole;
    if (!is_helper()) {
      return {index - all.helpers, 0, all.owner_steps(), own - all.helpers, false, true};
    }
    return {all.whole + own % all.shared, all.owner_steps() + own / all.shared * all.helper_steps,
            all.helper_steps, own, true};
  }

  /// Whole planes call it after a leg. `sum(i)` refers to a unit's float `i`, which is comptime.
  /// Gives whether the sums are now those of the whole block, and so are to be stored.
  template <class Sum>
  [[nodiscard]] bool pass(const Leg& leg, const Sum& sum) const {
    if (!exists()) return true;
    if (leg.is_helping) leave(leg.parcel, sum);
#pragma nounroll
    for (std::uint32_t help = 0; help < (leg.is_helped ? shares_.helps : 0); ++help)
      collect(leg.parcel + help * shares_.shared, sum);
    return !leg.is_helping;
  }

 private:
  static constexpr std::uint32_t width = 4;

  [[nodiscard]] bool is_helper() const { return taker() < shares_.helpers; }

  template <class Sum>
  void leave(std::uint32_t parcel, const Sum& sum) const {
    library::drop_checks();
    for (const std::uint32_t i : unroll(lines_)) {
      auto line = Line<float>::filled(width, 0);
      for (const std::uint32_t lane : unroll(width)) line[lane] = sum(i * width + lane);
      parcels_[first_line(parcel) + i * units_] = line;
    }
    sync_plane();
    fence_device();
    if (unit_pos_plane() == 0) atomic_store(flag(parcel), token_);
  }

  template <class Sum>
  void collect(std::uint32_t parcel, const Sum& sum) const {
    library::drop_checks();
    while (atomic_load(flag(parcel)) != token_) continue;
    fence_device();
    for (const std::uint32_t i : unroll(lines_)) {
      const Line<float> line = parcels_[first_line(parcel) + i * units_];
      for (const std::uint32_t lane : unroll(width)) sum(i * width + lane) += line[lane];
    }
    sync_plane();
    if (unit_pos_plane() == 0) atomic_store(flag(parcel), 0);
  }

  [[nodiscard]] static std::uint32_t place(std::uint32_t parcel) {
    return cluster_dim() == 1 ? parcel : parcel * cluster_dim() + cube_pos_cluster();
  }
  [[nodiscard]] std::size_t first_line(std::uint32_t parcel) const {
    return place(parcel) * lines_ * units_ + unit_pos();
  }
  [[nodiscard]] std::uint64_t& flag(std::uint32_t parcel) const {
    return flags_[(place(parcel) * units_ + unit_pos()) / plane_units];
  }

  Shares shares_;
  SliceMut<Line<float>> parcels_;
  /// A plane's is the token while its part of a parcel waits. The token is 64 random bits that no
  /// other memory holds, so the flags need no clearing, which would be a launch of its own.
  SliceMut<std::uint64_t> flags_;
  std::uint64_t token_ = 0;
  [[cube::comptime]] std::uint32_t units_ = 0, lines_ = 0;
};

}  // namespace cube::tiles
