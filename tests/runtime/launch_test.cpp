// Opening a device, and launching on it.
#include <cfenv>
#include <numeric>

#include "support.hpp"

namespace {

using cube::Array;
using test::client;
using test::launch_add;
using test::throws;
using testing::AllOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Launch, EmptyArraysAndGridsRunNothing) {
  const auto none = test::array_of(std::vector<int>{});
  test::launch_cube<test::add>(32, none, 1);
  test::launch_cube<test::add>(32, client().empty_tensor<int>({3, 0, 2}), 1);
  EXPECT_THAT(test::read(none), IsEmpty());

  const auto items = test::array_of<int>({1, 2});
  for (const cube::CubeCount count : {cube::CubeCount{0}, {1, 0, 1}, {1, 1, 0}}) {
    cube::launch<test::add>(client(), count, 32, items, 100);
  }
  launch_add(client(), items, 1);
  EXPECT_THAT(test::read(items), ElementsAre(2, 3));
}

[[cube::kernel]] void add_atomically_at(Array<int>& items, std::ptrdiff_t index) {
  cube::atomic_add(items[index], 5);
}

TEST(Launch, AnIndexOutsideASliceIsReportedAndTouchesNoNeighbour) {
  const auto whole = test::zeros<int>(12);
  const Array<int> slice(whole.slice_mut_unsafe(4, 8));
  for (const std::ptrdiff_t index : {4, -1}) {
    const std::string number = "index " + std::to_string(index);
    EXPECT_THAT(test::error_from([&] { test::launch_cube<test::store_at>(1, slice, index); }),
                AllOf(HasSubstr("support.hpp:" + std::to_string(test::store_at_line)),
                      HasSubstr(number), HasSubstr("'store_at'")));
    EXPECT_THAT(test::error_from([&] { test::launch_cube<add_atomically_at>(1, slice, index); }),
                HasSubstr(number));
  }
  EXPECT_THAT(test::read(whole), Each(0));
}

[[cube::kernel]] void mark_byte(Array<std::uint8_t>& bytes, std::size_t index) { bytes[index] = 7; }

TEST(Launch, AnIndexPastFourBillionReachesItsOwnItem) {
  constexpr std::size_t far = std::size_t{1} << 32;
  const cube::Client own = test::fresh_client();
  auto bytes = own.empty<std::uint8_t>(far + 16);
  own.clear(bytes.slice_mut(0, 16));
  own.clear(bytes.slice_mut(far, far + 16));
  cube::launch<mark_byte>(own, 1, 1, bytes, far + 5);
  EXPECT_THAT(own.read(bytes.slice(far + 4, far + 7)), ElementsAre(0, 7, 0));
  EXPECT_THAT(own.read(bytes.slice(0, 16)), Each(0));
}

TEST(Launch, TooLargeACubeOrGridIsRefusedWithTheLimit) {
  const auto items = test::zeros<int>(1);
  EXPECT_THAT(([&] { cube::launch<test::add>(client(), 1, {64, 32}, items, 1); }),
              AllOf(throws("64x32x1 units"), throws("1024")));
  EXPECT_THAT(([&] { cube::launch<test::add>(client(), {1, 70'000}, 1, items, 1); }),
              AllOf(throws("1x70000x1"), throws("65535")));
}

[[cube::kernel]] void sum_numbers(Array<int>& sum, std::array<int, 300> numbers) {
  for (const std::size_t i : cube::unroll(numbers.size())) sum[0] += numbers[i];
}

TEST(Launch, HundredsOfArgumentsArrive) {
  std::array<int, 300> numbers{};
  std::iota(numbers.begin(), numbers.end(), 1);
  const auto sum = test::zeros<int>(1);
  test::launch_cube<sum_numbers>(1, sum, numbers);
  EXPECT_THAT(test::read(sum), ElementsAre(300 * 301 / 2));
}

[[cube::kernel]] void barrier_for_some(Array<int>& items) {
  if (cube::unit_pos() < 40) {
    cube::sync_cube();
    items[0] = 1;
  } else {
    items[1] = 1;
    cube::sync_cube();
  }
}

TEST(Launch, ABarrierThatOnlySomeUnitsReachIsAnErrorOnTheCpu) {
  const cube::Client cpu = cube::Client::open("cpu");
  cube::launch<barrier_for_some>(cpu, 1, 64, cpu.zeros<int>(2));
  EXPECT_THAT([&] { cpu.sync(); }, throws("'barrier_for_some'"));
}

TEST(Open, AWrongNameListsTheRightOnes) {
  const test::Setting misspelt("CUBE_DEVICE", "cdua");
  EXPECT_THAT([] { cube::Client::open(); },
              AllOf(throws("'cdua' in CUBE_DEVICE"), throws("cpu"), throws("cuda:N")));
  EXPECT_THAT([] { cube::Client::open("cuda:-1"); }, throws("unknown device"));
  const std::string past_the_last = "cuda:" + std::to_string(cube::Client::gpu_count());
  EXPECT_THROW(cube::Client::open(past_the_last), cube::Error);
}

[[cube::kernel]] void thirds(cube::Array<float>& items) {
  float one = 1;
  items[0] /= 3;
  items[1] = one / 3;
}

TEST(Launch, RoundsToNearestWhateverTheHostDoes) {
  const cube::Client client = test::fresh_client();
  const auto items = client.create(std::vector{1.0F, 0.0F});
  std::fesetround(FE_DOWNWARD);
  cube::launch<thirds>(client, 1, 1, items);
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(client.read(items), testing::Each(0x1.555556p-2F));
}

}  // namespace
