// Kernels that are compiled in one file and launched from another.
#include "library/sample.hpp"
#include "support/device.hpp"

namespace {

using testing::ElementsAre;

/// The library has never seen this type.
struct Ramp final : Signal {
  Ramp(cube::Array<int> starts, int rise) : offsets(std::move(starts)), slope(rise) {}
  [[nodiscard]] int at(unsigned time) const override {
    return offsets[time % 2] + slope * static_cast<int>(time);
  }
  cube::Array<int> offsets;
  int slope;
};

TEST(StaticLibrary, ItsKernelTakesABoxOfATypeThatOnlyThisFileDefines) {
  const auto samples = test::zeros<int>(4);
  test::launch_cube<sample>(4, Ramp(test::array_of<int>({100, 200}), 3), samples);
  EXPECT_THAT(test::read(samples), ElementsAre(100, 203, 106, 209));
}

TEST(StaticLibrary, ItsExplicitInstantiationsCanBeLaunched) {
  const auto items = test::array_of<int>({1, -2});
  test::launch_cube<negate<int>>(2, items);
  EXPECT_THAT(test::read(items), ElementsAre(-1, 2));
}

TEST(SharedLibraries, EachRunsItsOwnKernelOfOneName) {
  EXPECT_EQ(identity_of_first(test::client()), 1);
  EXPECT_EQ(identity_of_second(test::client()), 2);
}

}  // namespace
