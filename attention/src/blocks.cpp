#include "blocks.hpp"

namespace cube::attention::detail {
namespace {

[[cube::kernel]] void clear_counter(Array<std::uint32_t>& counter) {
  overlap_launches();
  counter[0] = 0;
}

/// Uneven blocks go from the longest to the shortest, in bands of heads whose rows fit the cache.
/// The last band must have enough short blocks to fill the gaps that its long ones leave.
tiles::Schedule schedule_for(const tiles::Grid& grid, bool are_uneven,
                             const DeviceProperties& device) {
  if (!are_uneven || grid.rows == 0 || grid.columns == 0) return tiles::Schedule::plain(grid);
  const std::size_t height = divide_up(std::size_t{2} * device.multiprocessors, grid.columns);
  std::size_t rows = height;
  while (rows < grid.rows && grid.rows % rows != 0 && grid.rows % rows < height) ++rows;
  return tiles::Schedule::banded(grid, rows);
}

}  // namespace

Blocks::Blocks(const Client& client, std::uint32_t batch, const Sequences& side, const Shape& shape,
               Counter counter)
    : ragged_{side.offsets, shape.rows, shape.packed_heads},
      heads_(side.heads / shape.packed_heads),
      columns_(side.is_ragged ? ragged_.len(std::size_t{side.rows} * shape.packed_heads)
                              : divide_up(side.rows * shape.packed_heads, shape.rows)),
      schedule_(
          schedule_for({shape.splits, (side.is_ragged ? 1 : batch) * heads_.value(), columns_},
                       shape.are_uneven, client.properties())),
      is_ragged_(side.is_ragged),
      is_reversed_(shape.are_uneven && shape.last_is_longest) {
  if (!shape.are_uneven || schedule_.len() <= client.properties().multiprocessors) return;
  if (!counter)
    launch_unchecked<clear_counter>(client, 1, 1, counter.emplace(client.empty<std::uint32_t>(1)));
  queue_ = tiles::WorkQueue(*counter);
}

}  // namespace cube::attention::detail
