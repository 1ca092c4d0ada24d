// softmax(Q Kᵀ / √d) V on the tile layer, for bf16 tensors of shape [heads, length, 128].
//
// Each cube keeps a block of queries, while blocks of keys and values stream past. Its two groups
// take turns: one starts the products for its next keys and last values, while the other does its
// softmax.
#pragma once

#include <cmath>
#include <cube/tiles.hpp>

namespace example::attention {

namespace tiles = cube::tiles;
using cube::bf16;
using Source = tiles::Source<bf16>;
using Tile = tiles::RegisterTile<bf16>;

inline constexpr unsigned head_size = 128, block_queries = 2 * tiles::group_rows;

[[cube::kernel]] inline void attend(const Source& q, const Source& k, const Source& v,
                                    const tiles::Target<bf16>& out, const tiles::Schedule& schedule,
                                    [[cube::comptime]] tiles::Crew crew,
                                    [[cube::comptime]] bool is_causal) {
  tiles::Pipeline<bf16> queries(crew, q, 1), keys(crew, k, 2), values(crew, v, 3);
  const tiles::Writer<bf16> writer(crew, out);
  const unsigned block_keys = k.layout().rows;
  const unsigned length = k.index().shape()[1];
  const auto blocks_of = [&](tiles::Cell cell) {
    const unsigned end = is_causal ? std::min(length, (cell.column + 1) * block_queries) : length;
    return cube::library::divide_up(end, block_keys);
  };

  const auto load = [&] {
    values.skip();  // The first step has no values before it.
    for (const tiles::Cell cell : schedule) {
      queries.load({cell.row, cell.column * block_queries});
      for (unsigned block = 0; block < blocks_of(cell); ++block) {
        keys.load({cell.row, block * block_keys});
        values.load({cell.row, block * block_keys});
      }
    }
    keys.skip();  // Nor has the last any keys after it.
  };

  const auto work = [&](const tiles::Group& group) {
    tiles::Accumulator scores(group, block_keys), sums(group, head_size);
    tiles::OnlineSoftmax softmax(group, 1 / std::sqrt(float{head_size}));
    auto weights = Tile::filled(scores.spread(), bf16{});
    unsigned head = 0, first_query = length;  // What is stored past the end is dropped.
    const auto store = [&] {
      writer.store(group, Tile(sums.read() * softmax.normaliser()), {head, first_query});
      softmax.reset(sums);
    };

    keys.take();
    for (const tiles::Cell cell : schedule) {
      const Tile own = tiles::load(group, queries.take().rows(group));
      queries.release();
      for (unsigned block = 0; block < blocks_of(cell); ++block) {
        crew.in_turn(group, [&] {
          scores.assign(own, keys.last().transposed());
          sums.add(weights, values.take());
        });
        group.wait(1);
        keys.release();
        if (block == 0) {
          group.wait();
          store();
          head = cell.row;
          first_query = cell.column * block_queries + group.first_row();
        }
        auto products = scores.read();
        const unsigned first_key = block * block_keys;
        if (first_key + block_keys > (is_causal ? first_query : length)) {
          products.map([&](float x, tiles::Position at) {
            const unsigned end = is_causal ? first_query + at.row + 1 : length;
            return first_key + at.column < end ? x : -INFINITY;
          });
        }
        const auto exact = softmax.weigh(products);
        keys.take();  // This also keeps the compiler from moving the next wait above the softmax.
        group.wait();
        values.release();
        weights = softmax.settle<bf16>(exact, sums);
      }
    }
    sums.add(weights, values.take());
    group.wait();
    store();
    writer.finish(group);
  };
  crew.run(load, work);
}

inline void launch(const cube::Client& client, const cube::Tensor<bf16>& q,
                   const cube::Tensor<bf16>& k, const cube::Tensor<bf16>& v,
                   const cube::Tensor<bf16>& out, bool is_causal) {
  const tiles::Engine engine = tiles::best_engine(client.properties());
  const tiles::Crew crew{.engine = engine, .takes_turns = true};
  const tiles::Tiling keys{.rows = engine == tiles::Engine::Wgmma ? 128U : 32U};
  const auto schedule = tiles::Schedule::triangle(
      {.rows = q.shape(0), .columns = cube::library::divide_up(q.shape(1), block_queries)});
  cube::launch<attend>(client, schedule.cubes(client.properties()), crew.units(),
                       {engine, q, {.rows = block_queries}}, {engine, k, keys}, {engine, v, keys},
                       {engine, out}, schedule, crew, is_causal);
}

}  // namespace example::attention
