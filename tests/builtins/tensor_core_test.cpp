// Products on tensor cores. A is m×k and B is k×n, both row-major, and their numbers are small.
#include "builtins/builtins.hpp"

namespace {

using namespace cube;
using testing::HasSubstr;
using wgmma::Major;

template <class A, class B, class Sum>
struct Problem {
  Problem(unsigned m, unsigned n, unsigned k, int start = 0)
      : expected(std::size_t{m} * n, static_cast<float>(start)) {
    const auto left = test::small_numbers<A>(m * k, 1, std::is_unsigned_v<A> ? 0 : -3);
    const auto right = test::small_numbers<B>(k * n, 2, std::is_unsigned_v<B> ? 0 : -3);
    const std::vector<float> x = test::as_floats(left), y = test::as_floats(right);
    for (unsigned i = 0; i < m * n; ++i) {
      for (unsigned j = 0; j < k; ++j) expected[i] += x[i / n * k + j] * y[j * n + i % n];
    }
    a = test::array_of(left);
    b = test::array_of(right);
    c = test::zeros<Sum>(expected.size());
  }

  [[nodiscard]] bool is_solved() const { return test::as_floats(test::read(c)) == expected; }

  Array<A> a;
  Array<B> b;
  Array<Sum> c;
  std::vector<float> expected;
};

/// B goes through shared memory, where it is column-major.
template <class T, class Sum, unsigned M, unsigned N>
[[cube::kernel]] void multiply_fragments(const Array<T>& a, const Array<T>& b, Array<Sum>& c) {
  SharedMemory<T> turned(N * 16);
  for (unsigned i = unit_pos(); i < N * 16; i += 32) turned[i % N * 16 + i / N] = b[i];
  sync_plane();
  cmma::MatrixA<T, M, N, 16> left{};
  cmma::MatrixB<T, M, N, 16, cmma::Layout::ColumnMajor> right{};
  cmma::Accumulator<Sum, M, N, 16> sums{};
  cmma::fill(sums, Sum(5));
  cmma::load(left, a, 16);
  cmma::load(right, turned, 16);
  cmma::execute(left, right, sums, sums);
  cmma::store(c.as_slice_mut(), sums, N);
}

template <class T, class Sum, unsigned M, unsigned N>
bool fragments_multiply() {
  const Problem<T, T, Sum> problem(M, N, 16, 5);
  test::launch_cube<multiply_fragments<T, Sum, M, N>>(32, problem.a, problem.b, problem.c);
  return problem.is_solved();
}

TEST(Fragments, MultiplyInEveryShape) {
  SKIP_WITHOUT(TensorCores);
  EXPECT_TRUE((fragments_multiply<f16, float, 16, 16>()));
  EXPECT_TRUE((fragments_multiply<bf16, float, 32, 8>()));
  EXPECT_TRUE((fragments_multiply<f16, f16, 8, 32>()));
}

template <class T>
Line<T> share_of_a(const Array<T>& a, unsigned first_row, unsigned first_column, unsigned k) {
  auto share = Line<T>::filled(mma::a_width<T>, T(0));
  for (const unsigned lane : unroll(mma::a_width<T>)) {
    const auto [row, column] = mma::position_in_a<T>(lane);
    share[lane] = a[(first_row + row) * k + first_column + column];
  }
  return share;
}

template <class A, class B, class Sum>
[[cube::kernel]] void multiply_in_plane(const Array<A>& a, const Array<B>& b, Array<Sum>& c) {
  auto right = Line<B>::filled(mma::b_width<B>, B(0));
  for (const unsigned lane : unroll(mma::b_width<B>)) {
    const auto [row, column] = mma::position_in_b<B>(lane);
    right[lane] = b[row * mma::columns + column];
  }
  const Line<Sum> sums = mma::execute(share_of_a(a, 0, 0, mma::depth<A>), right, Line<Sum>(Sum(5)));
  for (const unsigned lane : unroll(mma::sum_width)) {
    const auto [row, column] = mma::position_in_sum(lane);
    c[row * mma::columns + column] = sums[lane];
  }
}

template <class A, class B, class Sum>
bool plane_multiplies() {
  const Problem<A, B, Sum> problem(mma::rows, mma::columns, mma::depth<A>, 5);
  test::launch_cube<multiply_in_plane<A, B, Sum>>(32, problem.a, problem.b, problem.c);
  return problem.is_solved();
}

TEST(Mma, MultipliesAtTheStatedLanePositions) {
  SKIP_WITHOUT(TensorCores);
  EXPECT_TRUE((plane_multiplies<f16, f16, f16>()));
  EXPECT_TRUE((plane_multiplies<bf16, bf16, float>()));
  EXPECT_TRUE((plane_multiplies<tf32, tf32, float>()));
  EXPECT_TRUE((plane_multiplies<std::int8_t, std::uint8_t, int>()));
}

TEST(Mma, MultipliesFp8) {
  SKIP_WITHOUT(Fp8Mma);
  EXPECT_TRUE((plane_multiplies<e4m3, e5m2, float>()));
}

/// Row r of the matrices is the r-th 16 bytes from the end of the memory.
template <class T>
[[cube::kernel]] void move_matrices([[cube::comptime]] bool stores,
                                    [[cube::comptime]] unsigned count,
                                    [[cube::comptime]] bool transposed, Array<T>& rows,
                                    Array<Line<T>>& lines) {
  constexpr unsigned columns = 16 / sizeof(T);
  SharedMemory<T> shared(8 * count * columns);
  T& row = shared[(8 * count - 1 - unit_pos()) * columns];
  for (unsigned i = unit_pos(); i < shared.len() && !stores; i += 32) shared[i] = rows[i];
  if (stores) mma::store_matrices(row, lines[unit_pos()], transposed);
  sync_plane();
  if (!stores) lines[unit_pos()] = mma::load_matrices(row, count, transposed);
  for (unsigned i = unit_pos(); i < shared.len() && stores; i += 32) rows[i] = shared[i];
}

template <class T>
void expect_matrices(bool stores, unsigned count, bool transposed) {
  constexpr unsigned columns = 16 / sizeof(T), run = columns / 4;
  const std::vector<T> rows = test::iota<T>(8 * count * columns, 1);
  std::vector<T> lines;
  for (unsigned unit = 0; unit < 32; ++unit) {
    for (unsigned lane = 0; lane < count * run; ++lane) {
      unsigned row = unit / 4, column = unit % 4 * run + lane % run;
      if (transposed) std::swap(row, column);
      lines.push_back(rows[(8 * count - 1 - (lane / run * 8 + row)) * columns + column]);
    }
  }
  const auto out = test::zeros<T>(rows.size());
  test::launch_cube<move_matrices<T>>(32, stores, count, transposed,
                                      stores ? out : test::array_of(rows),
                                      (stores ? test::array_of(lines) : out).as_lines(count * run));
  EXPECT_EQ(test::as_floats(test::read(out)), test::as_floats(stores ? rows : lines))
      << count << " matrices";
}

void expect_every_form(bool stores) {
  expect_matrices<f16>(stores, 4, false);
  expect_matrices<f16>(stores, 2, true);
  expect_matrices<float>(stores, 1, false);
  expect_matrices<std::uint8_t>(stores, 1, false);
}

TEST(Mma, LoadsMatrices) {
  SKIP_WITHOUT(TensorCores);
  expect_every_form(false);
}

TEST(Mma, StoresMatrices) {
  SKIP_WITHOUT(StoreMatrices);
  expect_every_form(true);
}

/// Copies a matrix into the layout of a tile, as tensor maps would.
template <class T>
wgmma::Tile<T> stage(const Array<T>& matrix, unsigned mn_stride, unsigned k_stride,
                     [[cube::comptime]] wgmma::TileLayout layout) {
  SharedMemory<T> shared(layout.mn * layout.k, AlignedTo{swizzle_period(layout.swizzle)});
  const bool by_k = layout.major == Major::K;
  const unsigned width = swizzle_span(layout.swizzle) / sizeof(T);
  for (unsigned i = unit_pos(); i < shared.len(); i += cube_dim()) {
    const unsigned mn = i / layout.k, k = i % layout.k;
    const unsigned along = by_k ? k : mn;
    const unsigned row = along / width * (by_k ? layout.mn : layout.k) + (by_k ? mn : k);
    const unsigned byte = swizzled_byte(layout.swizzle, (row * width + along % width) * sizeof(T));
    shared[byte / sizeof(T)] = matrix[mn * mn_stride + k * k_stride];
  }
  return {shared, layout};
}

struct GroupSetup {
  unsigned n = 64;
  SwizzleMode swizzle = SwizzleMode::B128;
  Major a_major = Major::K, b_major = Major::K;
  bool a_in_registers = false;
  /// How many accumulators the columns are shared among.
  unsigned parts = 1;
};

/// Two groups each take 64 rows. The first product of the second group replaces what was written.
template <class A, class B, class Sum>
[[cube::kernel]] void multiply_in_groups([[cube::comptime]] GroupSetup setup, const Array<A>& a,
                                         const Array<B>& b, Array<Sum>& c) {
  constexpr unsigned depth = wgmma::depth<A>, k = 8 * depth;
  const auto left = stage(a, k, 1, {128, k, setup.a_major, setup.swizzle});
  const auto right = stage(b, 1, setup.n, {setup.n, k, setup.b_major, setup.swizzle});
  fence_async();
  sync_cube();
  const unsigned group = unit_pos() / wgmma::group_units;
  const unsigned columns = setup.n / setup.parts;
  for (unsigned first = 0; first < setup.n; first += columns) {
    wgmma::Accumulator<Sum> sums(columns);
    sums.write(Sum(5));
    for (unsigned step = 0; step < k; step += depth) {
      const bool accumulate = step != 0 || group == 0;
      if (setup.a_in_registers) {
        Line<A> share = share_of_a(a, 16 * plane_pos(), step, k);
        wgmma::fence(share);
        sums.execute(share, right.at(first, step), accumulate);
      } else {
        wgmma::fence();
        sums.execute(left.at(group * wgmma::rows, step), right.at(first, step), accumulate);
      }
      wgmma::commit();
      wgmma::wait();
    }
    for (const unsigned lane : unroll(sums.width())) {
      const auto [row, column] = sums.position(lane);
      c[(group * wgmma::rows + row) * setup.n + first + column] =
          sums[lane] - Sum(group == 0 ? 5 : 0);
    }
  }
}

template <class A, class B = A, class Sum = float>
bool groups_multiply(const GroupSetup& setup) {
  const Problem<A, B, Sum> problem(128, setup.n, 8 * wgmma::depth<A>);
  test::launch_cube<multiply_in_groups<A, B, Sum>>(256, setup, problem.a, problem.b, problem.c);
  return problem.is_solved();
}

TEST(Wgmma, MultipliesEveryShape) {
  SKIP_WITHOUT(Wgmma);
  for (unsigned n = 8; n <= 256; n += test::on_gpu() ? 8 : 248) {
    EXPECT_TRUE(groups_multiply<bf16>({n})) << "n = " << n;
  }
}

TEST(Wgmma, ReadsEveryLayout) {
  SKIP_WITHOUT(Wgmma);
  using enum SwizzleMode;
  for (const SwizzleMode swizzle : {None, B32, B64, B128}) {
    EXPECT_TRUE(groups_multiply<bf16>({128, swizzle, Major::MN, Major::K, false, 4}))
        << swizzle_span(swizzle);
    EXPECT_TRUE(groups_multiply<bf16>(
        {128, swizzle, Major::K, Major::MN, false, swizzle == B128 ? 4U : 1U}))
        << swizzle_span(swizzle);
  }
}

TEST(Wgmma, MultipliesEveryTypeFromSharedMemoryAndRegisters) {
  SKIP_WITHOUT(Wgmma);
  for (const bool in_registers : {false, true}) {
    const GroupSetup setup{.n = 16, .a_in_registers = in_registers};
    EXPECT_TRUE((groups_multiply<f16, f16, f16>(setup)));
    EXPECT_TRUE(groups_multiply<tf32>(setup));
    EXPECT_TRUE((groups_multiply<e4m3, e5m2>(setup)));
    EXPECT_TRUE((groups_multiply<std::int8_t, std::int8_t, int>(setup)));
  }
}

TEST(Wgmma, RefusesWhatTheHardwareCannotDo) {
  SKIP_WITHOUT(Wgmma);
  EXPECT_THAT(test::error_from([] { groups_multiply<bf16>({20}); }),
              HasSubstr("multiple of 8 up to 256, and are 20"));
  EXPECT_THAT(test::error_from([] { groups_multiply<tf32>({.b_major = Major::MN}); }),
              HasSubstr("only a tile of 16-bit"));
  EXPECT_THAT(test::error_from([] { groups_multiply<bf16>({.n = 32, .b_major = Major::MN}); }),
              HasSubstr("in whole boxes"));
}

}  // namespace
