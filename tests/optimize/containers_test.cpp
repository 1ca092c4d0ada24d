// What the IR is held in, against the standard library's containers.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>
#include <vector>

#include "ir/value_table.hpp"

namespace {

namespace ir = cube::detail::ir;
using testing::ElementsAreArray;

TEST(InlineVector, AgreesWithAVectorInPlaceAndOnTheHeap) {
  std::mt19937 random(1);
  ir::Ids ids;
  std::vector<ir::Id> model;
  for (ir::Id step = 0; step < 5000; ++step) {
    const std::vector<ir::Id> more(random() % 6, step);
    const auto is_dropped = [&](ir::Id id) { return id % 3 == step % 3; };
    switch (random() % 6) {
      case 0:
        ids.push_back(step);
        model.push_back(step);
        break;
      case 1:
        ids.append(more);
        model.insert(model.end(), more.begin(), more.end());
        break;
      case 2:
        ids.truncate(more.size());
        model.resize(std::min(model.size(), more.size()));
        break;
      case 3:
        ids.erase_if(is_dropped);
        std::erase_if(model, is_dropped);
        break;
      case 4: {
        const ir::Ids copy = ids;
        ids = copy;
        break;
      }
      default: {
        ir::Ids taken = std::move(ids);
        ids = std::move(taken);
      }
    }
    ASSERT_THAT(std::span(ids), ElementsAreArray(model));
    ASSERT_TRUE(ids == ir::Ids(model.begin(), model.end()));
  }
}

TEST(StableVector, ItemsStayPutAsItOrItsCopyGrows) {
  cube::detail::StableVector<int> original;
  for (int i = 0; i < 300; ++i) original.push_back(i);
  cube::detail::StableVector<int> copy = original;
  for (auto* numbers : {&original, &copy}) {
    const int* last = &(*numbers)[299];
    for (int i = 300; i < 5000; ++i) numbers->push_back(i);
    EXPECT_EQ(last, &(*numbers)[299]);
    int expected = 0;
    for (const int number : *numbers) ASSERT_EQ(number, expected++);
    EXPECT_EQ(expected, 5000);
  }
}

TEST(ValueTable, FindsWhatItHasNotForgotten) {
  std::mt19937 random(1);
  const auto below = [&](unsigned count) { return static_cast<ir::Id>(random() % count); };
  ir::ValueTable table;
  std::vector<ir::ValueTable::Key> model;
  for (int step = 0; step < 5000; ++step) {
    const ir::ValueTable::Key key{below(2) == 0 ? cube::Op::Add : cube::Op::Pack,
                                  {cube::Scalar::U32, static_cast<std::uint16_t>(1 + below(2))},
                                  ir::Ids(below(7), below(20)),
                                  std::uint64_t{below(3)} << 32};
    const auto position = static_cast<ir::Id>(std::ranges::find(model, key) - model.begin());
    ASSERT_EQ(table.find(key).has_value(), position != model.size());
    ASSERT_EQ(table.find_or_add(key, model.size()), position);
    if (position == model.size()) model.push_back(key);
    if (below(300) != 0) continue;
    model.resize(below(model.size()));
    table.truncate(model.size());
  }
}

}  // namespace
