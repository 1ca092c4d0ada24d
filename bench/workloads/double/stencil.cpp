// A stencil of seven points in a cube of side n. A thread takes one point, or a column.
#include "portable.hpp"

namespace bench::stencil {
namespace {

constexpr int column_height = 32;

struct Point {
  DEVICE void operator()(double* out, const double* in, int n) const {
    const int i = global_x();
    const int x = i % n;
    const int y = i / n % n;
    const int z = i / n / n;
    if (x < 1 || y < 1 || z < 1 || x >= n - 1 || y >= n - 1 || z >= n - 1) return;
    out[i] = 0.4 * in[i] +
             0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n]);
  }
};

struct Column {
  DEVICE void operator()(double* __restrict__ out, const double* __restrict__ in, int n) const {
    const int thread = global_x();
    const int x = thread % n;
    const int y = thread / n % n;
    const int bottom = thread / n / n * column_height;
    if (x < 1 || y < 1 || x >= n - 1 || y >= n - 1) return;
    for (int z = std::max(bottom, 1); z < std::min(bottom + column_height, n - 1); ++z) {
      const int i = (z * n + y) * n + x;
      out[i] = 0.4 * in[i] + 0.1 * (in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] +
                                    in[i + n * n]);
    }
  }
};

template <int PointsPerThread>
Problem make_problem(Scale scale) {
  const int n = scale.of(384, column_height, 3);
  const int points = n * n * n;
  return {{points / PointsPerThread / 256},
          {256},
          {output<double>(points), input(Random().fractions<double>(points)), n},
          {1e-14}};
}

const bool added = add_workload<Point>("stencil", make_problem<1>) &&
                   add_workload<Column>("stencil_column", make_problem<column_height>);

}  // namespace
}  // namespace bench::stencil
