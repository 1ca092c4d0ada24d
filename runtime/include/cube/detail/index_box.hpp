// How `for_each` lays its indices on launches, and those on units.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include "cube/client/device_properties.hpp"
#include "cube/detail/plugin.hpp"
#include "cube/kernel/topology.hpp"
#include "cube/twin/twin.hpp"

namespace cube::detail {

/// Takes any integer, even between braces, and remembers its sign.
struct IndexCount {
  template <std::convertible_to<std::size_t> Count>
    requires(!std::floating_point<Count>)
  constexpr IndexCount(const Count& given) : count(static_cast<std::size_t>(given)) {
    if constexpr (std::signed_integral<Count>) is_negative = given < 0;
  }

  std::size_t count;
  bool is_negative = false;
};

/// A launch has no more indices, so that with its spare units it still counts in 31 bits.
inline constexpr unsigned box_bits = 30;

struct BoxAxis {
  std::size_t first = 0;
  std::uint32_t extent = 1;
  /// `n * multiplier >> shift` is `n / extent`, for any `n` of `box_bits`.
  std::uint32_t multiplier = 0, shift = 0;
};

/// One launch, over a box of indices.
struct BoxLaunch {
  /// Those past the rank are not used.
  std::array<BoxAxis, 3> axes;
  std::uint32_t items = 1;
  /// Whether each axis of the box is one of the grid's. If not, the units count along the rows.
  bool is_tiled = false;
  /// Whether it is one of several.
  bool is_part = false;
  CubeCount count;
  CubeDim dim;
};

/// Covers the extents with launches. Throws `Error` for one that is negative, or above its `most`.
void split_into_boxes(std::span<const IndexCount> extents, std::span<const std::size_t> most,
                      const DeviceProperties& device, FunctionRef<void(const BoxLaunch&)> launch);

/// What a kernel needs of a `BoxLaunch`.
template <std::size_t Rank>
class IndexBox {
 public:
  explicit IndexBox(const BoxLaunch& launch)
      : items_(launch.items), is_tiled_(launch.is_tiled), is_part_(launch.is_part) {
    for (std::size_t axis = 0; axis < Rank; ++axis) axes_[axis] = launch.axes[axis];
  }

  /// Calls `visit` with this unit's indices, if it has any.
  template <class Visit>
  void visit_own(const Visit& visit) const {
    const std::uint32_t x = cube_pos_x() * cube_dim_x() + unit_pos_x();
    if constexpr (Rank == 1) {
      if (x < items_) visit(index(0, x));
    } else if (is_tiled_) {
      const std::uint32_t y = cube_pos_y() * cube_dim_y() + unit_pos_y();
      if (x < axes_[Rank - 1].extent && y < axes_[Rank - 2].extent)
        visit_at(visit, cube_pos_z(), y, x);
    } else if (x < items_) {
      const std::uint32_t row = quotient(Rank - 1, x);
      const std::uint32_t layer = Rank == 3 ? quotient(1, row) : 0;
      visit_at(visit, layer, row - layer * axes_[1].extent, x - row * axes_[Rank - 1].extent);
    }
  }

 private:
  template <class Visit>
  void visit_at(const Visit& visit, std::uint32_t z, std::uint32_t y, std::uint32_t x) const {
    if constexpr (Rank == 3) {
      visit(index(0, z), index(1, y), index(2, x));
    } else {
      visit(index(0, y), index(1, x));
    }
  }

  [[nodiscard]] std::size_t index(std::size_t axis, std::uint32_t offset) const {
    return is_part_ ? axes_[axis].first + offset : offset;
  }

  [[nodiscard]] std::uint32_t quotient(std::size_t axis, std::uint32_t n) const {
    return static_cast<std::uint32_t>(std::uint64_t{n} * axes_[axis].multiplier >>
                                      axes_[axis].shift);
  }

  BoxAxis axes_[Rank];
  std::uint32_t items_;
  [[cube::comptime]] bool is_tiled_;
  [[cube::comptime]] bool is_part_;
};

}  // namespace cube::detail
