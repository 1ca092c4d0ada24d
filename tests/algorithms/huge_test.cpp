// More than 2³² items, whose results follow from their indices.
#include <cube/random.hpp>

#include "algorithms/support.hpp"

namespace {

using test::client;
using test::read;
using testing::ElementsAre;
using Byte = std::uint8_t;

/// Each byte comes equally often.
constexpr std::size_t len = (std::size_t{1} << 32) + (1 << 20), repeats = len / 256;

template <class Expected>
[[cube::kernel]] void count_wrong(const cube::Slice<Byte>& items, Expected expected,
                                  cube::Array<std::size_t>& wrong) {
  const std::size_t i = cube::absolute_pos();
  if (i < items.len() && items[i] != static_cast<Byte>(expected(i))) cube::atomic_add(wrong[0], 1);
}

template <class Expected>
std::size_t mismatches(const cube::Slice<Byte>& items, const Expected& expected) {
  const auto wrong = test::zeros<std::size_t>(1);
  cube::launch<count_wrong<Expected>>(client(), items.len() / 256 + 1, 256, items, expected, wrong);
  return read(wrong)[0];
}

TEST(Huge, ItemsAreAllReached) {
  SKIP_WITHOUT_GPU();
  const auto items = client().empty<Byte>(len), out = client().empty<Byte>(len);
  const auto count = test::zeros<std::size_t>(1);
  cube::for_each(client(), len,
                 [bytes = items.as_slice_mut_unsafe()](std::size_t i) { bytes[i] = i % 256; });

  cube::inclusive_scan_into(client(), out, items);
  EXPECT_EQ(mismatches(out, [](std::size_t i) { return i % 512 * (i % 512 + 1) / 2; }), 0);
  cube::select_into(client(), out, count, items, [](Byte, std::size_t i) { return i >= 3; });
  EXPECT_THAT(read(count), ElementsAre(len - 3));
  EXPECT_EQ(mismatches(out.slice(0, len - 3), [](std::size_t i) { return i + 3; }), 0);
  EXPECT_THAT(read(cube::histogram(client(), items, 1, [](Byte) { return 0; })), ElementsAre(len));

  const auto in_order = [](std::size_t i) { return i / repeats; };
  cube::sort_into(client(), out, items);
  EXPECT_EQ(mismatches(out, in_order), 0);
  client().clear(out);
  cube::sort_into(client(), out, items, std::less<>());
  EXPECT_EQ(mismatches(out, in_order), 0);
  const auto last = cube::upper_bound(client(), out, test::array_of<Byte>({254, 255}));
  EXPECT_THAT(read(last), ElementsAre(len - repeats, len));

  const auto far = test::array_of<std::size_t>({len - 2});
  cube::scatter_into(client(), out, test::array_of<Byte>({7}), far);
  EXPECT_THAT(read(cube::gather(client(), out, far)), ElementsAre(7));
  cube::fill_random(client(), out, [](cube::Random& random) { return random() % 255; }, 1);
  EXPECT_EQ(read(out.slice(len - 4, len))[0], cube::Random(1, len / 4 - 1)() % 255);
  cube::scatter_into(client(), out, test::array_of<Byte>({255}), far);
  EXPECT_THAT(read(cube::top_k(client(), out, 1).indices), ElementsAre(len - 2));
}

}  // namespace
