// Elementwise maps, fills, casts and copies.
#include "std/host_tensor.hpp"

namespace {

using cube::Coords2d;
using cube::Dims;
using cube::Tensor;
using test::client;
using test::counting;
using test::elements_of;
using test::error_from;
using test::read;
using test::tensor_of;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr auto mix = [](float a, float b) { return 100 * a + b; };

TEST(Map, BroadcastsItsInputsTogether) {
  const auto result =
      cube::map(client(), mix, tensor_of<float>({1, 2}, {2, 1}), counting<float>(4));
  EXPECT_EQ(result.shape(), (Dims{2, 4}));
  EXPECT_THAT(read(result), ElementsAre(100, 101, 102, 103, 200, 201, 202, 203));
}

TEST(Map, AFailureInItsKernelNamesTheCall) {
  const auto numbers = counting<int>(4);
  EXPECT_THAT(
      test::error_from(
          [&] { std::ignore = cube::map(client(), std::divides<int>(), numbers, numbers); }),
      testing::AllOf(testing::HasSubstr("map_test.cpp:"), testing::HasSubstr("division by zero")));
}

TEST(Map, AgreesWithTheHostOnRandomLayouts) {
  test::RandomTensors random(1);
  for (std::uint64_t round = 0; round < test::rounds(8); ++round) {
    const test::Extents shape = random.shape(3000);
    const auto a = random.scattered<float>(shape, true);
    const auto b = random.scattered<float>(shape, true);
    const auto output = random.scattered<float>(shape, false);
    SCOPED_TRACE(test::describe(output));
    std::vector<float> expected = read(output);
    const std::vector<float> as = elements_of(a);
    const std::vector<float> bs = elements_of(b);
    const test::Extents offsets = test::offsets_of(shape, output.strides());
    for (std::size_t i = 0; i < as.size(); ++i) expected[offsets[i]] = mix(as[i], bs[i]);
    cube::map_into(client(), output, mix, a, b);
    ASSERT_EQ(read(output), expected);
  }
}

TEST(Map, WorksInPlace) {
  const auto items = counting<float>(2501);
  cube::map_into(client(), items, mix, items, tensor_of<float>({7}, {}));
  const std::vector<float> results = read(items);
  for (std::size_t i = 0; i < results.size(); ++i) ASSERT_EQ(results[i], 100 * i + 7);
}

TEST(Map, TakesEmptyTensors) {
  const auto empty = client().empty_tensor<float>({3, 0, 2});
  EXPECT_EQ(cube::map(client(), mix, empty, counting<float>(2)).shape(), (Dims{3, 0, 2}));
  EXPECT_EQ(cube::into_contiguous(client(), cube::transpose(empty)).shape(), (Dims{3, 2, 0}));
}

TEST(Map, FusesViewsOnBothSides) {
  const auto rows = cube::computed_view(
      Coords2d{2, 1}, [](Coords2d pos) { return static_cast<float>(pos[0] + 1); });
  const auto memory = test::zeros<float>(8);
  const cube::ViewMut turned =
      cube::ViewMut(memory, test::RowMajor{4, 2}).view_mut(test::Transposed{{4, 2}});
  cube::map_into(client(), turned, mix, rows, cube::View(counting<float>(4).as_lines(2)));
  EXPECT_THAT(read(memory), ElementsAre(100, 200, 101, 201, 102, 202, 103, 203));

  const cube::View<cube::Line<float>, Coords2d> lines = Tensor<float>(memory, {2, 4}).as_lines(4);
  EXPECT_THAT(read(cube::map(client(), mix, rows, lines.slice({1, 0}, {1, 4}))),
              ElementsAre(202, 302, 203, 303, 302, 402, 303, 403));
}

TEST(Map, ChecksWhatTheUsersCodeReads) {
  const unsigned line = __LINE__ + 1;
  const auto look_up = [table = counting(3)](int i) { return table[i]; };
  EXPECT_THAT(error_from([&] { cube::map(client(), look_up, counting(4)); }),
              test::is_error_at(line, "index 3 is out of range for length 3"));
}

TEST(Map, ShowsBothShapesWhenTheyDoNotFit) {
  const auto a = client().empty_tensor<float>({2, 3});
  const auto b = client().empty_tensor<float>({4, 1, 2});
  EXPECT_THAT(error_from([&] { cube::map(client(), mix, a, b); }),
              HasSubstr("the shapes [2, 3] and [4, 1, 2] do not broadcast together"));
  EXPECT_THAT(error_from([&] { cube::copy_into(client(), a, b); }),
              HasSubstr("the shape [4, 1, 2] does not broadcast to [2, 3]"));
}

TEST(Map, RefusesAnOutputThatWouldRace) {
  const auto square = client().empty_tensor<float>({2, 2});
  EXPECT_THAT(error_from([&] { cube::copy_into(client(), square, cube::transpose(square)); }),
              HasSubstr("would overwrite an input"));
  EXPECT_THAT(error_from([&] { cube::fill(client(), cube::broadcast_to(square, {3, 2, 2}), 0); }),
              HasSubstr("an output cannot be broadcast"));
}

TEST(Fill, LeavesThePadding) {
  const auto memory = counting<float>(6);
  cube::fill(client(), Tensor<float>(memory, {2, 2}, {3, 1}), -1);
  EXPECT_THAT(read(memory), ElementsAre(-1, -1, 2, -1, -1, 5));
}

TEST(Cast, ConvertsAsTheHostDoes) {
  const std::vector<float> numbers{0, 1.00049F, -2.75F, 65519, 1e-7F, 100.5F, -0.25F, 7};
  const auto halves = cube::cast<cube::f16>(client(), test::array_of(numbers));
  const std::vector<cube::f16> rounded = read(halves);
  const std::vector<bool> flags = read(cube::cast<bool>(client(), halves));
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    EXPECT_EQ(rounded[i], cube::f16(numbers[i]));
    EXPECT_EQ(flags[i], numbers[i] != 0);
  }
}

TEST(IntoContiguous, SharesWhatAlreadyIs) {
  const Tensor<float> tensor(counting<float>(9), {2, 1, 3}, {3, 7, 1});
  const auto same = cube::into_contiguous(client(), tensor);
  EXPECT_EQ(same.device_address(), tensor.device_address());
  EXPECT_THAT(read(same), ElementsAre(0, 1, 2, 3, 4, 5));
}

TEST(IntoContiguous, TakesAnyPermutation) {
  const std::size_t more = test::on_checker() ? 1 : 8;
  const std::vector<std::pair<Dims, Dims>> cases{
      {{68 * more, 132 * more}, {1, 0}}, {{2, 65, 67 * more}, {0, 2, 1}},
      {{40, 3, 44 * more}, {2, 1, 0}},   {{3, 36, 30 * more}, {1, 2, 0}},
      {{1100 * more, 3}, {1, 0}},        {{2, 3, 2, 1, 3, 2, 2, 5}, {7, 2, 4, 0, 6, 1, 3, 5}}};
  for (const auto& [shape, order] : cases) {
    const Tensor<float> tensor(counting<float>(test::count_of({shape.begin(), shape.end()})),
                               shape);
    const Tensor<float> permuted = cube::permute(tensor, order);
    ASSERT_EQ(permuted.stride(0), tensor.stride(order[0]));
    ASSERT_EQ(read(cube::into_contiguous(client(), permuted)), elements_of(permuted))
        << test::describe(permuted);
  }
}

TEST(Copy, TransposesAndConvertsBetweenPaddedTensors) {
  test::RandomTensors random(2);
  for (std::uint64_t round = 0; round < test::rounds(3); ++round) {
    const test::Extents shape{1 + random.below(2), 36 + 2 * random.below(20), 72};
    const auto input = random.scattered<float>(shape, true);
    const auto output = random.scattered<cube::f16>(shape, false);
    std::vector<cube::f16> expected = read(output);
    const test::Extents offsets = test::offsets_of(shape, output.strides());
    for (std::size_t i = 0; const float x : elements_of(input))
      expected[offsets[i++]] = cube::f16(x);
    cube::copy_into(client(), output, input);
    ASSERT_EQ(read(output), expected) << test::describe(input) << " to " << test::describe(output);
  }
}

TEST(Permute, NeedsEachAxisOnce) {
  const auto tensor = client().empty_tensor<float>({2, 3});
  EXPECT_THAT(error_from([&] { cube::permute(tensor, {1, 1}); }),
              HasSubstr("the order [1, 1] does not name each axis of the shape [2, 3] once"));
  EXPECT_THAT(error_from([&] { cube::transpose(tensor, 0, 2); }),
              HasSubstr("the shape [2, 3] has no axis 2"));
}

TEST(Map, TransposesTheInputsThatLieAcrossItsOutput) {
  test::RandomTensors random(5);
  for (const auto& [batch, rows, columns] :
       {std::array<std::size_t, 3>{1, 72, 136}, {2, 67, 70}, {1, 3, 2100}}) {
    const auto across = cube::transpose(random.compact<float>({batch, columns, rows}));
    const auto repeated = cube::transpose(random.compact<std::int8_t>({columns, rows}));
    const auto straight = random.compact<float>({batch, rows, columns});
    const auto function = [](float a, std::int8_t b, float c) {
      return 1000 * a + static_cast<float>(b) / (c + 51);
    };
    const auto c = test::read(straight);
    const auto actual =
        test::client().read(cube::map(test::client(), function, across, repeated, straight));
    const auto turned = test::elements_of(across);
    const auto bytes = test::elements_of(repeated);
    for (std::size_t i = 0; i < actual.size(); ++i)
      ASSERT_FLOAT_EQ(actual[i], function(turned[i], bytes[i % bytes.size()], c[i]))
          << i << " of " << rows;
  }
}

}  // namespace
