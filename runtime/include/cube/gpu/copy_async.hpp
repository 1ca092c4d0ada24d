// Copies from global to shared memory that run while the unit carries on: PTX's `cp.async`.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cube/data/line.hpp"

namespace cube {
namespace detail {

inline constexpr std::uint32_t every_lane = ~0U;

void copy_lanes_async(void* target, const void* source, std::size_t lane_size, std::uint32_t lanes);
void __expand_copy_lanes_async(Scope& scope, Value target, Value source, Value lane_size,
                               Value lanes);

}  // namespace detail

/// Starts to copy the first `lanes` lanes of a line, and to zero the rest. With no lanes, `source`
/// is not read, and may be out of range.
template <class T>
void copy_async_partial(T& target, const T& source, std::uint32_t lanes) {
  detail::copy_lanes_async(&target, &source, sizeof(T), lanes);
}

/// Starts to copy one item of 4, 8 or 16 bytes, as in `copy_async(shared[i], global[j])`.
template <class T>
void copy_async(T& target, const T& source) {
  copy_async_partial(target, source, detail::every_lane);
}

/// The same if `present`. Otherwise it zeroes `target`, and `source` may be out of range.
template <class T>
void copy_async_or_zero(T& target, const T& source, bool present) {
  copy_async_partial(target, source, present ? detail::every_lane : 0);
}

/// Makes one group of this unit's copies since the last commit.
void commit_copies();
void __expand_commit_copies(Scope& scope);

/// Waits for all but the latest `pending` groups of this unit. Other units see the data only after
/// a barrier. `pending` is comptime.
void wait_copies(std::uint32_t pending = 0);
void __expand_wait_copies(Scope& scope, ExpandElement pending);

}  // namespace cube
