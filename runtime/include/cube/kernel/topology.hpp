// Where a unit stands. A launch runs a grid of cubes; a cube is a grid of units, in planes of 32.
//
//   unit_pos        the unit within its cube        cube_dim    units in a cube (comptime)
//   cube_pos        the cube within the launch      cube_count  cubes in the launch
//   absolute_pos    the unit within the launch      plane_dim   units in a plane (comptime)
//   plane_pos       the plane within its cube
//   unit_pos_plane  the unit within its plane
//
// The first five also come as `_x`, `_y` and `_z`. The plain form counts with x fastest.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "cube/twin/expand_element.hpp"

namespace cube {

namespace detail {

/// Takes any numbers, even between braces, which would refuse an `int` for a `std::size_t`.
struct Sides {
  template <std::convertible_to<std::size_t> X = int, std::convertible_to<std::size_t> Y = int,
            std::convertible_to<std::size_t> Z = int>
  constexpr Sides(X along_x = 1, Y along_y = 1, Z along_z = 1)
      : x(static_cast<std::size_t>(along_x)),
        y(static_cast<std::size_t>(along_y)),
        z(static_cast<std::size_t>(along_z)) {}

  std::size_t x, y, z;
};

}  // namespace detail

/// How many cubes a launch runs along `x`, `y` and `z`. Those that are left out are 1.
struct CubeCount : detail::Sides {
  using Sides::Sides;
};

/// How many units a cube has, in the same way.
struct CubeDim : detail::Sides {
  using Sides::Sides;
};

#define CUBE_TOPOLOGY(Result, name) \
  Result name();                    \
  ExpandElementTyped<Result> __expand_##name(Scope& scope);
#include "cube/detail/topology.def"

}  // namespace cube
