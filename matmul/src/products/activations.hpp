// How the activations reach shared memory: as they lie, or gathered.
#pragma once

#include "gather.hpp"

namespace cube::products::detail {

template <class T>
struct Activations {
  /// With a gather, it only has the layout.
  tiles::Source<T> source;
  /// Each is one or none. A short block is loaded a grain at a time.
  Sequence<tiles::Source<T>> grains{};
  Sequence<Gathered<T>> gathered{};
};

template <class T>
class ActivationRing {
 public:
  ActivationRing(const Activations<T>& given, [[cube::comptime]] const Blueprint& blueprint)
      : given_(given),
        blueprint_(blueprint),
        fetcher_(blueprint.crew, given.source),
        tiles_(given.source.layout(), blueprint.stages) {
    for (const tiles::Source<T>& grains : given.grains) of_grains_.push({blueprint.crew, grains});
  }

  [[nodiscard]] bool copies_run_on() const {
    return given_.gathered.len() != 0 || fetcher_.copies_run_on();
  }

  [[nodiscard]] tiles::SharedTile<T> tile(std::uint32_t stage) const {
    library::drop_checks();
    return tiles_.buffer(stage);
  }

  [[nodiscard]] Sequence<Spot> spots_of(const Rows& rows) const {
    if (given_.gathered.len() == 0) return {};
    return given_.gathered[0].spots_of(rows, blueprint_.rows);
  }

  void load(std::uint32_t stage, Barrier& full, const Rows& rows, const Sequence<Spot>& spots,
            std::uint32_t column) const {
    library::drop_checks();
    if (given_.gathered.len() != 0) {
      return given_.gathered[0].load(tile(stage), spots, rows.matrix, column,
                                     [&](std::uint32_t row) { return is_used(row, rows); });
    }
    if (blueprint_.cluster != 1) return load_together(tile(stage), full, rows, column);
    if (of_grains_.len() == 0 || is_used(blueprint_.rows - 1, rows))
      return fetcher_.start(tile(stage), full, {0, rows.first}, column);
    for (const std::uint32_t part : unroll(blueprint_.widths - 1)) {
      const std::uint32_t row = part * blueprint_.grain();
      if (is_used(row, rows))
        of_grains_[0].start(tile(stage).rows(row, blueprint_.grain()), full, {0, rows.first + row},
                            column);
    }
  }

 private:
  /// Whether the products of a block that short read this row.
  [[nodiscard]] bool is_used(std::uint32_t row, const Rows& rows) const {
    return row < blueprint_.grain() || row / blueprint_.grain() * blueprint_.grain() < rows.len;
  }

  /// The cubes of the cluster take the grains in turn, each for all.
  void load_together(const tiles::SharedTile<T>& tile, Barrier& full, const Rows& rows,
                     std::uint32_t column) const {
    if (blueprint_.crew.loader() != 0) return;
    const TensorMap<T>& map = given_.grains[0].map();
    const std::uint32_t grain = blueprint_.grain(), grains = divide_up(rows.len, grain);
    full.expect(grains * map.box_bytes());
    for (const std::uint32_t turn : unroll(blueprint_.widths / blueprint_.cluster)) {
      const std::uint32_t own = turn * blueprint_.cluster + cube_pos_cluster();
      if (own < grains)
        map.load_multicast(full, tile.rows(own * grain, grain).box(0),
                           {0, rows.first + own * grain, column}, (1U << blueprint_.cluster) - 1);
    }
  }

  const Activations<T>& given_;
  [[cube::comptime]] Blueprint blueprint_;
  tiles::Fetcher<T> fetcher_;
  Sequence<tiles::Fetcher<T>> of_grains_;
  tiles::SharedTile<T> tiles_;
};

}  // namespace cube::products::detail
