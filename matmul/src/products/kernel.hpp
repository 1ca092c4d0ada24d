// The one kernel. Its parts say where operands come from, and where sums go.
#pragma once

#include "activations.hpp"
#include "cube/gpu/ptx.hpp"
#include "destination.hpp"
#include "weights.hpp"

namespace cube::products::detail {

template <class T>
struct Job {
  Activations<T> activations;
  Scales activation_scales;
  /// One or none: the row of the activations for each of the product's.
  Sequence<Slice<int>> gathered;
  /// For each input of the epilogue.
  Sequence<WeightSource<T>> weights;
  Sequence<Scales> weight_scales;
  Destination destination;
};

inline void pause(std::uint32_t cycles) {
  if (cycles == 0 || !device_properties().has(Feature::InlinePtx)) return;
  const auto now = [] { return ptx<std::uint32_t>("mov.u32 %0, %%clock;"); };
  for (const std::uint32_t start = now(); now() - start < cycles;) {
  }
}

template <class T>
class Product {
  using Sum = tiles::SumOf<T>;
  using Accumulator = tiles::AccumulatorOf<Sum>;

 public:
  Product(const Job<T>& job, [[cube::comptime]] const Blueprint& blueprint)
      : job_(job),
        blueprint_(blueprint),
        activations_(job.activations, blueprint),
        activation_scales_(job.activation_scales, blueprint, blueprint.rows) {
    copies_tiles_ = activations_.copies_run_on();
    has_scales_ = job.activation_scales.exists;
    for (const std::uint32_t tile : unroll(blueprint.tiles)) {
      weights_.push({job.weights[tile % blueprint.inputs], blueprint});
      weight_scales_.push(
          {job.weight_scales[tile % blueprint.inputs], blueprint, blueprint.tile_features()});
      copies_tiles_ |= weights_[tile].copies_run_on();
      has_scales_ |= weight_scales_[tile].scales().exists;
    }
    for (const Box<Sink>& sink : job.destination.sinks) outlets_.push(sink->open());
  }

  [[nodiscard]] tiles::Ring make_ring() const {
    const std::uint32_t loaders = blueprint_.crew.loaders;
    return {blueprint_.stages, (copies_run_on() ? loaders : 0) + (stores_tiles() ? loaders : 1),
            blueprint_.crew.group_planes() * blueprint_.cluster};
  }

  void load(tiles::Ring& ring, const Work& work) const {
    const Sequence<Spot> spots = activations_.spots_of(work.rows);
    Sequence<Sequence<Spot>> spots_of_tiles;
    for (const std::uint32_t tile : unroll(blueprint_.tiles)) {
      const std::uint32_t features = job_.destination.features;
      const std::uint32_t first = std::min(corner_of(work, tile, 0).feature, features - 1);
      spots_of_tiles.push(weights_[tile].spots_of({0, first, features - first}));
    }
    library::drop_checks();
#pragma nounroll
    for (std::uint32_t step = 0; step < work.steps; ++step) {
      const std::uint32_t stage = ring.reserve();
      Barrier& full = ring.fill();
      if (step != 0 && step < blueprint_.stages) pause(blueprint_.spacing);
      for (const std::uint32_t tile : unroll(blueprint_.tiles))
        weights_[tile].load(stage, full, corner_of(work, tile, step), spots_of_tiles[tile]);
      activations_.load(stage, full, work.rows, spots, corner_of(work, 0, step).column);
      load_scales(stage, full, work, step);
      if (copies_run_on()) full.arrive_after_copies();
      if (stores_tiles() || blueprint_.crew.loader() == 0) full.arrive();
    }
  }

  /// A short block takes narrower products.
  void compute(const tiles::Group& group, tiles::Ring& ring, const Work& work) const {
    const tiles::Spread spread{group.engine, tiles::group_rows, blueprint_.rows};
    Sequence<Floats> sums;
    for ([[maybe_unused]] const auto tile : unroll(blueprint_.tiles))
      sums.push(Floats::filled(spread, 0));
    multiply_widest(group, ring, work, blueprint_.rows, sums);

    for (const std::uint32_t part : unroll(blueprint_.tiles / blueprint_.inputs)) {
      Sequence<Floats> inputs;
      for (const std::uint32_t i : unroll(blueprint_.inputs)) inputs.push(sums[part + i]);
      job_.destination.store(group, outlets_, inputs, work,
                             corner_of(work, part, 0).feature + group.first_row(), blueprint_.slab);
    }
  }

  void finish(const tiles::Group& group) const {
    for (const Box<Outlet>& outlet : outlets_) outlet->finish(group);
  }

 private:
  [[nodiscard]] bool copies_run_on() const { return copies_tiles_ || has_scales_; }
  [[nodiscard]] bool stores_tiles() const { return blueprint_.crew.engine == Engine::Plain; }

  [[nodiscard]] Corner corner_of(const Work& work, std::uint32_t tile, std::uint32_t step) const {
    return {work.rows.matrix,
            work.first_feature + tile / blueprint_.inputs * blueprint_.tile_features(),
            (work.first_step + step) * blueprint_.depth};
  }

  /// Scales that are the same all along k come with the last step.
  void load_scales(std::uint32_t stage, Barrier& full, const Work& work, std::uint32_t step) const {
    const auto is_due = [&](const ScaleRing& ring) {
      return ring.scales().exists && (ring.scales().is_by_step || step + 1 == work.steps);
    };
    for (const std::uint32_t tile : unroll(blueprint_.tiles)) {
      const Corner at = corner_of(work, tile, step);
      if (is_due(weight_scales_[tile]))
        weight_scales_[tile].load(
            stage, full, at.matrix, [&](std::uint32_t i) { return at.feature + i; }, at.column);
    }
    const auto row_of = [&](std::uint32_t i) -> std::uint32_t {
      const std::uint32_t row = work.rows.first + std::min(i, work.rows.len - 1);
      return job_.gathered.len() == 0 ? row : job_.gathered[0][row];
    };
    if (is_due(activation_scales_))
      activation_scales_.load(stage, full, 0, row_of, corner_of(work, 0, step).column);
  }

  /// The product of the scales that come with each step, or of the others.
  [[nodiscard]] Floats factors(const tiles::Group& group, std::uint32_t stage, std::uint32_t tile,
                               std::uint32_t rows, bool by_step) const {
    const auto counts = [&](const ScaleRing& ring) {
      return ring.scales().exists && ring.scales().is_by_step == by_step;
    };
    const auto one = Floats::filled({group.engine, 1, 1}, 1);
    const ScaleRing& of_tile = weight_scales_[tile];
    if (!counts(activation_scales_))
      return counts(of_tile) ? of_tile.of_weights(group, stage) : one;
    const Floats of_rows = activation_scales_.of_activations(group, stage, rows);
    return counts(of_tile) ? of_rows * of_tile.of_weights(group, stage) : of_rows;
  }

  void multiply_widest(const tiles::Group& group, tiles::Ring& ring, const Work& work,
                       std::uint32_t rows, Sequence<Floats>& sums) const {
    const std::uint32_t fewer = rows - blueprint_.grain();
    if (fewer != 0 && work.rows.len <= fewer)
      return multiply_widest(group, ring, work, fewer, sums);
    const Sequence<Floats> totals =
        multiply({blueprint_.multiplier, group.index}, ring, work, rows);
    for (const std::uint32_t tile : unroll(blueprint_.tiles)) {
      const Floats& total = totals[tile];
      const Floats scale = factors(group, ring.taken(), tile, rows, false);
      total.spread().for_each([&](std::uint32_t down, std::uint32_t across) {
        const float sum = total.own(down, across);
        sums[tile].set(down, across, has_scales_ ? sum * scale.own(down, across) : sum);
      });
    }
    ring.release_in_cluster(ring.taken());
  }

  // These two keep the last stage, for its scales.

  [[nodiscard]] Sequence<Floats> multiply(const tiles::Group& group, tiles::Ring& ring,
                                          const Work& work, std::uint32_t rows) const {
    if (blueprint_.promotes) return multiply_and_promote(group, ring, work, rows);
    Sequence<Accumulator> running;
    for ([[maybe_unused]] const auto tile : unroll(blueprint_.tiles)) running.push({group, rows});
#pragma nounroll
    for (std::uint32_t step = 0; step < work.steps; ++step) {
      const std::uint32_t before = ring.taken(), stage = for_the_plane(group, ring.next());
      const auto release_before = [&] {
        if (step != 0) ring.release_in_cluster(before);
      };
      if (group.engine != Engine::Wgmma) release_before();
      take(group, ring);
      add(group, stage, rows_of(stage, rows).transposed(), running, work, step, [&] {
        if (group.engine == Engine::Wgmma) release_before();
      });
    }
    group.wait();
    Sequence<Floats> totals;
    for (const Accumulator& sums : running)
      totals.push(tiles::map([&](Sum sum) { return as_float(sum); }, sums.read()));
    return totals;
  }

  /// A group has only the time of the other's product to add up its own. So it sees to the ring
  /// while its own runs.
  [[nodiscard]] Sequence<Floats> multiply_and_promote(const tiles::Group& group, tiles::Ring& ring,
                                                      const Work& work, std::uint32_t rows) const {
    Accumulator product(group, rows);
    Sequence<Floats> totals;
    for ([[maybe_unused]] const auto tile : unroll(blueprint_.tiles))
      totals.push(Floats::filled(product.spread(), 0));
    take(group, ring);
#pragma nounroll
    for (std::uint32_t step = 0, before = 0; step < work.steps; ++step) {
      const std::uint32_t stage = for_the_plane(group, ring.taken());
      for (const std::uint32_t tile : unroll(blueprint_.tiles)) {
        // After the wait, these reads would queue behind the other group's product.
        const Floats scales = factors(group, stage, tile, rows, true);
        product.assign(weights_[tile].tile(group, stage), rows_of(stage, rows).transposed());
        if (tile == 0 && step != 0) ring.release_in_cluster(before);
        if (tile + 1 == blueprint_.tiles && step + 1 < work.steps) take(group, ring);
        group.wait();
        totals[tile] = promoted(totals[tile], product.read(), scales);
      }
      before = stage;
    }
    return totals;
  }

  static Floats promoted(const Floats& totals, const tiles::RegisterTile<Sum>& product,
                         const Floats& scales) {
    const auto scaled_sum = [](float total, Sum sum, float scale) {
      return std::fma(static_cast<float>(sum), scale, total);
    };
    Floats sums = tiles::map(scaled_sum, totals, product, scales);
    // Sums that were added after the next product starts would first have to be copied.
    if (sums.spread().engine != Engine::Wgmma) return sums;
    return {sums.spread(), library::settle(sums.numbers())};
  }

  void take(const tiles::Group& group, tiles::Ring& ring) const {
    ring.take();
    if (group.engine == Engine::Wgmma && copies_tiles_) fence_async_shared();
  }

  /// After a broadcast, a GPU computes what `wgmma` needs once for the plane.
  static std::uint32_t for_the_plane(const tiles::Group& group, std::uint32_t stage) {
    return group.engine == Engine::Wgmma ? plane_broadcast(stage) : stage;
  }

  [[nodiscard]] tiles::SharedTile<T> rows_of(std::uint32_t stage, std::uint32_t rows) const {
    library::drop_checks();
    return activations_.tile(stage).rows(0, rows);
  }

  [[nodiscard]] float as_float(Sum sum) const {
    return job_.destination.is_exact ? std::bit_cast<float>(sum) : static_cast<float>(sum);
  }

  /// Calls `done_before` once the step before has no product running.
  template <class Done>
  void add(const tiles::Group& group, std::uint32_t stage, const tiles::SharedTile<T>& right,
           Sequence<Accumulator>& running, const Work& work, std::uint32_t step,
           const Done& done_before) const {
    if (!weights_[0].is_packed()) {
      for (const std::uint32_t tile : unroll(blueprint_.tiles))
        running[tile].add(weights_[tile].tile(group, stage), right);
      group.wait(blueprint_.tiles);
      return done_before();
    }
    if constexpr (sizeof(T) == 2) {
      const std::uint32_t count = blueprint_.depth / Packing::side * blueprint_.tiles;
      for (const std::uint32_t i : unroll(count)) {
        const std::uint32_t square = i / blueprint_.tiles, tile = i % blueprint_.tiles;
        const tiles::RegisterTile<T> left =
            weights_[tile].packed().decode(group, stage, corner_of(work, tile, step), square);
        // A product holds its registers until it ends. The two halves of a step take turns, and the
        // prologue of one runs beside the other. A lone product leaves that to the other group.
        if (count == 1) group.wait(), done_before();
        running[tile].add(left, right.rows(square * Packing::side, Packing::side));
        if (count == 1 || (i + 1) % (count / 2) != 0) continue;
        group.wait(count / 2);
        if (i + 1 != count) done_before();
      }
    }
  }

  const Job<T>& job_;
  [[cube::comptime]] Blueprint blueprint_;
  ActivationRing<T> activations_;
  Sequence<WeightRing<T>> weights_;
  ScaleRing activation_scales_;
  Sequence<ScaleRing> weight_scales_;
  Sequence<Box<Outlet>> outlets_;
  bool copies_tiles_, has_scales_;
};

template <class T>
[[cube::kernel]] void product(const Job<T>& job, const Blocks& blocks,
                              [[cube::comptime]] const Blueprint& blueprint) {
  launch_bounds(blueprint.resident);
  overlap_launches();
  if (blueprint.cluster != 1) use_clusters(blueprint.cluster);
  const Product<T> product(job, blueprint);
  tiles::Ring ring = product.make_ring();
  blueprint.crew.run(
      [&] { blocks.for_each([&](const Work& work) { product.load(ring, work); }); },
      [&](const tiles::Group& group) {
        blocks.for_each([&](const Work& work) { product.compute(group, ring, work); });
        admit_next_launch();
        product.finish(group);
      });
}

}  // namespace cube::products::detail
