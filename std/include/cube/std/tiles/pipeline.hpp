#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>

#include "cube/copy_async.hpp"
#include "cube/std/tiles/matrices.hpp"
#include "cube/std/tiles/ring.hpp"

namespace cube::tiles {

/// A ring of tiles from one source. The crew's loaders fill it, and all its groups use each tile.
template <Number T>
class Pipeline {
 public:
  /// The whole cube calls it, before `Crew::run`.
  Pipeline([[cube::comptime]] const Crew& crew, const Source<T>& source,
           [[cube::comptime]] std::uint32_t stages)
      : crew_(crew),
        source_(source),
        tiles_(source.layout(), stages),
        ring_(stages, crew.loaders * (copies_run_on() ? 2 : 1), crew.group_planes()) {
    if (source.is_mapped() && unit_pos() == crew.groups * crew.group_units) source.map().prefetch();
  }

  // The loaders' end. They make each call together.

  /// Waits for room, and gives the number of the stage that the next load fills. What the loaders
  /// write to shared memory before that load, the groups see once they take its tile.
  std::uint32_t reserve() { return ring_.reserve(); }

  /// Starts to load the tile whose first row is `first`, with zeros for what the tensor lacks. It
  /// starts at `column`, a multiple of 16 bytes.
  void load(const BoxPosition& first, std::uint32_t column = 0) {
    load(tiles_.rows(), [&](std::uint32_t row) { return rows_after(first, row); }, column);
  }

  /// The same for a tile whose row `i` is `place(i)`, and whose rows from `count` on are zeros,
  /// whatever the tensor holds there. The rows of each run must follow one another.
  template <std::invocable<std::uint32_t> Place>
  void load(std::uint32_t count, const Place& place, std::uint32_t column = 0) {
    library::require_that(column % Source<T>::line_width == 0,
                          "a tile cannot start at column {}, within 16 bytes", column);
    const SharedTile<T> tile = stage(ring_.reserve());
    Barrier& full = ring_.fill();
    if (source_.is_mapped() && count >= tile.rows()) {
      load_boxes(tile, full, place, column);
    } else {
      copy_rows(tile, count, place, column);
      if (source_.is_direct() && !copies_run_on()) {
        commit_copies();
        wait_copies();
      }
      if (crew_.engine == Engine::Wgmma && !copies_run_on()) fence_async_shared();
    }
    arrive(full);
  }

  /// Passes a stage on with no tile in it.
  void skip() {
    ring_.reserve();
    arrive(ring_.fill());
  }

  // The groups' end.

  /// Waits for the next tile.
  SharedTile<T> take() {
    const std::uint32_t index = shared(ring_.next());
    ring_.take();
    if (crew_.engine == Engine::Wgmma && copies_run_on()) fence_async_shared();
    return stage(index);
  }

  /// The tile that was taken last, and the number of its stage.
  [[nodiscard]] SharedTile<T> last() const { return stage(shared(taken())); }
  [[nodiscard]] std::uint32_t taken() const { return ring_.taken(); }

  /// Gives back that stage, or an earlier one. The products that read it must have been waited for.
  void release() { release(taken()); }
  void release(std::uint32_t index) { ring_.release(index); }

 private:
  /// Whether loaders go on to the next tile while `copy_async` fills this one.
  [[nodiscard]] bool copies_run_on() const { return source_.is_direct() && !source_.is_mapped(); }

  /// After a broadcast, a GPU computes what `wgmma` needs once for the plane.
  [[nodiscard]] std::uint32_t shared(std::uint32_t index) const {
    return crew_.engine == Engine::Wgmma && ring_.stages() != 1 ? plane_broadcast(index) : index;
  }

  [[nodiscard]] SharedTile<T> stage(std::uint32_t index) const {
    library::drop_checks();
    return tiles_.buffer(index);
  }

  void arrive(Barrier& full) const {
    library::drop_checks();
    if (copies_run_on()) full.arrive_after_copies();
    full.arrive();
  }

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
  SharedTile<T> tiles_;
  Ring ring_;
};

}  // namespace cube::tiles
