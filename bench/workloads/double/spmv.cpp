// A sparse matrix in compressed rows, times a vector. A row has 8 to 39 entries, in a band.
#include "portable.hpp"

namespace bench::spmv {
namespace {

struct Multiply {
  DEVICE void operator()(double* y, const int* starts, const int* columns, const double* values,
                         const double* x) const {
    const int row = global_x();
    double sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; ++k) sum += values[k] * x[columns[k]];
    y[row] = sum;
  }
};

Problem make_problem(Scale scale) {
  const int rows = scale.of(1 << 20);
  Random random;
  std::vector<int> starts{0};
  std::vector<int> columns;
  for (int row = 0; row < rows; ++row) {
    for (int left = 8 + random.below(32); left > 0; --left) {
      columns.push_back((row + random.below(2048)) % rows);
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  const std::size_t entries = columns.size();
  return {{rows / 256},
          {256},
          {output<double>(rows), input(std::move(starts)), input(std::move(columns)),
           input(random.fractions<double>(entries)), input(random.fractions<double>(rows))},
          {1e-13}};
}

const bool added = add_workload<Multiply>("spmv", make_problem);

}  // namespace
}  // namespace bench::spmv
