// Shuffles, votes, reductions and scans across a plane.
#include <algorithm>
#include <climits>

#include "builtins/builtins.hpp"

namespace {

using namespace cube;

using Moved = std::array<std::int64_t, 9>;

[[cube::kernel]] void move_across(const Array<std::int64_t>& in, Array<Moved>& out) {
  const std::int64_t x = in[unit_pos()];
  out[unit_pos()] = {plane_broadcast(x, 5),           plane_shuffle(x, unit_pos() * 3 % 8),
                     plane_shuffle_xor(x, 6),         plane_shuffle_up(x, 3),
                     plane_shuffle_down(x, 3),        plane_ballot(x % 3 == 0),
                     plane_all(unit_pos() != 33),     plane_any(unit_pos() == 33),
                     plane_sum(plane_elect() ? 1 : 0)};
}

TEST(Plane, ShufflesAndVotesStayWithinEachPlane) {
  for (const unsigned units : {64U, 40U}) {
    std::vector<std::int64_t> in(units);
    for (unsigned i = 0; i < units; ++i) in[i] = (i + 1) * -0x1'0000'0001;
    std::vector<Moved> expected;
    for (unsigned i = 0; i < units; ++i) {
      const unsigned first = i / 32 * 32;
      const unsigned end = std::min(first + 32, units);
      std::int64_t ballot = 0;
      for (unsigned j = first; j < end; ++j) ballot |= std::int64_t{in[j] % 3 == 0} << (j - first);
      expected.push_back({in[first + 5], in[first + i * 3 % 8], in[i ^ 6],
                          in[i < first + 3 ? i : i - 3], in[i + 3 < end ? i + 3 : i], ballot,
                          first == 0, first == 32, 1});
    }
    const auto out = test::zeros<Moved>(units);
    test::launch_cube<move_across>(units, test::array_of(in), out);
    EXPECT_EQ(test::read(out), expected) << units << " units";
  }
}

template <class T>
[[cube::kernel]] void combine_across(const Array<T>& in, Array<T>& out) {
  const T x = in[unit_pos()];
  const std::array results{plane_sum(x),     plane_inclusive_sum(x),     plane_exclusive_sum(x),
                           plane_product(x), plane_inclusive_product(x), plane_exclusive_product(x),
                           plane_min(x),     plane_inclusive_min(x),     plane_exclusive_min(x),
                           plane_max(x),     plane_inclusive_max(x),     plane_exclusive_max(x)};
  for (const unsigned i : unroll(12U)) out[i * cube_dim() + unit_pos()] = results[i];
}

/// What `combine_across` gives for lines of `width`, in a wider type.
std::vector<float> combinations(const std::vector<float>& in, unsigned width, float most,
                                float least) {
  const auto combine = [](unsigned how, float a, float b) {
    return std::array{a + b, a * b, std::min(a, b), std::max(a, b)}[how];
  };
  const std::size_t units = in.size() / width;
  std::vector<float> expected;
  for (unsigned i = 0; i < 12; ++i) {
    for (std::size_t at = 0; at < in.size(); ++at) {
      const std::size_t unit = at / width;
      const std::size_t first = unit / 32 * 32;
      const std::size_t end = std::array{std::min(first + 32, units), unit + 1, unit}[i % 3];
      float result = std::array{0.0F, 1.0F, most, least}[i / 3];
      for (std::size_t j = first; j < end; ++j)
        result = combine(i / 3, result, in[j * width + at % width]);
      expected.push_back(result);
    }
  }
  return expected;
}

/// Ones of both signs with a few twos, so that products stay small.
template <class T>
std::vector<T> factors(std::size_t count) {
  std::vector<T> numbers;
  for (const int pick : test::small_numbers<int>(count, 1, 0, 11)) {
    numbers.push_back(T((pick % 2 == 0 ? 1 : -1) * (pick < 2 ? 2 : 1)));
  }
  return numbers;
}

TEST(Plane, ReductionsAndScansOfNumbersCoverAPartialPlaneToo) {
  const auto in = factors<int>(53);
  const auto out = test::zeros<int>(12 * in.size());
  test::launch_cube<combine_across<int>>(in.size(), test::array_of(in), out);
  EXPECT_EQ(test::as_floats(test::read(out)),
            combinations(test::as_floats(in), 1, static_cast<float>(INT_MAX), INT_MIN));
}

TEST(Plane, ReductionsAndScansOfLinesGoLaneByLane) {
  const auto in = factors<f16>(2 * 64);
  const auto out = test::zeros<f16>(12 * in.size());
  test::launch_cube<combine_across<Line<f16>>>(64, test::array_of(in).as_lines(2), out.as_lines(2));
  EXPECT_EQ(test::as_floats(test::read(out)),
            combinations(test::as_floats(in), 2, INFINITY, -INFINITY));
}

}  // namespace
