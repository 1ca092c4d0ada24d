// The step of k-means that gives each point to its nearest centre.
#include "portable.hpp"

namespace bench::kmeans {
namespace {

struct Assign {
  DEVICE void operator()(int* labels, const float* points, const float* centres, int count, int k,
                         int dimensions) const {
    const int point = global_x();
    if (point >= count) return;
    int nearest = 0;
    float least = 1e30F;
    for (int centre = 0; centre < k; ++centre) {
      float distance = 0;
      for (int d = 0; d < dimensions; ++d) {
        const float gap = points[d * count + point] - centres[centre * dimensions + d];
        distance += gap * gap;
      }
      if (distance < least) {
        least = distance;
        nearest = centre;
      }
    }
    labels[point] = nearest;
  }
};

Problem make_problem(Scale scale) {
  constexpr int k = 50;
  constexpr int dimensions = 20;
  const int count = scale.of(1'000'000, 1);
  Random random;
  return {{(count + 255) / 256},
          {256},
          {output<int>(count), input(random.fractions<float>(count * dimensions)),
           input(random.fractions<float>(k * dimensions)), count, k, dimensions},
          {.outliers = 1e-4}};
}

const bool added = add_workload<Assign>("kmeans", make_problem);

}  // namespace
}  // namespace bench::kmeans
