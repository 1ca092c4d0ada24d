// Eigen, with its SIMD and its assertions on.
#include <eigen3/Eigen/LU>

#include "support/native.hpp"

namespace {

using test::u64;

TEST(Eigen, InvertsAMatrix) {
  const auto inverse_sum = [](u64 x, u64 y) {
    Eigen::Matrix<double, 5, 5> m = Eigen::Matrix<double, 5, 5>::Identity() * 2;
    for (int i = 0; i < 25; ++i)
      m(i) += static_cast<double>(x >> i & 3) * 0.37 - static_cast<double>(y >> i & 1) * 0.21;
    const Eigen::Vector4f v(static_cast<float>(x % 5), static_cast<float>(y % 7), 1, 2);
    return m.inverse().sum() + v.cwiseMax(2.0F).dot(v);
  };
  EXPECT_TRUE(
      test::same_as_native(inverse_sum, [](double a, double b) { return std::abs(a - b) < 1e-9; }));
}

[[cube::kernel]] void stretch(cube::Array<Eigen::Vector3f>& points, const Eigen::Vector3f& by) {
  Eigen::Vector3f& point = points[cube::unit_pos()];
  point = point.cwiseProduct(by);
}

TEST(Eigen, VectorsAreItemsAndArguments) {
  const auto points = test::array_of<Eigen::Vector3f>({{1, 2, 3}, {4, 5, 6}});
  test::launch_cube<stretch>(2, points, Eigen::Vector3f(2, 0, -1));
  EXPECT_THAT(test::read(points),
              testing::ElementsAre(Eigen::Vector3f(2, 0, -3), Eigen::Vector3f(8, 0, -6)));
}

}  // namespace
