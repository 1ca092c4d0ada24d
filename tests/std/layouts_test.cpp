// Coordinates and layouts. They are plain C++, so most are tried on the host and then in a kernel.
#include <random>

#include "std/support.hpp"

namespace {

using cube::Coords2d;
using cube::CoordsDyn;
using cube::Swizzle;
using test::error_from;
using testing::ElementsAre;
using testing::HasSubstr;
using Indices = std::vector<std::size_t>;

constexpr std::size_t rejected = ~std::size_t{0};

[[cube::kernel]] void map_positions(const cube::VirtualLayout<std::size_t, std::size_t>& layout,
                                    cube::Array<std::size_t>& positions) {
  const auto [pos, in_bounds] = layout.to_source_pos_checked(cube::absolute_pos());
  positions[cube::absolute_pos()] = in_bounds ? pos : rejected;
}

/// The source of each position. The host and the device must agree, and reject the next one.
Indices positions_of(const cube::VirtualLayout<std::size_t, std::size_t>& layout) {
  const auto computed = test::client().empty<std::size_t>(layout.shape() + 1);
  test::launch_cube<map_positions>(computed.len(), layout, computed);
  Indices positions;
  for (std::size_t i = 0; layout.is_in_bounds(i); ++i) positions.push_back(layout.to_source_pos(i));
  Indices expected = positions;
  expected.push_back(rejected);
  EXPECT_EQ(test::read(computed), expected);
  return positions;
}

TEST(Coords, WorkAxisByAxis) {
  const auto results = test::zeros<bool>(4);
  const auto check = [=, five = 5, out = results.as_slice_mut_unsafe()](std::size_t) {
    const cube::Coords3i a{1, -2, five};
    const cube::Coords3i b{4, 3, -1};
    out[0] = a + b == cube::Coords3i{5, 1, 4} && a - b == cube::Coords3i{-3, -5, 6};
    out[1] = min(a, b) == cube::Coords3i{1, -2, -1} && max(a, b) == cube::Coords3i{4, 3, 5};
    out[2] = !cube::in_bounds(a, {9, 9, 9}) && cube::in_bounds(max(a, b), {5, 4, 6}) &&
             !cube::in_bounds(max(a, b), {5, 4, 5}) && !cube::in_bounds(cube::Coords1i{-1}, five);
    out[3] = CoordsDyn{five, 2} + CoordsDyn{1, 1} == CoordsDyn{6, 3} && CoordsDyn{1} != CoordsDyn{};
  };
  test::for_each_unit(1, check);
  EXPECT_THAT(test::read(results), testing::Each(true));
}

TEST(Coords, OfDifferentRanksDoNotMix) {
  EXPECT_THAT(error_from([] { return CoordsDyn{1, 2} + CoordsDyn{1, 2, 3}; }),
              HasSubstr("2 axes do not go with those of 3"));
  const auto tensor = test::client().empty_tensor<int>({2, 3, 4});
  EXPECT_THAT(error_from([&] { return cube::View<int, Coords2d>(tensor); }),
              HasSubstr("2 axes do not fit a shape of 3"));
}

TEST(Layouts, PlainCountsLines) {
  EXPECT_THAT(positions_of(cube::PlainLayout(12, 4)), ElementsAre(0, 1, 2));
}

TEST(Layouts, StridedSkipsThePadding) {
  EXPECT_THAT(positions_of(cube::StridedLayout(3, 4, 10, 2)), ElementsAre(0, 1, 5, 6, 10, 11));
}

TEST(Layouts, PermutedFollowsTheStrides) {
  EXPECT_THAT(positions_of(cube::PermutedLayout({2, 3}, {1, 2})), ElementsAre(0, 2, 4, 1, 3, 5));
  EXPECT_THAT(positions_of(cube::PermutedLayout({2, 2, 4}, {4, 8, 1}, 2)),
              ElementsAre(0, 1, 4, 5, 2, 3, 6, 7));
}

TEST(Layouts, PermutedBroadcastsAgainstAReference) {
  EXPECT_THAT(positions_of(cube::PermutedLayout({2, 1}, {3, 7}, {2, 2, 2})),
              ElementsAre(0, 0, 3, 3, 0, 0, 3, 3));
  EXPECT_THAT(error_from([] { return cube::LinearLayout({2, 3}, {3, 1}, cube::Dims{2, 4}); }),
              HasSubstr("[2, 3] does not broadcast to [2, 4]"));
}

TEST(Layouts, LinearPicksTheCheapest) {
  using enum cube::LinearLayout::Kind;
  const cube::LinearLayout compact({2, 1, 4}, {4, 8, 1}, 2);
  const cube::LinearLayout padded({2, 2, 2}, {6, 3, 1});
  const cube::LinearLayout transposed({2, 2}, {1, 2});
  EXPECT_THAT((std::array{compact.kind(), padded.kind(), transposed.kind()}),
              ElementsAre(Plain, Strided, Permuted));
  EXPECT_THAT(positions_of(compact), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(positions_of(padded), ElementsAre(0, 1, 3, 4, 6, 7, 9, 10));
  EXPECT_THAT(positions_of(transposed), ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(positions_of(cube::LinearLayout({3, 0, 2}, {2, 2, 1})), ElementsAre());
}

TEST(Layouts, DivideExactlyOnBothSidesOf32Bits) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 20'000; ++round) {
    const std::size_t rows = 1 + (random() >> (44 + random() % 20));
    const std::size_t columns = 1 + (random() >> (32 + random() % 32));
    const std::size_t row = round % 2 == 0 ? rows - 1 : random() % rows;
    const std::size_t column = round % 3 == 0 ? columns - 1 : random() % columns;
    const std::size_t pos = row * columns + column;
    ASSERT_EQ(cube::PermutedLayout({rows, columns}, {1, rows}).to_source_pos(pos),
              column * rows + row);
    ASSERT_EQ(cube::StridedLayout(rows, columns, columns + 3).to_source_pos(pos), pos + 3 * row);
  }
}

TEST(Layouts, ReachPast32BitsOnTheDevice) {
  constexpr std::size_t far = std::size_t{1} << 32;
  EXPECT_THAT(positions_of(cube::PermutedLayout({2, 2}, {5, far})),
              ElementsAre(0, far, 5, far + 5));
}

TEST(Layouts, FixedDimCountsNumbersAndGivesLines) {
  const cube::FixedDimLayout<Coords2d> layout({2, 8}, {12, 1}, 4);
  EXPECT_EQ(layout.shape(), (Coords2d{2, 8}));
  EXPECT_THAT(positions_of(cube::ChainLayout(layout, test::Flattened{{2, 8}})),
              ElementsAre(0, 0, 0, 0, 1, 1, 1, 1, 3, 3, 3, 3, 4, 4, 4, 4));
}

TEST(Layouts, ChainNeedsBothToAccept) {
  const cube::ChainLayout chain(cube::SliceLayout<std::size_t>(10, 4),
                                cube::SliceLayout<std::size_t>(2, 3));
  EXPECT_EQ(chain.shape(), 3);
  EXPECT_EQ(chain.to_source_pos_checked(1).pos, 13);
  EXPECT_TRUE(chain.to_source_pos_checked(1).in_bounds);
  EXPECT_FALSE(chain.to_source_pos_checked(2).in_bounds);
}

TEST(Layouts, TiledSplitsEachTiledAxis) {
  EXPECT_EQ(cube::TiledLayout<cube::Coords3d>({9, 9, 9}, {0, 4, 2}).to_source_pos({7, 6, 5}),
            (CoordsDyn{7, 1, 2, 2, 1}));
  const cube::FixedDimLayout<CoordsDyn> tiles({2, 2, 2, 2}, {8, 2, 4, 1});
  const cube::ChainLayout tiled(tiles, cube::TiledLayout<Coords2d>({3, 4}, {2, 2}));
  EXPECT_THAT(positions_of(cube::ChainLayout(tiled, test::Flattened{{3, 4}})),
              ElementsAre(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13));
}

TEST(Layouts, RefuseLinesThatDoNotFit) {
  EXPECT_THAT(error_from([] { return cube::PlainLayout(7, 4); }), HasSubstr("width 4"));
  EXPECT_THAT(error_from([] { return cube::StridedLayout(2, 4, 6, 4); }), HasSubstr("stride 6"));
  EXPECT_THAT(error_from([] { return cube::PermutedLayout({2, 2, 4}, {9, 4, 1}, 4); }),
              HasSubstr("stride 9"));
  EXPECT_THAT(error_from([] { return cube::FixedDimLayout<Coords2d>({4, 4}, {1, 4}, 2); }),
              HasSubstr("last stride of 1, and it is 4"));
}

TEST(Swizzle, MovesChunksWithinTheirRow) {
  using enum cube::SwizzleMode;
  const Indices kept = positions_of(cube::SwizzleLayout(Swizzle(B128), 64, 16));
  EXPECT_THAT((Indices{kept[7], kept[8], kept[9], kept[18], kept[63]}),
              ElementsAre(7, 9, 8, 16, 56));
  for (const auto& [swizzle, mask, period] :
       {std::tuple(Swizzle::bytes32(), 0x10U, 256U), std::tuple(Swizzle::bytes64(), 0x30U, 512U),
        std::tuple(Swizzle::bytes128(), 0x70U, 1024U), std::tuple(Swizzle(None), 0U, 1U)}) {
    EXPECT_EQ(swizzle.period(), period);
    for (unsigned byte = 0; byte < 2048; byte += 2) {
      ASSERT_EQ(swizzle.apply(byte), byte ^ ((byte >> 3) & mask));
      ASSERT_EQ(2 * swizzle.apply(byte / 2, 2), swizzle.apply(byte));
    }
  }
  EXPECT_THAT(error_from([] { return Swizzle(B64).apply(1, 32); }),
              HasSubstr("16 bytes at a time would split items of 32"));
}

/// A view of two axes, beside a table of the item that each of its positions must lead to.
class ModelledView {
 public:
  ModelledView(const cube::Array<int>& memory, std::uint64_t seed)
      : random_(seed), view_(memory, test::RowMajor{}) {
    const std::size_t rows = 3 + below(5);
    const std::size_t columns = 3 + below(5);
    // The last items may lie past the end of the memory.
    const Coords2d strides{below(14), 1 + below(8)};
    shape_ = {rows, columns};
    view_ = {memory, cube::FixedDimLayout<Coords2d>(shape_, strides)};
    for (std::size_t i = 0; i < rows * columns; ++i) {
      const std::size_t index = i / columns * strides[0] + i % columns * strides[1];
      items_.push_back(index < memory.len() ? static_cast<int>(index) : -1);
    }
  }

  void add_level() {
    const std::size_t rows = shape_[0];
    const std::size_t columns = shape_[1];
    const Coords2d start{below(3), below(3)};
    const Coords2d size{2 + below(8), 2 + below(8)};
    const cube::ViewMut<int> flat = view_.view_mut(test::Flattened{shape_});
    const auto flat_item = [&](std::size_t i) { return i < rows * columns ? items_[i] : -1; };
    switch (below(7)) {
      case 0: {
        const Coords2d first{std::min(start[0], rows), std::min(start[1], columns)};
        return become(view_.slice_mut(start, size),
                      {std::min(size[0], rows - first[0]), std::min(size[1], columns - first[1])},
                      [&](auto r, auto c) { return at(first[0] + r, first[1] + c); });
      }
      case 1:
        return become(view_.view_mut(cube::SliceLayout(start, size)), size,
                      [&](auto r, auto c) { return at(start[0] + r, start[1] + c); });
      case 2:
        return become(view_.view_mut(test::Transposed{shape_}), {columns, rows},
                      [&](auto r, auto c) { return at(c, r); });
      case 3:
        return become(view_.view_mut(cube::VirtualLayout(test::LowerTriangle{shape_})), shape_,
                      [&](auto r, auto c) { return c <= r ? at(r, c) : -1; });
      case 4: {
        const cube::LinearLayout linear({size[0], size[1]}, {size[1] + start[0], 1 + start[1] / 2});
        return become(flat.view_mut(linear).view_mut(test::RowMajor{size[0], size[1]}), size,
                      [&](auto r, auto c) {
                        return flat_item(r * (size[1] + start[0]) + c * (1 + start[1] / 2));
                      });
      }
      case 5: {
        const cube::FixedDimLayout<CoordsDyn> tiles({4, 2, 3, 3}, {18, 3, 6, 1});
        const cube::ChainLayout tiled(tiles, cube::TiledLayout<Coords2d>(size, {2, 3}));
        return become(flat.view_mut(tiled), size, [&](auto r, auto c) {
          return r < 8 ? flat_item(r / 2 * 18 + c / 3 * 6 + r % 2 * 3 + c % 3) : -1;
        });
      }
      default: {
        const cube::SwizzleLayout swizzled({2, 0, 2}, size[0] * size[1], 1);
        return become(flat.view_mut(swizzled).view_mut(test::RowMajor{size[0], size[1]}), size,
                      [&](auto r, auto c) {
                        const std::size_t i = r * size[1] + c;
                        return flat_item(i ^ (i / 4 % 4));
                      });
      }
    }
  }

  [[nodiscard]] const cube::ViewMut<int, Coords2d>& view() const { return view_; }
  [[nodiscard]] Coords2d shape() const { return shape_; }

  /// The index in memory, or -1 out of bounds.
  [[nodiscard]] int at(std::size_t row, std::size_t column) const {
    return row < shape_[0] && column < shape_[1] ? items_[row * shape_[1] + column] : -1;
  }

 private:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  template <class Item>
  void become(const cube::ViewMut<int, Coords2d>& view, Coords2d shape, const Item& item) {
    std::vector<int> items;
    for (std::size_t i = 0; i < shape[0] * shape[1]; ++i) {
      items.push_back(item(i / shape[1], i % shape[1]));
    }
    std::tie(view_, shape_, items_) = std::tie(view, shape, items);
  }

  std::mt19937_64 random_;
  cube::ViewMut<int, Coords2d> view_;
  Coords2d shape_;
  std::vector<int> items_;
};

constexpr std::size_t probed = 11;

/// Reads every position, and then marks them. One unit does it all, since positions may alias.
[[cube::kernel]] void read_and_mark(const cube::ViewMut<int, Coords2d>& view,
                                    cube::Array<int>& seen) {
  for (std::size_t i = 0; i < seen.len(); ++i) {
    seen[i] = view.read_masked({i / probed, i % probed}, -1);
  }
  for (std::size_t i = 0; i < seen.len(); ++i) view.write_checked({i / probed, i % probed}, -2);
}

TEST(RandomChains, AgreeWithATable) {
  constexpr std::size_t len = 70;
  const std::uint64_t on_device = test::on_gpu() ? 100 : 12;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const auto memory = test::counting(len);
    ModelledView model(memory, seed);
    for (std::uint64_t level = 0; level <= seed % 4; ++level) model.add_level();
    ASSERT_EQ(model.view().shape(), model.shape());

    std::vector<int> expected;
    std::vector<int> marked = test::read(memory);
    for (std::size_t i = 0; i < probed * probed; ++i) {
      const int item = expected.emplace_back(model.at(i / probed, i % probed));
      if (item >= 0) marked[item] = -2;
      ASSERT_EQ(model.view().is_in_bounds({i / probed, i % probed}), item >= 0) << i;
    }
    if (seed >= on_device) continue;
    const auto seen = test::zeros<int>(expected.size());
    test::launch_cube<read_and_mark>(1, model.view(), seen);
    ASSERT_EQ(test::read(seen), expected);
    ASSERT_EQ(test::read(memory), marked);
  }
}

}  // namespace
