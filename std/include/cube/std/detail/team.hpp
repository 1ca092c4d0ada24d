#pragma once

#include <cstdint>

#include "cube/array.hpp"
#include "cube/collective.hpp"
#include "cube/comptime.hpp"
#include "cube/topology.hpp"

namespace cube::detail {

/// Divides a cube into teams, whose members combine their values of `T`.
template <class T>
class Team {
 public:
  /// Members stand `distance` units apart. Both numbers are powers of two.
  Team([[cube::comptime]] std::uint32_t size, [[cube::comptime]] std::uint32_t distance)
      : size_(size), distance_(distance), slots_(cube_dim()) {}

  [[nodiscard]] std::uint32_t member() const { return unit_pos() / distance_ % size_; }

  /// Among the teams of the cube.
  [[nodiscard]] std::uint32_t index() const {
    return unit_pos() / (distance_ * size_) * distance_ + unit_pos() % distance_;
  }

  /// Every unit of the cube must call it, and each gets its team's result. The order is fixed.
  template <class Operator>
  T all_reduce(T value, const Operator& op) {
    const std::uint32_t reach = distance_ * size_;
    std::uint32_t apart = distance_;
    for (const std::uint32_t level : unroll(plane_levels)) {
      if (apart != 1U << level || apart == reach) continue;
      value = op.combine(value, from_plane(value, apart));
      apart *= 2;
    }
    if (apart == reach) return value;

    slots_[unit_pos()] = value;
    sync_cube();
    const std::uint32_t first = unit_pos() / reach * reach + unit_pos() % apart;
    value = slots_[first];
    for (const std::uint32_t i : unroll(1U, reach / apart)) {
      value = op.combine(value, slots_[first + i * apart]);
    }
    sync_cube();
    return value;
  }

 private:
  static constexpr std::uint32_t plane_levels = 5;

  T from_plane(const T& value, std::uint32_t mask) {
    if constexpr (Number<T>) {
      return plane_shuffle_xor(value, mask);
    } else {
      slots_[unit_pos()] = value;
      sync_plane();
      const T other = slots_[unit_pos() ^ mask];
      sync_plane();
      return other;
    }
  }

  [[cube::comptime]] std::uint32_t size_, distance_;
  SharedMemory<T> slots_;
};

}  // namespace cube::detail
