// The tile layer, by each engine that the device has.
#include <cube/tiles.hpp>
#include <functional>

#include "support/device.hpp"

namespace {

namespace tiles = cube::tiles;
using cube::Array, cube::f16, cube::Tensor;
using test::read;
using testing::ElementsAre, testing::HasSubstr;
using tiles::Engine, tiles::Position, tiles::RegisterTile;

class Tiles : public testing::TestWithParam<Engine> {
 protected:
  void SetUp() override {
    if (GetParam() == Engine::Wgmma) SKIP_WITHOUT(Wgmma);
    if (GetParam() == Engine::Mma) SKIP_WITHOUT(TensorCores);
  }
};

INSTANTIATE_TEST_SUITE_P(By, Tiles, testing::Values(Engine::Wgmma, Engine::Mma, Engine::Plain));

int number_at(unsigned row, unsigned column) {
  return static_cast<int>(row * 7 + column * column) % 11 - 5;
}

template <class T, class Function>
std::vector<T> matrix_of(unsigned rows, unsigned columns, const Function& function) {
  std::vector<T> numbers;
  for (unsigned i = 0; i < rows * columns; ++i)
    numbers.push_back(T(function(i / columns, i % columns)));
  return numbers;
}

[[cube::kernel]] void reduce(Array<int>& out, [[cube::comptime]] Engine engine) {
  const tiles::Group group{engine, 0};
  const auto tile = RegisterTile<int>::generated(
      {engine, 64, 40}, [](Position at) { return number_at(at.row, at.column); });
  const auto rows = tile.reduce_rows(std::plus<>());
  const auto columns = tile.reduce_columns(group, [](int a, int b) { return a + b; });
  (tile * rows + columns - tiles::row_numbers(group, 3) * tiles::column_numbers(group, 40))
      .map([&](int x, Position at) { return out[at.row * 40 + at.column] = x; });
}

TEST_P(Tiles, ReduceAndBroadcastAlongBothAxes) {
  const auto out = test::zeros<int>(64 * 40);
  test::launch_cube<reduce>(tiles::units_in_group(GetParam()), out, GetParam());
  EXPECT_EQ(read(out), matrix_of<int>(64, 40, [](unsigned row, unsigned column) {
              int of_row = 0, of_column = 0;
              for (unsigned i = 0; i < 40; ++i) of_row += number_at(row, i);
              for (unsigned i = 0; i < 64; ++i) of_column += number_at(i, column);
              return number_at(row, column) * of_row + of_column -
                     static_cast<int>((row + 3) * column);
            }));
}

/// Adds Aᵀ A to `out`, with A passing through registers and, transposed, shared memory.
[[cube::kernel]] void add_gram(const tiles::Source<f16>& a, const tiles::Target<float>& out,
                               [[cube::comptime]] tiles::Crew crew) {
  tiles::Pipeline<f16> pipeline(crew, a, 3);
  const tiles::SharedTile<f16> turned(tiles::TileLayout::of<f16>(crew.engine, 64, 64));
  const tiles::Writer<float> writer(crew, out);
  const unsigned rows = a.index().shape()[0];
  const auto load = [&] {
    for (unsigned row = 0; row < rows; row += 64) pipeline.load({row}, 8);
  };
  const auto work = [&](const tiles::Group& group) {
    tiles::Accumulator sums(group, 64);
    for (unsigned row = 0; row < rows; row += 64) {
      const auto tile = pipeline.take();
      tiles::store(tiles::load(group, tile), turned.transposed());
      if (crew.engine == Engine::Wgmma) cube::fence_async_shared();
      group.sync();
      sums.add(turned, tile);
      sums.add(tile.transposed(), turned.transposed());
      group.wait();
      pipeline.release();
      group.sync();
    }
    writer.add(group, sums.read(), {0});
    writer.finish(group);
  };
  crew.run(load, work);
}

TEST_P(Tiles, MultiplyInEitherOrientationWithZerosPastTheEdges) {
  constexpr unsigned rows = 210, columns = 48;
  const Tensor<f16> a(test::array_of(matrix_of<f16>(rows, columns, number_at)), {rows, columns});
  const Tensor<float> out(test::array_of(std::vector(44 * 44, 1.0F)), {44, 44});
  const tiles::Crew crew{GetParam(), 1};
  test::launch_cube<add_gram>(crew.units(), tiles::Source(GetParam(), a),
                              tiles::Target(GetParam(), out), crew);
  EXPECT_EQ(read(out), matrix_of<float>(44, 44, [](unsigned i, unsigned j) {
              int sum = 1;
              for (unsigned k = 0; k < rows && std::max(i, j) + 8 < columns; ++k)
                sum += 2 * number_at(k, i + 8) * number_at(k, j + 8);
              return sum;
            }));
}

[[cube::kernel]] void store_narrow(const tiles::Target<f16>& out,
                                   [[cube::comptime]] tiles::Crew crew) {
  const tiles::Writer<f16> writer(crew, out);
  crew.run([] {},
           [&](const tiles::Group& group) {
             const auto number = [](Position at) { return f16(number_at(at.row, at.column)); };
             writer.store(group, RegisterTile<f16>::generated({group.engine, 64, 48}, number), {0});
             writer.finish(group);
           });
}

TEST_P(Tiles, AreStoredThoughNarrowerThanTheirTargets) {
  const auto out = test::client().empty_tensor<f16>({50, 48});
  const tiles::Crew crew{GetParam(), 1};
  test::launch_cube<store_narrow>(crew.units(), tiles::Target(GetParam(), out), crew);
  EXPECT_EQ(read(out), matrix_of<f16>(50, 48, number_at));
}

[[cube::kernel]] void add_numbered(Array<int>& sums, const tiles::Spread& spread) {
  const auto index = [&](tiles::Position at) { return at.row * spread.columns + at.column; };
  tiles::RegisterTile<int>::generated(spread, index).for_each([&](int number, tiles::Position at) {
    cube::atomic_add(sums[index(at)], number + 1);
  });
}

TEST_P(Tiles, VisitEachPositionOnce) {
  for (const auto& [rows, columns] : {std::pair{64U, 16U}, {64U, 1U}, {1U, 16U}, {1U, 1U}}) {
    const tiles::Spread spread{GetParam(), rows, columns};
    const auto sums = test::zeros<int>(std::size_t{rows} * columns);
    test::launch_cube<add_numbered>(tiles::units_in_group(GetParam()), sums, spread);
    EXPECT_EQ(read(sums), read(test::counting(sums.len(), 1)));
  }
}

TEST(TileErrors, NameWhatDoesNotFit) {
  const auto tensor = test::client().empty_tensor<f16>({4, 12});
  EXPECT_THAT(test::error_from([&] { tiles::Source(Engine::Mma, tensor); }),
              HasSubstr("multiples of 8 numbers, and this tensor has the shape [4, 12]"));
  EXPECT_THAT(test::error_from([&] {
                test::for_each_unit(64, [](std::size_t /*i*/) {
                  const tiles::Group group{Engine::Plain, 0};
                  (void)(tiles::column_numbers(group, 8) + tiles::column_numbers(group, 16));
                });
              }),
              HasSubstr("tiles of 8 and of 16 columns do not broadcast"));
}

/// Each cube writes its own number where it has been, and when.
[[cube::kernel]] void visit(const tiles::Schedule& schedule, Array<unsigned>& visits,
                            unsigned columns) {
  unsigned turn = 0;
  for (const tiles::Cell cell : schedule)
    visits[cell.row * columns + cell.column] = 10 * ++turn + cube::cube_pos_x();
}

std::vector<unsigned> visits_by_two(const tiles::Schedule& schedule, unsigned columns) {
  const auto visits = test::zeros<unsigned>(schedule.len());
  cube::launch<visit>(test::client(), 2, 1, schedule, visits, columns);
  return read(visits);
}

TEST(Schedule, GoesByRowsBandsOrBothEnds) {
  EXPECT_THAT(visits_by_two(tiles::Schedule::plain({1, 2, 2}), 2), ElementsAre(10, 11, 20, 21));
  EXPECT_THAT(visits_by_two(tiles::Schedule::banded({1, 3, 2}, 2), 2),
              ElementsAre(10, 20, 11, 21, 30, 31));
  EXPECT_THAT(visits_by_two(tiles::Schedule::triangle({1, 1, 5}), 5),
              ElementsAre(20, 21, 30, 11, 10));
  EXPECT_THAT(test::error_from([] { tiles::Schedule::plain({1 << 16, 1 << 16, 1}); }),
              HasSubstr("takes up to"));
}

[[cube::kernel]] void drain(const tiles::Schedule& schedule, const tiles::WorkQueue& queue,
                            const tiles::RaggedBlocks& blocks, Array<unsigned>& found) {
  const tiles::Crew crew{Engine::Plain, 1};
  const auto note = [&](tiles::Cell cell) {
    const auto [sequence, index] = blocks.at(cell.column);
    if (crew.loader() == 0) found[cell.column] += 10 * sequence + index + 100;
  };
  crew.run([&] { queue.drain(crew, schedule, note); }, [](const tiles::Group& /*group*/) {});
}

TEST(Schedule, HandsOutEachBlockOfRaggedSequencesOnce) {
  const tiles::RaggedBlocks blocks{test::array_of<int>({0, 9, 9, 14}), 4};
  const auto found = test::zeros<unsigned>(blocks.len(14));
  cube::launch<drain>(test::client(), 2, 96, tiles::Schedule::plain({.columns = found.len()}),
                      tiles::WorkQueue(test::zeros<unsigned>(1)), blocks, found);
  EXPECT_THAT(read(found), ElementsAre(100, 101, 102, 110, 120, 121));
}

/// Step `s` of block `b` adds `b + s * (unit + 1)` to each of a unit's sums, and their index to
/// that.
[[cube::kernel]] void add_steps(const tiles::Relay& relay, unsigned blocks, Array<float>& out) {
  for (unsigned i = relay.taker(); relay.has(i, blocks); i = relay.after(i)) {
    const tiles::Leg leg = relay.at(i);
    float sums[8]{};
    for (unsigned step = leg.first_step; step < leg.first_step + leg.steps; ++step) {
      for (const unsigned j : cube::unroll(8U))
        sums[j] += leg.block + step * (cube::unit_pos() + 1) + j;
    }
    if (!relay.pass(leg, [&](unsigned j) -> float& { return sums[j]; })) continue;
    for (const unsigned j : cube::unroll(8U))
      out[(leg.block * 64 + cube::unit_pos()) * 8 + j] += sums[j];
  }
}

TEST(Relay, GivesEachBlockAllItsStepsOnce) {
  constexpr unsigned takers = 7, steps = 41;
  for (unsigned blocks = 1; blocks <= 2 * takers + 1; ++blocks) {
    const tiles::Shares shares(blocks, steps, takers, 0.5);
    EXPECT_EQ(shares.owner_steps() < steps, blocks % takers != 0) << blocks;
    const auto out = test::zeros<float>(blocks * 64 * 8);
    cube::launch<add_steps>(test::client(), takers, 64, tiles::Relay(test::client(), shares, 64, 8),
                            blocks, out);
    std::vector<float> expected;
    for (unsigned i = 0; i < out.len(); ++i) {
      const unsigned sum = steps * (i / 512 + i % 8) + steps * (steps - 1) / 2 * (i / 8 % 64 + 1);
      expected.push_back(sum);
    }
    EXPECT_EQ(read(out), expected) << blocks;
  }
}

TEST(Relay, SharesNothingThatIsFasterDoneAlone) {
  EXPECT_EQ(tiles::Shares(3, 10, 7, 4).helps, 0U);
  EXPECT_THAT(test::error_from([] { tiles::Shares(3, 10, 0, 4); }), HasSubstr("among no cubes"));
}

/// Keeps each number twice.
struct Mirrored final : cube::library::Backing<int> {
  explicit Mirrored(const Array<int>& items) : both(items.as_slice_mut_unsafe()) {}

  [[nodiscard]] int read(const cube::library::Site& site) const override {
    return both[site.at[0]];
  }
  void write(const cube::library::Site& site, const int& value) const override {
    both[site.at[0]] = both[both.len() - 1 - site.at[0]] = value;
  }

  cube::SliceMut<int> both;
};

TEST(Library, LetsAUserWriteTheBackingOfAView) {
  const auto items = test::counting(4, 1);
  test::for_each_unit(2, [view = cube::ViewMut<int>(Mirrored(items), 2, 1)](std::size_t i) {
    view.write(i, view.read(i) * 10);
  });
  EXPECT_THAT(read(items), ElementsAre(10, 20, 20, 10));
}

}  // namespace
