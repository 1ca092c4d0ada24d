// Erased tensors, and a library's kernel that takes them.
#include "std/library/scale_lines.hpp"
#include "std/support.hpp"

namespace {

using cube::ErasedTensor;
using cube::Line;
using cube::View;
using cube::ViewMut;
using test::counting;
using test::error_from;
using test::for_each_unit;
using test::is_error_at;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

/// Reverses the lines of its source.
struct Reversed {
  std::size_t len;

  [[nodiscard]] std::size_t shape() const { return len; }
  [[nodiscard]] std::size_t to_source_pos(std::size_t i) const { return len - 1 - i; }
};

/// A sink with no memory of its own: it keeps the sum of each line.
struct LineSums {
  cube::SliceMut<float> sums;
  std::uint32_t width;

  [[nodiscard]] std::uint32_t vector_size() const { return width; }
  [[nodiscard]] std::size_t lines() const { return sums.len(); }
  void write_line(std::size_t i, const Line<float>& line) const {
    float sum = 0;
    for (const unsigned lane : cube::unroll(line.width())) sum += line[lane];
    sums[i] = sum;
  }
};

/// A source with none: each lane of a line is its index.
struct Indices {
  std::size_t count;

  [[nodiscard]] static std::uint32_t vector_size() { return 2; }
  [[nodiscard]] std::size_t lines() const { return count; }
  [[nodiscard]] static Line<float> read_line(std::size_t i) {
    return Line<float>::filled(2, static_cast<float>(i));
  }
};

using Source = ErasedTensor<float, cube::ReadOnly>;
using Sink = ErasedTensor<float, cube::WriteOnly>;
using Both = ErasedTensor<float, cube::ReadWrite>;

template <class Tensor>
concept CanRead = requires(Tensor tensor) { tensor.read_line(0); };
template <class Tensor>
concept CanWrite = requires(Tensor tensor, Line<float> line) { tensor.write_line(0, line); };

static_assert(CanRead<Source> && !CanRead<Sink> && CanRead<Both>);
static_assert(!CanWrite<Source> && CanWrite<Sink> && CanWrite<Both>);
static_assert(std::constructible_from<Source, Indices> && !std::constructible_from<Sink, Indices>);
static_assert(std::constructible_from<Sink, LineSums> && !std::constructible_from<Both, LineSums>);
static_assert(!std::constructible_from<Sink, cube::ErasedView<float>>);
static_assert(!std::constructible_from<Source, cube::ErasedView<int>>);
static_assert(std::constructible_from<Source, cube::ErasedViewMut<float>> &&
              std::constructible_from<Sink, cube::ErasedViewMut<float>> &&
              std::constructible_from<Both, cube::ErasedViewMut<float>>);
static_assert(!std::constructible_from<ViewMut<int>, cube::Slice<int>> &&
              !std::constructible_from<ViewMut<int>, View<int>>);

TEST(ErasedTensors, LetALibrarysKernelUseThisFilesLayoutAndSink) {
  const auto sums = zeros<float>(3);
  const View reversed(counting<float>(12).as_lines(4), Reversed{3});
  test::scale_lines(test::client(), reversed, LineSums{sums.as_slice_mut_unsafe(), 4}, 2);
  EXPECT_THAT(read(sums), ElementsAre(76, 44, 12));
}

TEST(ErasedTensors, BackViewsInTurn) {
  const auto out = zeros<float>(8);
  const Source indices = Indices{3};
  const Both memory = cube::ErasedViewMut(out.as_lines(2));
  const cube::ErasedViewMut again(memory.view_mut(Reversed{4}));
  test::scale_lines(test::client(), indices.view(), again, 10);
  EXPECT_THAT(read(out), ElementsAre(0, 0, 20, 20, 10, 10, 0, 0));

  const unsigned line = __LINE__ + 1;
  const auto take_slice = [memory](std::size_t) { (void)memory.view().as_linear_slice(); };
  EXPECT_THAT(error_from([&] { for_each_unit(1, take_slice); }),
              is_error_at(line, "only a view of memory has a linear slice"));
}

TEST(ErasedTensors, CheckAgainstTheirLines) {
  const auto out = counting<float>(6);
  const Both both = cube::ErasedViewMut(ViewMut(out.as_lines(2)).slice_mut(0, 2));
  EXPECT_EQ(both.lines(), 2);
  EXPECT_EQ(both.vector_size(), 2);
  const unsigned line = __LINE__ + 3;
  const auto add = [both, indices = Source(Indices{1})](std::size_t i) {
    const Line<float> sum = both.read_checked(i) + indices.read_masked(i, 10);
    both.write_line(i, sum);
  };
  EXPECT_THAT(error_from([&] { for_each_unit(3, add); }),
              is_error_at(line, "index 2 is out of range for length 2"));
  EXPECT_THAT(read(out), ElementsAre(0, 1, 12, 13, 4, 5));
}

TEST(ErasedTensors, RefuseALineOfAnotherWidth) {
  const LineSums sums{zeros<float>(1).as_slice_mut(), 4};
  EXPECT_THAT(
      error_from([&] { test::scale_lines(test::client(), zeros<float>(2).as_lines(2), sums, 1); }),
      HasSubstr("a line of width 2 does not fit an erased tensor of width 4"));
}

[[cube::kernel]] void copy_erased(const Source& source, const Sink& sink) {
  sink.write_line(cube::absolute_pos(), source.read_line(cube::absolute_pos()));
}

TEST(ErasedTensors, CompileToPlainLoadsAndStores) {
  const auto out = zeros<float>(16);
  const View chained = View(counting<float>(36).as_lines(4), test::RowMajor{3, 3})
                           .slice({1, 1}, {2, 2})
                           .view(test::Flattened{{2, 2}});
  const Source source = cube::ErasedView(chained);
  const Sink sink = cube::ErasedViewMut(out.as_lines(4));
  test::launch_cube<copy_erased>(4, source, sink);
  EXPECT_THAT(read(out),
              ElementsAre(16, 17, 18, 19, 20, 21, 22, 23, 28, 29, 30, 31, 32, 33, 34, 35));

  const cube::Expansion expansion =
      cube::inspect_unchecked<copy_erased>("sm_90a", 1, 4, source, sink);
  EXPECT_THAT(expansion.cuda(), Not(HasSubstr("if (")));
  SKIP_WITHOUT_NVRTC();
  for (const std::string& ptx :
       {expansion.ptx(), cube::inspect<copy_erased>("sm_90a", 1, 4, source, sink).ptx()}) {
    EXPECT_THAT(ptx, testing::ContainsRegex("ld\\.global[.a-z]*\\.v4"));
    EXPECT_THAT(ptx, Not(testing::AnyOf(HasSubstr(".local"), HasSubstr(".callprototype"))));
  }
  EXPECT_THAT(expansion.ptx(), Not(HasSubstr("call")));
}

}  // namespace
