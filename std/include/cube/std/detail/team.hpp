#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "cube/data/array.hpp"
#include "cube/kernel/collective.hpp"
#include "cube/kernel/comptime.hpp"
#include "cube/kernel/topology.hpp"
#include "cube/std/detail/index_math.hpp"

namespace cube::detail {

/// Divides a cube into teams, whose members combine their values of `T`.
template <class T>
class Team {
 public:
  /// Members stand `distance` units apart. Both numbers are powers of two.
  Team([[cube::comptime]] std::uint32_t size, [[cube::comptime]] std::uint32_t distance)
      : size_(size),
        distance_(distance),
        slots_(distance == 1 ? divide_up(cube_dim(), plane_dim()) : cube_dim()) {}

  [[nodiscard]] std::uint32_t member() const { return unit_pos() / distance_ % size_; }

  /// Among the teams of the cube.
  [[nodiscard]] std::uint32_t index() const {
    return unit_pos() / (distance_ * size_) * distance_ + unit_pos() % distance_;
  }

  /// Every unit of the cube must call it, and each gets its team's result. The order is fixed.
  template <class Operator>
  T all_reduce(T value, const Operator& op) {
    const std::uint32_t reach = distance_ * size_;
    const std::uint32_t apart = std::max(distance_, plane_dim());
    value = within_plane(value, distance_, std::min(reach, plane_dim()), op);
    if (reach <= apart) return value;

    const std::uint32_t first = unit_pos() / reach * reach;
    if (distance_ == 1) {
      if (unit_pos_plane() == 0) slots_[plane_pos()] = value;
      sync_cube();
      const std::uint32_t planes = reach / plane_dim();
      value = within_plane(slots_[first / plane_dim() + unit_pos() % planes], 1, planes, op);
    } else {
      slots_[unit_pos()] = value;
      sync_cube();
      value = slots_[first + unit_pos() % apart];
      for (const std::uint32_t i : unroll(1U, reach / apart))
        value = op.combine(value, slots_[first + unit_pos() % apart + i * apart]);
    }
    sync_cube();
    return value;
  }

 private:
  template <class Operator>
  static T within_plane(T value, std::uint32_t distance, std::uint32_t reach, const Operator& op) {
    for (const int level : unroll(std::countr_zero(distance), std::countr_zero(reach)))
      value = op.combine(value, plane_shuffle_xor(value, 1U << level));
    return value;
  }

  [[cube::comptime]] std::uint32_t size_, distance_;
  SharedMemory<T> slots_;
};

}  // namespace cube::detail
