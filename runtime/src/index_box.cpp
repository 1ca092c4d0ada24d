#include "cube/detail/index_box.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "cube/client/error.hpp"

namespace cube::detail {
namespace {

constexpr std::size_t row_units = 256;
/// A plane reads along a row, and the rows of a tile share their neighbours in the cache.
constexpr std::size_t tile_columns = 32, tile_rows = 8;

std::size_t pieces(std::size_t count, std::size_t piece) { return (count + piece - 1) / piece; }

void require_fit(IndexCount extent, std::size_t most) {
  if (extent.is_negative) {
    throw Error(fmt::format("for_each was given the extent {}, which is negative",
                            static_cast<std::int64_t>(extent.count)));
  }
  if (extent.count > most) {
    throw Error(
        fmt::format("for_each was given the extent {}, and the function's index holds no more "
                    "than {}; take a std::size_t",
                    extent.count, most));
  }
}

BoxAxis box_axis(std::size_t first, std::size_t extent) {
  const std::uint32_t shift = box_bits + std::bit_width(extent - 1);
  return {first, static_cast<std::uint32_t>(extent),
          static_cast<std::uint32_t>(pieces(std::size_t{1} << shift, extent)), shift};
}

/// Tiles, unless over an eighth of their units would be idle or the grid cannot hold them.
void choose_geometry(BoxLaunch& box, std::size_t rank, const DeviceProperties& device) {
  std::size_t items = 1;
  for (const BoxAxis& axis : box.axes) items *= axis.extent;
  box.items = static_cast<std::uint32_t>(items);
  CubeCount tiles;
  if (rank > 1) {
    tiles = {pieces(box.axes[rank - 1].extent, tile_columns),
             pieces(box.axes[rank - 2].extent, tile_rows), rank == 3 ? box.axes[0].extent : 1};
  }
  const std::size_t units = tiles.x * tiles.y * tiles.z * tile_columns * tile_rows;
  box.is_tiled = rank > 1 && units - items <= units / 8 && tiles.y <= device.max_cube_count[1] &&
                 tiles.z <= device.max_cube_count[2];
  box.count = box.is_tiled ? tiles : CubeCount{pieces(items, row_units)};
  box.dim = box.is_tiled ? CubeDim{tile_columns, tile_rows} : CubeDim{row_units};
}

}  // namespace

void split_into_boxes(std::span<const IndexCount> extents, std::span<const std::size_t> most,
                      const DeviceProperties& device, FunctionRef<void(const BoxLaunch&)> launch) {
  const std::size_t rank = extents.size();
  for (std::size_t axis = 0; axis < rank; ++axis) require_fit(extents[axis], most[axis]);
  if (std::ranges::count(extents, 0U, &IndexCount::count) != 0) return;

  BoxLaunch box;
  std::array<std::size_t, 3> steps{};
  std::size_t room = std::size_t{1} << box_bits;
  for (std::size_t axis = rank; axis-- > 0;) {
    steps[axis] = std::min(extents[axis].count, room);
    room /= steps[axis];
    box.is_part |= steps[axis] != extents[axis].count;
  }

  const auto cover = [&](const auto& cover_next, std::size_t axis) -> void {
    if (axis == rank) {
      choose_geometry(box, rank, device);
      launch(box);
      return;
    }
    const std::size_t end = extents[axis].count;
    for (std::size_t first = 0; first < end; first += box.axes[axis].extent) {
      box.axes[axis] = box_axis(first, std::min(steps[axis], end - first));
      cover_next(cover_next, axis + 1);
    }
  };
  cover(cover, 0);
}

}  // namespace cube::detail
