// Eigen on a small symmetric matrix in each thread.
#if __has_include(<eigen3/Eigen/Core>)
#define EIGEN_DONT_VECTORIZE
#define EIGEN_DONT_PARALLELIZE
#define EIGEN_NO_DEBUG
#include <eigen3/Eigen/Eigenvalues>
#include <eigen3/Eigen/LU>

#include "portable.hpp"

namespace bench::eigen {
namespace {

template <int N>
using Matrix = Eigen::Matrix<double, N, N>;

template <int N>
DEVICE Matrix<N> load(const double* in) {
  return Eigen::Map<const Matrix<N>>(in + N * N * global_x());
}

template <int N>
DEVICE void store(double* out, const Matrix<N>& matrix) {
  Eigen::Map<Matrix<N>>(out + N * N * global_x()) = matrix;
}

struct Inverse {
  DEVICE void operator()(double* out, const double* in) const {
    store<3>(out, load<3>(in).inverse());
  }
};

struct Products {
  DEVICE void operator()(double* out, const double* in) const {
    const Matrix<6> a = load<6>(in);
    store<6>(out, a * a * a.transpose() + a);
  }
};

struct SquareRoot {
  DEVICE void operator()(double* out, const double* in) const {
    Eigen::SelfAdjointEigenSolver<Matrix<3>> solver;
    solver.computeDirect(load<3>(in));
    store<3>(out, solver.eigenvectors() * solver.eigenvalues().cwiseSqrt().asDiagonal() *
                      solver.eigenvectors().transpose());
  }
};

template <int N>
Problem make_problem(Scale scale) {
  const int count = scale.of(N == 3 ? 1 << 21 : 1 << 19);
  Random random;
  std::vector<double> numbers(std::size_t{N * N} * count);
  for (int matrix = 0; matrix < count; ++matrix) {
    double* items = &numbers[std::size_t{N * N} * matrix];
    for (int i = 0; i < N; ++i) {
      for (int j = 0; j <= i; ++j) {
        items[i * N + j] = items[j * N + i] = random.fraction() + (i == j ? N : 0);
      }
    }
  }
  return {
      {count / 128}, {128}, {output<double>(numbers.size()), input(std::move(numbers))}, {1e-8}};
}

const bool added = add_workload<Inverse>("eigen_inv3", make_problem<3>) &&
                   add_workload<Products>("eigen_mul6", make_problem<6>) &&
                   add_workload<SquareRoot>("eigen_direct3", make_problem<3>);

}  // namespace
}  // namespace bench::eigen
#endif
