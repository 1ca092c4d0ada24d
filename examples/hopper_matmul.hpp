// C = A × B on the tile layer, for row-major bf16 matrices. It is shaped for Hopper, and runs on
// any device.
//
// Each cube stays on its multiprocessor and works through blocks of C. Its loaders fill two rings
// of tiles in shared memory, while two groups multiply what has arrived.
#pragma once

#include <cube/tiles.hpp>

namespace example::hopper {

namespace tiles = cube::tiles;
using cube::bf16;

inline constexpr unsigned block_rows = 2 * tiles::group_rows, step = 64;

[[cube::kernel]] inline void matmul(const tiles::Source<bf16>& a, const tiles::Source<bf16>& b,
                                    const tiles::Target<bf16>& c, const tiles::Schedule& schedule,
                                    [[cube::comptime]] tiles::Crew crew) {
  const unsigned stages = crew.engine == tiles::Engine::Wgmma ? 4 : 2;
  tiles::Pipeline<bf16> left(crew, a, stages), right(crew, b, stages);
  const tiles::Writer<bf16> writer(crew, c);
  const unsigned depth = a.index().columns(), block_columns = b.layout().columns;

  const auto load = [&] {
    for (const tiles::Cell cell : schedule) {
      for (unsigned k = 0; k < depth; k += step) {
        left.load({cell.row * block_rows}, k);
        right.load({k}, cell.column * block_columns);
      }
    }
  };

  const auto work = [&](const tiles::Group& group) {
    for (const tiles::Cell cell : schedule) {
      tiles::Accumulator sums(group, block_columns);
      const auto release = [&](unsigned stage) {
        left.release(stage);
        right.release(stage);
      };
      for (unsigned k = 0; k < depth; k += step) {
        const unsigned previous = left.taken();
        sums.add(left.take().rows(group), right.take());
        group.wait(1);  // This step's product runs on, and the one before is done with its stage.
        if (k != 0) release(previous);
      }
      group.wait();
      if (depth != 0) release(left.taken());
      writer.store(group, tiles::RegisterTile<bf16>(sums.read()),
                   {cell.row * block_rows + group.first_row()}, cell.column * block_columns);
    }
    writer.finish(group);
  };
  crew.run(load, work);
}

/// Throws unless the matrices' rows are multiples of 16 bytes.
inline void launch_matmul(const cube::Client& client, const cube::Tensor<bf16>& a,
                          const cube::Tensor<bf16>& b, const cube::Tensor<bf16>& c) {
  using cube::library::divide_up;
  const tiles::Engine engine = tiles::best_engine(client.properties());
  const tiles::Crew crew{engine};
  const unsigned columns = engine == tiles::Engine::Wgmma ? 256 : 128;
  const auto schedule = tiles::Schedule::banded(
      {.rows = divide_up(c.shape(0), block_rows), .columns = divide_up(c.shape(1), columns)}, 16);
  cube::launch<matmul>(client, schedule.cubes(client.properties()), crew.units(),
                       {engine, a, {block_rows, step}}, {engine, b, {step, columns}},
                       {engine, c, {.columns = columns}}, schedule, crew);
}

}  // namespace example::hopper
