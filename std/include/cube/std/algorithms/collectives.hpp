// Reductions, scans and sorts within a plane or a cube, of any type that an `Array` takes.
//
// Every unit must make each call. An operator is associative, and gets its operands in the order of
// the units.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>

#include "cube/kernel/collective.hpp"
#include "cube/kernel/topology.hpp"
#include "cube/std/algorithms/merge.hpp"

namespace cube {

/// Over the plane's units up to this one.
template <detail::Item T, class Operator = std::plus<>>
T plane_inclusive_scan(T value, const Operator& op = {}) {
  for (const int round : unroll(std::countr_zero(plane_dim()))) {
    const T before = plane_shuffle_up(value, 1U << round);
    if (unit_pos_plane() >= 1U << round) value = static_cast<T>(op(before, value));
  }
  return value;
}

namespace detail {

inline std::uint32_t last_in_plane() {
  if (cube_dim() % plane_dim() == 0) return plane_dim() - 1;
  return std::min(plane_dim(), cube_dim() - plane_pos() * plane_dim()) - 1;
}

template <class T>
struct PlaneTotals {
  /// Of the planes before this one. The first plane gets its own.
  T before;
  T all;
};

/// `total` counts in each plane's last unit. A barrier must come before the same call runs again.
template <class T, class Operator>
PlaneTotals<T> across_planes(const T& total, const Operator& op) {
  const std::uint32_t planes = divide_up(cube_dim(), plane_dim());
  SharedMemory<T> totals(planes);
  if (unit_pos_plane() == last_in_plane()) poke(totals, plane_pos(), total);
  sync_cube();
  PlaneTotals<T> seen{totals[0], totals[0]};
  for (const std::uint32_t plane : unroll(1U, planes)) {
    if (plane == plane_pos()) seen.before = seen.all;
    seen.all = static_cast<T>(op(seen.all, totals[plane]));
  }
  return seen;
}

}  // namespace detail

/// Each unit gets the same bits.
template <detail::Item T, class Operator = std::plus<>>
T plane_reduce(const T& value, const Operator& op = {}) {
  return plane_broadcast(plane_inclusive_scan(value, op), detail::last_in_plane());
}

/// Each unit gets the same bits.
template <detail::Item T, class Operator = std::plus<>>
T cube_reduce(const T& value, const Operator& op = {}) {
  const T all = detail::across_planes(plane_inclusive_scan(value, op), op).all;
  sync_cube();
  return all;
}

/// Over the cube's units up to this one.
template <detail::Item T, class Operator = std::plus<>>
T cube_inclusive_scan(const T& value, const Operator& op = {}) {
  const T in_plane = plane_inclusive_scan(value, op);
  const T before = detail::across_planes(in_plane, op).before;
  sync_cube();
  return plane_pos() == 0 ? in_plane : static_cast<T>(op(before, in_plane));
}

/// Over `start` and the cube's units before this one.
template <detail::Item T, class Operator = std::plus<>>
T cube_exclusive_scan(const T& value, std::type_identity_t<T> start = {}, const Operator& op = {}) {
  const T in_plane = plane_inclusive_scan(value, op);
  const T neighbour = plane_shuffle_up(in_plane, 1);
  const T before = detail::across_planes(in_plane, op).before;
  sync_cube();
  if (plane_pos() != 0) start = static_cast<T>(op(start, before));
  return unit_pos_plane() == 0 ? start : static_cast<T>(op(start, neighbour));
}

/// Sorts the first `count` of the cube's items, and keeps equal ones in order. Unit 0 has the first
/// `items.len()`, unit 1 the next, and so on. The rest are left with any value.
template <detail::Item T, class Less = std::less<>>
void cube_sort(LocalArray<T>& items, const Less& less = {}, std::uint32_t count = ~0U) {
  const auto each = static_cast<std::uint32_t>(items.len());
  const detail::Shelf<T> shelf(each);
  shelf.sort(items, std::min(count, each * cube_dim()), less, detail::Uncut{});
  shelf.free();
}

}  // namespace cube
