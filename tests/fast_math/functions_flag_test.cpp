// Compiled with -fapprox-func.
#include "fast_math/support.hpp"

namespace {

TEST(ApproximateFunctionsFlag, ItLeavesDivisionAndProductsAlone) {
  EXPECT_EQ(test::ops_of([](float x, float y) { return (std::log(x) + y) / y; }),
            "FastLog2 Mul Add Div");
  EXPECT_EQ(test::ops_of([](float x, float) { return 1 / std::sqrt(x); }), "FastRsqrt");
}

}  // namespace
