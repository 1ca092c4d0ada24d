// Twins written by hand, and the handles that they use.
#include "support/device.hpp"

namespace {

using cube::Array;
using cube::ExpandElement;
using cube::ExpandElementTyped;
using cube::Line;
using cube::Op;
using cube::Scope;
using test::array_of;
using test::launch_cube;
using test::read;
using test::zeros;
using testing::ElementsAre;
using testing::HasSubstr;

// Each host body below gives another result than its twin, to show which of them ran.

int which(int /*number*/) { return 0; }
int which(float /*number*/) { return 7; }
ExpandElementTyped<int> __expand_which(Scope& /*scope*/, ExpandElementTyped<int> number) {
  const std::optional<int> known = number.constant();
  return known ? ExpandElementTyped<int>::from_lit(*known + 0.9) : ExpandElementTyped<int>(-1);
}

struct Gauge {
  explicit Gauge(int start) : level(start) {}
  [[nodiscard]] int doubled() const { return level; }
  static ExpandElementTyped<int> __expand_doubled_method(Scope& scope,
                                                         ExpandElementTyped<Gauge> self);
  int level;
};

int level_of(const Gauge& gauge) { return gauge.level; }

ExpandElementTyped<int> Gauge::__expand_doubled_method(Scope& scope,
                                                       ExpandElementTyped<Gauge> self) {
  const ExpandElement level = cube::expand<level_of>(scope, self);
  return cube::twin::apply(scope, Op::Add, level, level);
}

[[cube::kernel]] void call_replaced(Array<int>& out, int number) {
  out[0] = which(5);
  out[1] = which(number);
  out[2] = which(1.0F);
  out[3] = Gauge(number).doubled();
}

TEST(HandWrittenTwin, ReplacesTheFunctionOfItsOwnSignature) {
  const auto out = zeros<int>(4);
  launch_cube<call_replaced>(1, out, 21);
  EXPECT_THAT(read(out), ElementsAre(5, -1, 7, 42));
}

template <class T>
T step(T number) {
  return number % 2 == 0 ? number / 2 : 3 * number + 1;
}

template <class T>
T steps_to_one(T /*start*/) {
  return 0;
}

template <class T>
ExpandElementTyped<T> __expand_steps_to_one(Scope& scope, ExpandElementTyped<T> start) {
  using cube::twin::apply;
  const ExpandElementTyped<T> one = 1;
  cube::twin::check(scope, apply(scope, Op::GreaterEqual, start, one), "start {must} be positive");
  const auto number = start.into_mut(scope);
  const auto count = ExpandElementTyped<T>(0).into_mut(scope);
  cube::twin::loop(scope, [&] {
    if (!cube::twin::loop_while(scope, apply(scope, Op::Greater, number.read(scope), one))) return;
    number.write(scope, cube::expand<step<T>>(scope, number.read(scope)));
    count.write(scope, apply(scope, Op::Add, count.read(scope), one));
  });
  return count.read(scope);
}

constexpr unsigned collatz_line = __LINE__ + 1;
[[cube::kernel]] void collatz(Array<long>& item) { item[0] = steps_to_one(item[0]); }

TEST(HandWrittenTwin, LoopsChecksAndCallsKernelCode) {
  const auto item = array_of<long>({27});
  launch_cube<collatz>(1, item);
  EXPECT_THAT(read(item), ElementsAre(111));
  EXPECT_THAT(test::error_from([] { launch_cube<collatz>(1, zeros<long>(1)); }),
              test::is_error_at(collatz_line, "start {must} be positive"));
}

void set(cube::SliceMut<std::size_t> out, std::size_t i, std::size_t value) { out[i] = value; }
std::size_t first_of(const cube::Slice<std::size_t>& items) { return items[0]; }
std::size_t last_lane(const Line<std::size_t>& line) { return line[line.width() - 1]; }

using Grid = cube::Tensor<std::size_t>;

void describe(const Grid& /*grid*/, Array<std::size_t>& /*out*/, std::size_t /*axis*/) {}

void __expand_describe(Scope& scope, ExpandElementTyped<Grid> grid,
                       ExpandElementTyped<Array<std::size_t>&> out,
                       ExpandElementTyped<std::size_t> axis) {
  const auto lines = grid.vectorize(scope, 1);
  const ExpandElementTyped<std::size_t> facts[] = {
      grid.len(scope),
      grid.rank(scope),
      grid.shape(scope, axis),
      lines.stride(scope, 0),
      grid.slice(scope, 2, 7).len(scope),
      cube::expand<first_of>(scope, grid.as_slice(scope).slice(scope, 2, 7).slice(scope, axis, 3)),
      cube::expand<last_lane>(scope, grid.to_vectorized(scope, 3)),
      cube::expand<last_lane>(scope, axis.clone_unchecked().vectorize(scope, 4)),
      axis.vectorize(scope, 4).vectorization_factor(scope),
      lines.vectorization_factor(scope) + axis.vectorization_factor(scope)};
  for (std::size_t i = 0; i < std::size(facts); ++i) {
    cube::expand<set>(scope, out.slice_mut(scope, i, i + 1), 0, facts[i]);
  }
  cube::expand<set>(scope, out.as_slice_mut(scope), 10, 77);
  cube::expand<set>(scope, grid.slice_mut_unsafe(scope, 4, 6), 1, 55);
  cube::expand<set>(scope, grid.as_slice_mut_unsafe(scope), 7, 66);
}

template <class Handle>
concept OffersWriteAccess = requires(Handle handle, Scope& scope) { handle.as_slice_mut(scope); };
static_assert(!OffersWriteAccess<ExpandElementTyped<Array<int>>>);
static_assert(OffersWriteAccess<ExpandElementTyped<Array<int>&>>);
static_assert(OffersWriteAccess<ExpandElementTyped<cube::SliceMut<int>>>);

[[cube::kernel]] void describe_grid(const Grid& grid, Array<std::size_t>& out, std::size_t axis) {
  describe(grid, out, axis);
}

TEST(ExpandElementTyped, ReachesContainersAndTheirMetadata) {
  const Grid grid(array_of<std::size_t>({10, 11, 12, 13, 14, 15, 16, 17}), {2, 3}, {4, 1});
  const auto out = zeros<std::size_t>(11);
  launch_cube<describe_grid>(1, grid, out, 1);
  EXPECT_THAT(read(out), ElementsAre(8, 2, 3, 4, 5, 13, 12, 1, 4, 2, 77));
  EXPECT_THAT(read(grid), ElementsAre(10, 11, 12, 13, 14, 55, 16, 66));
}

std::size_t lines_in_shared(const cube::SharedMemory<float>& /*memory*/) { return 0; }
ExpandElementTyped<std::size_t> __expand_lines_in_shared(
    Scope& scope, ExpandElementTyped<cube::SharedMemory<float>> memory) {
  const auto lines = memory.vectorize(scope, 4);
  return 100 * lines.len(scope).constant().value() + lines.vectorization_factor(scope);
}

[[cube::kernel]] void regroup_shared(Array<std::size_t>& out) {
  out[0] = lines_in_shared(cube::SharedMemory<float>(24));
}

TEST(ExpandElementTyped, SeesAContainerAsWiderLines) {
  const auto out = zeros<std::size_t>(1);
  launch_cube<regroup_shared>(1, out);
  EXPECT_THAT(read(out), ElementsAre(604));
}

struct Cursor {
  cube::SliceMut<int> items;
  int position;
  [[cube::comptime]] int stride;
};

void write_ahead(Cursor& cursor) {
  for (const int i : cube::unroll(cursor.stride)) cursor.position += i + 1;
  cursor.items[cursor.position] = 9;
}

void write_through_copy(Cursor& /*cursor*/) {}
void __expand_write_through_copy(Scope& scope, ExpandElementTyped<Cursor&> cursor) {
  cursor.set_debug_name(scope, "probe");
  cube::expand<write_ahead>(scope, cursor.into_mut(scope));
}

[[cube::kernel]] void copy_cursor(Array<int>& items) {
  Cursor cursor{items.as_slice_mut(), items[0] + 1, 2};
  write_through_copy(cursor);
  items[1] = cursor.position;
}

TEST(ExpandElementTyped, IntoMutCopiesNumbersAndSharesContainers) {
  const auto items = zeros<int>(5);
  launch_cube<copy_cursor>(1, items);
  EXPECT_THAT(read(items), ElementsAre(0, 1, 0, 0, 9));
  EXPECT_THAT(cube::inspect<copy_cursor>("sm_80", 1, 1, items).cuda(), HasSubstr("probe_position"));
}

}  // namespace
