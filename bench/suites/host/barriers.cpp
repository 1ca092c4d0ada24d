// Kernels with barriers, against the same in OpenCL C.
#include "data.hpp"
#include "pocl.hpp"

namespace bench::host {
namespace {

constexpr int group = 256;

struct alignas(16) Body {
  float x, y, z, mass;
};

[[cube::kernel]] void attract(cube::Array<float>& forces, const cube::Array<Body>& bodies,
                              int count) {
  cube::SharedMemory<Body> tile(group);
  const std::size_t i = cube::absolute_pos();
  const Body own = bodies[i];
  float fx = 0, fy = 0, fz = 0;
  for (int first = 0; first < count; first += group) {
    tile[cube::unit_pos()] = bodies[first + cube::unit_pos()];
    cube::sync_cube();
    for (int j = 0; j < group; ++j) {
      const float x = tile[j].x - own.x, y = tile[j].y - own.y, z = tile[j].z - own.z;
      const float nearness = 1 / std::sqrt(x * x + y * y + z * z + 1e-2F);
      const float strength = tile[j].mass * nearness * nearness * nearness;
      fx += x * strength;
      fy += y * strength;
      fz += z * strength;
    }
    cube::sync_cube();
  }
  forces[3 * i] = fx;
  forces[3 * i + 1] = fy;
  forces[3 * i + 2] = fz;
}

constexpr const char* attract_in_opencl = R"(
kernel void run(global float* forces, global const float4* bodies, int count) {
  local float4 tile[256];
  const size_t i = get_global_id(0);
  const float4 own = bodies[i];
  float fx = 0, fy = 0, fz = 0;
  for (int first = 0; first < count; first += 256) {
    tile[get_local_id(0)] = bodies[first + get_local_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int j = 0; j < 256; ++j) {
      const float x = tile[j].x - own.x, y = tile[j].y - own.y, z = tile[j].z - own.z;
      const float nearness = 1 / sqrt(x * x + y * y + z * z + 1e-2f);
      const float strength = tile[j].w * nearness * nearness * nearness;
      fx += x * strength;
      fy += y * strength;
      fz += z * strength;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  forces[3 * i] = fx;
  forces[3 * i + 1] = fy;
  forces[3 * i + 2] = fz;
})";

[[cube::kernel]] void sum_in_tree(cube::Array<float>& sums, const cube::Array<float>& items) {
  cube::SharedMemory<float> partial(group);
  const unsigned own = cube::unit_pos();
  partial[own] = items[cube::absolute_pos()];
  cube::sync_cube();
  for (unsigned half = group / 2; half > 0; half /= 2) {
    if (own < half) partial[own] += partial[own + half];
    cube::sync_cube();
  }
  if (own == 0) sums[cube::cube_pos()] = partial[0];
}

constexpr const char* sum_in_opencl = R"(
kernel void run(global float* sums, global const float* items) {
  local float partial[256];
  const unsigned own = get_local_id(0);
  partial[own] = items[get_global_id(0)];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (unsigned half_size = 128; half_size > 0; half_size /= 2) {
    if (own < half_size) partial[own] += partial[own + half_size];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (own == 0) sums[get_group_id(0)] = partial[0];
})";

void compare(const Contests& contests, const std::string& name, const Work& ours, const Work& peer,
             const cube::Array<float>& output, double tolerance) {
  contests.run("barriers/" + name, "PoCL", ours, peer, [&] {
    const std::vector<float> results = contests.client.read(output);
    contests.client.clear(output);
    peer();
    require_close(results, tolerance, [&](std::size_t i) { return pointer_to(output)[i]; });
  });
}

}  // namespace

void barriers(const Contests& contests) {
  const cube::Client& client = contests.client;
  constexpr int count = 8192;
  const auto numbers = random_array<float>(client, 4 * count, 1);
  const auto bodies = client.wrap(reinterpret_cast<Body*>(pointer_to(numbers)), count);
  const auto forces = client.empty<float>(3 * count);
  compare(
      contests, "nbody",
      [&] { cube::launch<attract>(client, count / group, group, forces, bodies, count); },
      bind_pocl_launch(contests.threads(), attract_in_opencl, count / group, group,
                       {forces, numbers, count}),
      forces, 1e-2);

  const auto items = random_array<float>(client, std::size_t{1} << 24, 2);
  const auto sums = client.empty<float>(items.len() / group);
  compare(
      contests, "tree_sum",
      [&] { cube::launch<sum_in_tree>(client, sums.len(), group, sums, items); },
      bind_pocl_launch(contests.threads(), sum_in_opencl, sums.len(), group, {sums, items}), sums,
      0);
}

}  // namespace bench::host
