// From a group's registers to a tensor.
#pragma once

#include <algorithm>
#include <cstdint>

#include "cube/kernel/atomic.hpp"
#include "cube/std/tiles/matrices.hpp"
#include "cube/std/tiles/transfers.hpp"

namespace cube::tiles {

/// Shared memory in which each group lays boxes out for a tensor map to store.
template <Number T>
class Outbox {
 public:
  /// `box` has one box. Each group gets `buffers` of them, 1 or 2.
  Outbox([[cube::comptime]] std::uint32_t groups, [[cube::comptime]] const TileLayout& box,
         [[cube::comptime]] std::uint32_t buffers = 2)
      : boxes_(box, groups * buffers), buffers_(buffers) {}

  /// For each of `count` boxes, the group calls `lay_out(i, tile)`, and its leader then starts a
  /// store in `start(i, tile)`. One box is laid out while the one before leaves.
  template <class LayOut, class Start>
  void send(const Group& group, std::uint32_t count, const LayOut& lay_out,
            const Start& start) const {
    const std::uint32_t together = count <= buffers_ ? count : 1;
    for (const std::uint32_t round : unroll(count / together))
      send_part(group, round * together, together, lay_out, start);
  }

  /// The same for `count` boxes from `first` on, both comptime, of a series that began at 0.
  template <class LayOut, class Start>
  void send_part(const Group& group, std::uint32_t first, std::uint32_t count,
                 const LayOut& lay_out, const Start& start) const {
    library::drop_checks();
    const auto buffer = [&](std::uint32_t i) {
      return boxes_.buffer(group.index * buffers_ + i % buffers_);
    };
    // The last series may have ended in either buffer.
    if (group.leads()) wait_stores_read(first == 0 ? 0 : buffers_ - 1);
    group.sync();
    for (const std::uint32_t i : unroll(first, first + count)) lay_out(i, buffer(i));
    fence_async_shared();
    group.sync();
    if (!group.leads()) return;
    for (const std::uint32_t i : unroll(first, first + count)) start(i, buffer(i));
    commit_stores();
  }

  /// Comes after the group's last `send`.
  static void finish(const Group& group) {
    if (group.leads()) wait_stores_read();
  }

 private:
  SharedTile<T> boxes_;
  [[cube::comptime]] std::uint32_t buffers_;
};

/// Stores the tiles of a crew's groups, and drops what lies outside the tensor.
template <Number T>
class Writer {
 public:
  /// With a tensor map, each group takes `buffers` boxes of shared memory, of up to 8 KiB.
  Writer([[cube::comptime]] const Crew& crew, const Target<T>& target,
         [[cube::comptime]] std::uint32_t buffers = 2)
      : target_(target) {
    if (!target.is_mapped()) return;
    TileLayout box = target.layout();
    box.columns = box.box_columns;
    outbox_.emplace(crew.groups, box, std::min(buffers, target.layout().boxes()));
  }

  /// Stores the tile to the rows from `first` on. It starts at `column`, a multiple of 16 bytes.
  void store(const Group& group, const RegisterTile<T>& tile, const BoxPosition& first,
             std::uint32_t column = 0) const {
    store(
        group, tile, group_rows, [&](std::uint32_t row) { return rows_after(first, row); }, column);
  }

  /// Stores only the first `count` rows, with row `i` going to `place(i)`.
  template <std::invocable<std::uint32_t> Place>
  void store(const Group& group, const RegisterTile<T>& tile, std::uint32_t count,
             const Place& place, std::uint32_t column = 0) const {
    write<false>(group, tile, count, place, column);
  }

  /// The same two for floats, but they add each atomically.
  void add(const Group& group, const RegisterTile<T>& tile, const BoxPosition& first,
           std::uint32_t column = 0) const {
    add(group, tile, group_rows, [&](std::uint32_t row) { return rows_after(first, row); }, column);
  }
  template <std::invocable<std::uint32_t> Place>
  void add(const Group& group, const RegisterTile<T>& tile, std::uint32_t count, const Place& place,
           std::uint32_t column = 0) const {
    write<true>(group, tile, count, place, column);
  }

  /// Comes after the group's last tile.
  void finish(const Group& group) const {
    if (outbox_) Outbox<T>::finish(group);
  }

 private:
  template <bool Adds, class Place>
  void write(const Group& group, const RegisterTile<T>& tile, std::uint32_t count,
             const Place& place, std::uint32_t first_column) const {
    library::require_that(first_column % Target<T>::line_width == 0,
                          "a tile cannot start at column {}, within 16 bytes", first_column);
    if (outbox_ && tile.columns() % target_.layout().box_columns == 0 && count >= group_rows)
      return write_boxes<Adds>(*outbox_, group, tile, place(0), first_column);
    const Spread& spread = tile.spread();
    for (const std::uint32_t slot : unroll(spread.row_slots())) {
      const std::uint32_t row = spread.row(slot);
      const std::size_t offset =
          row < count ? target_.index().offset(place(row)) : RowIndex::absent;
      if (offset != RowIndex::absent) write_row<Adds>(tile, slot, offset, first_column);
    }
  }

  template <bool Adds>
  void write_boxes(const Outbox<T>& outbox, const Group& group, const RegisterTile<T>& tile,
                   const BoxPosition& first, std::uint32_t first_column) const {
    library::drop_checks();
    const std::uint32_t columns = target_.layout().box_columns;
    library::require_comptime(target_.map().box_len() == group_rows * columns,
                              "a target's tiles must have 64 rows that follow one another");
    outbox.send(
        group, tile.columns() / columns,
        [&](std::uint32_t i, const SharedTile<T>& box) {
          tiles::store(tile.columns(i * columns, columns), box);
        },
        [&](std::uint32_t i, const SharedTile<T>& box) {
          BoxPosition corner = first;
          corner.push_back(static_cast<int>(first_column + i * columns));
          if constexpr (Adds) {
            target_.map().add(box.box(0), corner);
          } else {
            target_.map().store(box.box(0), corner);
          }
        });
  }

  template <bool Adds>
  void write_row(const RegisterTile<T>& tile, std::uint32_t slot, std::size_t offset,
                 std::uint32_t first_column) const {
    library::drop_checks();
    const Spread& spread = tile.spread();
    const std::uint32_t width = Adds ? 1 : target_.lines().line_width();
    spread.for_each([&](std::uint32_t row, std::uint32_t i) {
      const std::uint32_t column = first_column + spread.column(i);
      if (row != slot || i % width != 0 || column >= target_.index().columns()) return;
      if constexpr (Adds) {
        atomic_add(target_.lines().as_scalars()[offset + column], tile.own(slot, i));
      } else {
        auto line = Line<T>::filled(width, tile.own(slot, i));
        line[width - 1] = tile.own(slot, i + width - 1);
        target_.lines()[offset / width + column / width] = line;
      }
    });
  }

  const Target<T>& target_;
  std::optional<Outbox<T>> outbox_;
};

}  // namespace cube::tiles
