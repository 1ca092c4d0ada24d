// Gravity between all pairs of bodies, through tiles in shared memory.
#include "portable.hpp"

namespace bench::nbody {
namespace {

constexpr int tile_len = 256;

struct alignas(16) Body {
  float x, y, z, mass;
};

DEVICE void add_pull(Body on, Body from, float* force) {
  const float x = from.x - on.x;
  const float y = from.y - on.y;
  const float z = from.z - on.z;
  const float nearness = 1 / std::sqrt(x * x + y * y + z * z + 1e-3F);
  const float strength = from.mass * nearness * nearness * nearness;
  force[0] += x * strength;
  force[1] += y * strength;
  force[2] += z * strength;
}

struct Gravity {
  DEVICE void operator()(float* forces, const Body* bodies, int count) const {
    const Body own = bodies[global_x()];
    float force[3] = {};
    SHARED(Body, tile, tile_len);
    for (int first = 0; first < count; first += tile_len) {
      tile[thread_x()] = bodies[first + thread_x()];
      sync_threads();
      // NOLINTNEXTLINE(modernize-loop-convert): each compiler has its own kind of tile.
      for (int j = 0; j < tile_len; ++j) add_pull(own, tile[j], force);
      sync_threads();
    }
    for (int axis = 0; axis < 3; ++axis) forces[3 * global_x() + axis] = force[axis];
  }

#ifdef _OPENMP
  static void run_block(int block, float* forces, const Body* bodies, int count) {
    for (int i = block * tile_len; i < (block + 1) * tile_len; ++i) {
      float force[3] = {};
      for (int j = 0; j < count; ++j) add_pull(bodies[i], bodies[j], force);
      for (int axis = 0; axis < 3; ++axis) forces[3 * i + axis] = force[axis];
    }
  }
#endif
};

Problem make_problem(Scale scale) {
  const int count = scale.of(132 * 1024, tile_len);
  return {{count / tile_len},
          {tile_len},
          {output<float>(3 * count), input(Random().fractions<float>(4 * count)), count},
          {1e-3}};
}

const bool added = add_workload<Gravity>("nbody", make_problem);

}  // namespace
}  // namespace bench::nbody
