// Eight kernels on Eigen's templates. With -DNATIVE they are plain functions.
#include <eigen3/Eigen/Dense>
#include <eigen3/Eigen/Geometry>

#ifdef NATIVE
#define KERNEL
using Items = float*;
#else
#include <cube/cube.hpp>
#define KERNEL [[cube::kernel]]
using Items = cube::Array<float>&;
#endif

namespace {

template <int Rows, int Columns = Rows>
Eigen::Matrix<float, Rows, Columns> matrix_at(Items items, int first) {
  return Eigen::Map<const Eigen::Matrix<float, Rows, Columns>>(&items[first]);
}

}  // namespace

KERNEL void product(Items items) {
  items[0] = (matrix_at<4>(items, 0) * matrix_at<4>(items, 16).transpose()).trace();
}

KERNEL void small_inverse(Items items) { items[0] = matrix_at<4>(items, 0).inverse().sum(); }

KERNEL void large_inverse(Items items) { items[0] = matrix_at<6>(items, 0).inverse().sum(); }

KERNEL void cholesky(Items items) {
  items[0] = matrix_at<3>(items, 0).ldlt().solve(matrix_at<3, 1>(items, 9)).norm();
}

KERNEL void least_squares(Items items) {
  items[0] = matrix_at<4, 3>(items, 0).householderQr().solve(matrix_at<4, 1>(items, 12)).sum();
}

KERNEL void singular_values(Items items) {
  items[0] = matrix_at<3>(items, 0).jacobiSvd().singularValues().maxCoeff();
}

KERNEL void eigenvalues(Items items) {
  Eigen::SelfAdjointEigenSolver<Eigen::Matrix3f> solver;
  items[0] = solver.computeDirect(matrix_at<3>(items, 0)).eigenvalues().minCoeff();
}

KERNEL void rotation(Items items) {
  const Eigen::Quaternionf turn(
      Eigen::AngleAxisf(items[0], matrix_at<3, 1>(items, 1).normalized()));
  const Eigen::Affine3f move =
      Eigen::Translation3f(matrix_at<3, 1>(items, 4)) * turn.slerp(0.5F, turn * turn);
  items[0] = (move * matrix_at<3, 1>(items, 7)).cross(Eigen::Vector3f::UnitX()).y();
}
