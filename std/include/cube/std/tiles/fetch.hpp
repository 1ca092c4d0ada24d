// From a tensor to a shared tile.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cube/gpu/copy_async.hpp"
#include "cube/std/tiles/matrices.hpp"

namespace cube::tiles {

/// The loads of a `Pipeline`, for a ring of your own whose stages hold several tiles.
template <Number T>
class Fetcher {
 public:
  /// The whole cube calls it.
  Fetcher([[cube::comptime]] const Crew& crew, const Source<T>& source)
      : crew_(crew), source_(source) {
    if (source.is_mapped() && unit_pos() == crew.groups * crew.group_units) source.map().prefetch();
  }

  /// Whether loaders go on while `copy_async` fills a tile. They must then `arrive_after_copies`,
  /// and a `fence_async_shared` must come before a `wgmma` that reads it.
  [[nodiscard]] bool copies_run_on() const { return source_.is_direct() && !source_.is_mapped(); }

  /// The loaders call it together, as they would `Pipeline::load`, and then arrive at `full`.
  template <std::invocable<std::uint32_t> Place>
  void start(const SharedTile<T>& tile, Barrier& full, std::uint32_t count, const Place& place,
             std::uint32_t column) const {
    library::require_that(column % Source<T>::line_width == 0,
                          "a tile cannot start at column {}, within 16 bytes", column);
    if (source_.is_mapped() && count >= tile.rows()) return load_boxes(tile, full, place, column);
    copy_rows(tile, count, place, column);
    if (source_.is_direct() && !copies_run_on()) {
      commit_copies();
      wait_copies();
    }
    if (crew_.engine == Engine::Wgmma && !copies_run_on()) fence_async_shared();
  }

  void start(const SharedTile<T>& tile, Barrier& full, const BoxPosition& first,
             std::uint32_t column) const {
    start(
        tile, full, tile.rows(), [&](std::uint32_t row) { return rows_after(first, row); }, column);
  }

 private:
  /// Each loader takes a run. Those of one plane start theirs in turn, so the planes share them.
  template <class Place>
  void load_boxes(const SharedTile<T>& tile, Barrier& full, const Place& place,
                  std::uint32_t column) const {
    const TensorMap<T>& map = source_.map();
    const std::uint32_t run = map.box(map.rank() - 2);
    const std::uint32_t runs = tile.rows() / run;
    const std::uint32_t planes = library::divide_up(crew_.loaders, plane_units);
    for (const std::uint32_t turn : unroll(library::divide_up(runs, crew_.loaders))) {
      const std::uint32_t own = turn * crew_.loaders + crew_.loader() % plane_units * planes +
                                crew_.loader() / plane_units;
      if (own >= runs) continue;
      const std::uint32_t row = runs == 1 ? 0 : own * run;
      start_boxes(tile, row, run, full, place(row), column);
    }
  }

  void start_boxes(const SharedTile<T>& tile, std::uint32_t row, std::uint32_t run, Barrier& full,
                   const BoxPosition& first, std::uint32_t column) const {
    library::drop_checks();
    full.expect(run * tile.columns() * sizeof(T));
    for (const std::uint32_t box : unroll(tile.layout().boxes())) {
      BoxPosition corner = first;
      corner.push_back(static_cast<int>(column + box * tile.layout().box_columns));
      source_.map().load(full, tile.rows(row, run).box(box), corner);
    }
  }

  /// Each plane takes its share of the rows. A unit finds where one is, and tells the others.
  template <class Place>
  void copy_rows(const SharedTile<T>& tile, std::uint32_t count, const Place& place,
                 std::uint32_t column) const {
    library::require_comptime(crew_.loaders >= plane_units,
                              "one loader can only load whole tiles, through a tensor map");
    const std::uint32_t share = tile.rows() / (crew_.loaders / plane_units);
    const std::uint32_t rows = std::gcd(share, plane_units);
#pragma nounroll
    for (std::uint32_t passed = 0; passed < share; passed += rows) {
      const std::uint32_t first = crew_.loader() / plane_units * share + passed;
      const std::uint32_t row = first + unit_pos_plane() % rows;
      copy_lines(tile, first, rows,
                 row < count ? source_.index().offset(place(row)) : RowIndex::absent, column);
    }
  }

  void copy_lines(const SharedTile<T>& tile, std::uint32_t first, std::uint32_t rows,
                  std::size_t own_offset, std::uint32_t column) const {
    library::drop_checks();
    const std::uint32_t width = source_.view().vector_size();
    const std::uint32_t per_row = tile.columns() / width;
    const std::uint32_t turns = library::divide_up(rows * per_row, plane_units);
    // Lines that pass through registers are in flight only so many at a time.
    const bool waits = !source_.is_direct() && crew_.engine != Engine::Plain;
    const std::uint32_t batch = std::gcd(turns, waits ? 16U : source_.is_direct() ? 8U : 1U);
#pragma nounroll
    for (std::uint32_t done = 0; done < turns; done += batch) {
      const auto for_each_line = [&](const auto& visit) {
        for (const std::uint32_t i : unroll(batch)) {
          const std::uint32_t passed = (done + i) * plane_units;
          // Where a plane stays within one row, a CPU can then see that it does.
          const std::uint32_t lane = per_row % plane_units == 0 ? 0 : unit_pos_plane();
          const std::uint32_t row = (passed + lane) / per_row;
          const std::uint32_t line = (passed + lane) % per_row + unit_pos_plane() - lane;
          const std::size_t offset = plane_shuffle(own_offset, row);
          if (rows * per_row % plane_units != 0 && row >= rows) continue;
          const bool exists =
              offset != RowIndex::absent && column + line * width < source_.index().columns();
          visit(i, tile.line(first + row, line * width, width),
                offset / width + column / width + line, exists);
        }
      };
      if (source_.is_direct()) {
        for_each_line([&](std::uint32_t /*i*/, Line<T>& line, std::size_t from, bool exists) {
          copy_async_or_zero(line, source_.lines()[from], exists);
        });
        continue;
      }
      LocalArray<Line<T>> held(batch);
      for_each_line([&](std::uint32_t i, Line<T>& /*line*/, std::size_t from, bool exists) {
        // A branch round each read would wait for it.
        held[i] = source_.view().read(exists ? from : 0);
      });
      for_each_line([&](std::uint32_t i, Line<T>& line, std::size_t /*from*/, bool exists) {
        line = exists ? held[i] : Line<T>::filled(width, T{});
      });
    }
  }

  [[cube::comptime]] Crew crew_;
  const Source<T>& source_;
};

}  // namespace cube::tiles
