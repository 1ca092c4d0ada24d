#pragma once

#include <cstdint>

#include "cube/std/tiles/fetch.hpp"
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
        fetcher_(crew, source),
        tiles_(source.layout(), stages),
        ring_(stages, crew.loaders * (fetcher_.copies_run_on() ? 2 : 1), crew.group_planes()) {}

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
    const SharedTile<T> tile = stage(ring_.reserve());
    Barrier& full = ring_.fill();
    fetcher_.start(tile, full, count, place, column);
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
    if (crew_.engine == Engine::Wgmma && fetcher_.copies_run_on()) fence_async_shared();
    return stage(index);
  }

  /// The tile that was taken last, and the number of its stage.
  [[nodiscard]] SharedTile<T> last() const { return stage(shared(taken())); }
  [[nodiscard]] std::uint32_t taken() const { return ring_.taken(); }

  /// Gives back that stage, or an earlier one. The products that read it must have been waited for.
  void release() { release(taken()); }
  void release(std::uint32_t index) { ring_.release(index); }

 private:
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
    if (fetcher_.copies_run_on()) full.arrive_after_copies();
    full.arrive();
  }

  [[cube::comptime]] Crew crew_;
  Fetcher<T> fetcher_;
  SharedTile<T> tiles_;
  Ring ring_;
};

}  // namespace cube::tiles
