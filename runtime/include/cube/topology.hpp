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

#include <cstddef>
#include <cstdint>

#include "cube/expand_element.hpp"

namespace cube {

/// How many cubes a launch runs.
struct CubeCount {
  constexpr CubeCount(std::size_t along_x = 1, std::size_t along_y = 1, std::size_t along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}

  std::size_t x, y, z;
};

/// How many units a cube has.
struct CubeDim {
  constexpr CubeDim(std::size_t along_x = 1, std::size_t along_y = 1, std::size_t along_z = 1)
      : x(along_x), y(along_y), z(along_z) {}

  std::size_t x, y, z;
};

#define CUBE_TOPOLOGY(Result, name) \
  Result name();                    \
  ExpandElementTyped<Result> __expand_##name(Scope& scope);
#include "cube/detail/topology.def"

}  // namespace cube
