// One step of a D2Q9 fluid on a torus, which bounces back from solid cells.
#include "portable.hpp"

namespace bench::lattice_boltzmann {
namespace {

struct StreamAndCollide {
  DEVICE void operator()(float* next, const float* now, const std::uint8_t* is_solid, int width,
                         int height, float omega) const {
    const int x = global_x();
    const int y = global_y();
    if (x >= width || y >= height) return;
    const int step_x[9] = {0, 1, 0, -1, 0, 1, -1, -1, 1};
    const int step_y[9] = {0, 0, 1, 0, -1, 1, 1, -1, -1};
    const int opposite[9] = {0, 3, 4, 1, 2, 7, 8, 5, 6};
    const float weights[9] = {4.0F / 9,  1.0F / 9,  1.0F / 9,  1.0F / 9, 1.0F / 9,
                              1.0F / 36, 1.0F / 36, 1.0F / 36, 1.0F / 36};
    const int cells = width * height;
    const int cell = y * width + x;

    float flows[9];
    for (int q = 0; q < 9; ++q) {
      const int from_x = (x - step_x[q] + width) % width;
      const int from_y = (y - step_y[q] + height) % height;
      flows[q] = now[q * cells + from_y * width + from_x];
    }
    if (is_solid[cell] != 0) {
      for (int q = 0; q < 9; ++q) next[q * cells + cell] = flows[opposite[q]];
      return;
    }

    float density = 0;
    float u = 0;
    float v = 0;
    for (int q = 0; q < 9; ++q) {
      density += flows[q];
      u += step_x[q] * flows[q];
      v += step_y[q] * flows[q];
    }
    u /= density;
    v /= density;
    for (int q = 0; q < 9; ++q) {
      const float along = 3 * (step_x[q] * u + step_y[q] * v);
      const float equilibrium =
          weights[q] * density * (1 + along + 0.5F * along * along - 1.5F * (u * u + v * v));
      next[q * cells + cell] = flows[q] + omega * (equilibrium - flows[q]);
    }
  }
};

Problem make_problem(Scale scale) {
  const int width = scale.of(3200, 1, 2);
  const int height = scale.of(1600, 1, 2);
  const int cells = width * height;
  std::vector<std::uint8_t> is_solid(cells);
  for (int cell = 0; cell < cells; ++cell) {
    const int x = cell % width - width / 4;
    const int y = cell / width - height / 2;
    is_solid[cell] = x * x + y * y < height * height / 64 ? 1 : 0;
  }
  return {{(width + 63) / 64, (height + 3) / 4},
          {64, 4},
          {output<float>(9 * cells), input(Random().fractions<float>(9 * cells)),
           input(std::move(is_solid)), width, height, 1.7F},
          {1e-4}};
}

const bool added = add_workload<StreamAndCollide>("lattice_boltzmann", make_problem);

}  // namespace
}  // namespace bench::lattice_boltzmann
