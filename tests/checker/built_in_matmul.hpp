// C = A × B on Hopper, for row-major bf16 matrices, on the built-ins alone.
//
// Each cube stays on its multiprocessor and works through tiles of C. One unit, the producer, has
// tensor maps fill a ring of stages in shared memory, while two groups multiply what has arrived.
#pragma once

#include <algorithm>
#include <cube/cube.hpp>

namespace test::hopper {

namespace wgmma = cube::wgmma;
using cube::Barrier, cube::bf16, cube::SharedMemory, cube::TensorMap;

inline constexpr unsigned tile_m = 128, tile_n = 256, tile_k = 64, stages = 4;
inline constexpr unsigned consumers = tile_m / wgmma::rows;
inline constexpr unsigned units = (1 + consumers) * wgmma::group_units;
inline constexpr auto swizzle = cube::SwizzleMode::B128;
inline constexpr cube::AlignedTo aligned{cube::swizzle_period(swizzle)};
/// The columns of each box, which the swizzle fixes.
inline constexpr unsigned box = 64;

/// Piece `i` of a memory that is cut into pieces of `len`.
inline cube::SliceMut<bf16> piece(const cube::SliceMut<bf16>& memory, unsigned i, unsigned len) {
  return memory.slice_mut(i * len, i * len + len);
}

/// The producer and the consumers each count their own steps around the ring.
struct Ring {
  SharedMemory<bf16> a{stages * tile_m * tile_k, aligned}, b{stages * tile_k * tile_n, aligned};
  SharedMemory<Barrier> full{stages}, empty{stages};
  unsigned step = 0;

  [[nodiscard]] unsigned stage() const { return step % stages; }
  [[nodiscard]] unsigned lap() const { return step / stages; }
  auto tile_of_a() { return piece(a.as_slice_mut(), stage(), tile_m * tile_k); }
  auto tile_of_b() { return piece(b.as_slice_mut(), stage(), tile_k * tile_n); }
};

/// Visits this cube's tiles. They go down 16 rows of tiles before they move a column on, so that
/// those in flight share their operands in the L2 cache.
template <class Visit>
void for_each_tile(const TensorMap<bf16>& c, const Visit& visit) {
  const unsigned rows = (c.shape(0) + tile_m - 1) / tile_m;
  const unsigned columns = (c.shape(1) + tile_n - 1) / tile_n;
  for (unsigned tile = cube::cube_pos_x(); tile < rows * columns; tile += cube::cube_count_x()) {
    const unsigned top = tile / (16 * columns) * 16;
    const unsigned within = tile - top * columns;
    const unsigned height = std::min(rows - top, 16U);
    visit((top + within % height) * tile_m, within / height * tile_n);
  }
}

inline void produce(Ring& ring, const TensorMap<bf16>& a, const TensorMap<bf16>& b, unsigned row,
                    unsigned column) {
  for (unsigned k = 0; k < static_cast<unsigned>(a.shape(1)); k += tile_k, ++ring.step) {
    ring.empty[ring.stage()].wait(ring.lap() + 1);  // On the first lap, this returns at once.
    Barrier& full = ring.full[ring.stage()];
    full.expect_and_arrive((tile_m + tile_n) * tile_k * sizeof(bf16));
    a.load(full, ring.tile_of_a(), {row, k});
    for (const unsigned i : cube::unroll(tile_n / box)) {
      b.load(full, piece(ring.tile_of_b(), i, tile_k * box), {k, column + i * box});
    }
  }
}

inline bool leads_group() { return cube::unit_pos() % wgmma::group_units == 0; }

inline void consume(Ring& ring, wgmma::Accumulator<>& sums, unsigned group, unsigned depth) {
  for (unsigned k = 0; k < depth; k += tile_k, ++ring.step) {
    const wgmma::Tile<bf16> a(ring.tile_of_a(), {tile_m, tile_k, wgmma::Major::K, swizzle});
    const wgmma::Tile<bf16> b(ring.tile_of_b(), {tile_n, tile_k, wgmma::Major::MN, swizzle});
    ring.full[ring.stage()].wait(ring.lap());
    wgmma::fence();
    for (const unsigned i : cube::unroll(tile_k / 16)) {
      sums.execute(a.at(group * wgmma::rows, 16 * i), b.at(0, 16 * i), k != 0 || i != 0);
    }
    wgmma::commit();
    wgmma::wait(1);  // For the previous step, whose stage is then free.
    if (k != 0 && leads_group()) ring.empty[(ring.step - 1) % stages].arrive();
  }
  wgmma::wait(0);
  if (leads_group()) ring.empty[(ring.step - 1) % stages].arrive();
}

/// Sends a group's sums out in boxes, through two buffers in turn.
inline void store(const TensorMap<bf16>& c, const cube::SliceMut<bf16>& buffers,
                  const wgmma::Accumulator<>& sums, unsigned group, unsigned row, unsigned column) {
  const cube::NamedBarrier in_group{1 + group, wgmma::group_units};
  const unsigned lane = cube::unit_pos_plane();
  const unsigned own_row = cube::plane_pos() % 4 * 16 + lane % 16;
  for (const unsigned i : cube::unroll(tile_n / box)) {
    const auto buffer = piece(buffers, 2 * group + i % 2, wgmma::rows * box);
    if (leads_group()) cube::wait_stores_read(1);
    in_group.sync();
    for (const unsigned j : cube::unroll(box / 16)) {
      const unsigned chunk = (2 * j + lane / 16) ^ own_row % 8;
      const cube::Line<bf16> rounded(sums.read(i * box / 2 + 8 * j, 8));
      cube::mma::store_matrices(buffer[own_row * box + 8 * chunk], rounded);
    }
    cube::fence_async();
    in_group.sync();
    if (!leads_group()) continue;
    c.store(buffer, {row + group * wgmma::rows, column + i * box});
    cube::commit_stores();
  }
}

[[cube::kernel]] inline void matmul(const TensorMap<bf16>& a, const TensorMap<bf16>& b,
                                    const TensorMap<bf16>& c) {
  Ring ring;
  SharedMemory<bf16> buffers(2 * consumers * wgmma::rows * box, aligned);
  if (cube::unit_pos() < stages) {
    ring.full[cube::unit_pos()].init(1);
    ring.empty[cube::unit_pos()].init(consumers);
  }
  cube::sync_cube();

  // The broadcast tells the compiler that a plane does not diverge here.
  const unsigned group = cube::plane_broadcast(cube::unit_pos() / wgmma::group_units) % 4;
  if (group >= consumers) {
    cube::shrink_registers(40);
    if (!leads_group()) return;
    for_each_tile(c, [&](unsigned row, unsigned column) { produce(ring, a, b, row, column); });
  } else {
    cube::grow_registers(232);
    wgmma::Accumulator<> sums(tile_n);
    for_each_tile(c, [&](unsigned row, unsigned column) {
      consume(ring, sums, group, a.shape(1));
      store(c, buffers.as_slice_mut(), sums, group, row, column);
    });
    if (leads_group()) cube::wait_stores_read(0);
  }
}

/// The maps of A, B and C. Each throws unless its matrix's rows are multiples of 16 bytes.
inline TensorMap<bf16> map_a(const cube::Tensor<bf16>& a) { return {a, {tile_m, box}, swizzle}; }
inline TensorMap<bf16> map_b(const cube::Tensor<bf16>& b) { return {b, {tile_k, box}, swizzle}; }
inline TensorMap<bf16> map_c(const cube::Tensor<bf16>& c) {
  return {c, {wgmma::rows, box}, swizzle};
}

inline void launch_matmul(const cube::Client& client, const cube::Tensor<bf16>& a,
                          const cube::Tensor<bf16>& b, const cube::Tensor<bf16>& c) {
  cube::launch<matmul>(client, client.properties().multiprocessors, units, map_a(a), map_b(b),
                       map_c(c));
}

}  // namespace test::hopper
