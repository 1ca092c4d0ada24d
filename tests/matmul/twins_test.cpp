// Hand-written twins that use the twins of classes. Only the plugin declares their names.
#include <cube/matmul/levels.hpp>
#include <cube/std.hpp>

#include "support/device.hpp"

#if __has_attribute(cube_plugin)
namespace {

using namespace cube::matmul;
using cube::Array, cube::ExpandElementTyped, cube::Scope, cube::ViewMut;
using testing::ElementsAre;

// The bodies are for the host, and do nothing that a test could mistake for a twin's work.

void shift(const ViewMut<int>& /*view*/) {}
void __expand_shift(Scope& scope, cube::ViewMutExpand<int> view) {
  const auto part = view.__expand_slice_mut_method(scope, 1, 2);
  part.__expand_write_method(scope, 0, part.__expand_read_checked_method(scope, 1));
  cube::ViewMutExpand<int>::__expand_write(scope, view, 0, view.__expand_shape_method(scope));
  ViewMut<int>::__expand_write(scope, view, 3, 9);
}

TEST(ExpandNames, ReachTheMethodsOfAView) {
  const auto numbers = test::counting(4, 10);
  test::for_each_unit(1, [view = ViewMut<int>(numbers)](std::size_t /*i*/) { shift(view); });
  EXPECT_THAT(test::read(numbers), ElementsAre(4, 12, 12, 9));
}

template <class Tiling>
unsigned probe(const StridedStage<float, Tiling>& /*stage*/,
               const PartitionScheduler& /*scheduler*/) {
  return 0;
}
template <class Tiling>
ExpandElementTyped<unsigned> __expand_probe(Scope& scope, StridedStageExpand<float, Tiling> stage,
                                            PartitionSchedulerExpand scheduler) {
  const auto lines =
      stage.__expand_with_buffer_index_method(scope, 1).__expand_as_slice_method(scope, 4);
  const auto len = cube::twin::cast(scope, lines.__expand_len_method(scope), cube::Scalar::U32);
  return cube::twin::apply(scope, cube::Op::Add, len,
                           PartitionScheduler::__expand_map_n(scope, scheduler, 2));
}

[[cube::kernel]] void probe_parts(Array<unsigned>& out) {
  const StridedStage<float, StridedTiling> stage(StageIdent::Lhs, {8, 16, 2, 2, 2, 4});
  out[0] = probe(stage, PartitionScheduler(0, 1, {2, 3, 2}, PartitionSchedulerScheme::Naive));
}

TEST(ExpandNames, ReachStagesAndSchedulers) {
  const auto out = test::zeros<unsigned>(1);
  test::launch_cube<probe_parts>(1, out);
  EXPECT_THAT(test::read(out), ElementsAre(128 + 5));
}

struct Counter {
  explicit Counter(int start) : count(start) {}
  static int twice(int x) { return 2 * x; }
  void add(int step) { count += step; }
  int operator[](int times) const { return count * times; }

  [[nodiscard]] int last() const { return count; }
  static ExpandElementTyped<int> __expand_last(Scope& scope, CounterExpand self) {
    return self.__expand_index_method(scope, -1);
  }

  int count;
};

int count_on(Counter& /*counter*/) { return 0; }
ExpandElementTyped<int> __expand_count_on(Scope& scope, CounterExpand counter) {
  counter.__expand_add_method(scope, Counter::__expand_twice(scope, 3));
  const CounterExpand other(Counter::__expand_new(scope, 7));
  return other.__expand_index_method(scope, 2);
}

TEST(ExpandNames, ReachAnyClassAndItsStaticForms) {
  const auto out = test::zeros<int>(2);
  test::for_each_unit(1, [items = out.as_slice_mut_unsafe()](std::size_t /*i*/) {
    Counter counter(1);
    items[0] = count_on(counter);
    items[1] = counter.last();
  });
  EXPECT_THAT(test::read(out), ElementsAre(14, -7));
}

std::size_t measure(Array<int>& /*items*/) { return 0; }
ExpandElementTyped<std::size_t> __expand_measure(Scope& scope,
                                                 ExpandElementTyped<Array<int>&> items) {
  items.__expand_slice_mut_method(scope, 1, 3)
      .__expand_index_method(scope, 0)
      .write(scope, ExpandElementTyped<int>(5));
  return ExpandElementTyped<cube::Slice<int>>(items.slice_base(scope, 1, 4))
      .__expand_len_method(scope);
}

[[cube::kernel]] void measure_items(Array<int>& items) {
  items[0] = static_cast<int>(measure(items));
}

TEST(ExpandNames, IncludeCubeClsSpellingsForContainers) {
  const auto items = test::zeros<int>(4);
  test::launch_cube<measure_items>(1, items);
  EXPECT_THAT(test::read(items), ElementsAre(3, 5, 0, 0));
}

struct Macro {};
struct MacroExpand {
  [[nodiscard]] int __expand_own_method() const { return number; }
  int number = 8;
};
struct Tab {};
int TabExpand(int column) { return column * 4; }  // NOLINT(readability-identifier-naming)

TEST(ExpandNames, LeaveAProgramsOwnNamesAlone) {
  EXPECT_EQ(MacroExpand().__expand_own_method(), 8);
  EXPECT_EQ(TabExpand(2), 8);
}

}  // namespace
#endif
