// The stock masks and scores, which are written as a user's are.
#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <limits>

#include "cube/attention.hpp"
#include "cube/kernel/fast.hpp"

namespace cube::attention {

Mask::Mask()
    : Mask([](int /*query*/, int /*key*/) { return true; },
           [](const Block& /*block*/) { return Coverage::All; }) {
  keeps_all_ = true;
}

Mask Mask::made_from(const Mask& a, const Mask& b) const {
  Mask both = with_reach(std::max(a.reach_, b.reach_));
  both.knows_blocks_ = a.knows_blocks_ && b.knows_blocks_;
  both.extents_ = a.extents_.with(b.extents_);
  both.is_light_ = a.is_light_ && b.is_light_;
  return both;
}

// Both sides are always evaluated, since a GPU chooses faster than it branches.

Mask operator&(const Mask& a, const Mask& b) {
  if (a.keeps_all() || b.keeps_all()) return a.keeps_all() ? b : a;
  const auto keeps = [a, b](const Position& at) {
    const bool first = a(at), second = b(at);
    return first && second;
  };
  const auto covers = [a, b](const Block& block) {
    return std::min(a.covers(block), b.covers(block));
  };
  return Mask(keeps, covers).made_from(a, b);
}

Mask operator|(const Mask& a, const Mask& b) {
  const auto keeps = [a, b](const Position& at) {
    const bool first = a(at), second = b(at);
    return first || second;
  };
  const auto covers = [a, b](const Block& block) {
    return std::max(a.covers(block), b.covers(block));
  };
  return Mask(keeps, covers).made_from(a, b);
}

Mask causal() {
  const auto keeps = [](const Position& at) { return at.distance >= 0; };
  const auto covers = [](const Block& block) {
    if (block.greatest_distance() < 0) return Coverage::None;
    return block.least_distance() >= 0 ? Coverage::All : Coverage::Some;
  };
  return Mask(keeps, covers).with_reach(Reach::Nothing);
}

Mask window(int before, int after) {
  if (before < 0 || after < 0) {
    throw ArgumentError(
        fmt::format("a window cannot reach {} keys before a query and {} after", before, after));
  }
  // One comparison does for both ends.
  const auto width = static_cast<unsigned>(before) + static_cast<unsigned>(after);
  const auto keeps = [=](const Position& at) {
    return static_cast<unsigned>(at.distance) + static_cast<unsigned>(after) <= width;
  };
  const auto covers = [=](const Block& block) {
    const int least = block.least_distance(), greatest = block.greatest_distance();
    if (least > before || greatest < -after) return Coverage::None;
    return least >= -after && greatest <= before ? Coverage::All : Coverage::Some;
  };
  return Mask(keeps, covers).with_reach(Reach::Nothing);
}

Mask documents(const Tensor<int>& ids) {
  const std::size_t last = ids.rank() - 1;
  if (last > 1 || (ids.shape(last) > 1 && ids.stride(last) != 1)) {
    throw ArgumentError(
        fmt::format("documents must be [keys] or [batch, keys] with contiguous rows, and have the "
                    "shape {} and the strides {}",
                    ids.shape().to_string(), ids.strides().to_string()));
  }
  if (ids.len() > INT_MAX) throw ArgumentError("documents may span up to 2^31 - 1 ids");
  const Mask same = [all = ids.as_slice(), len = int(ids.shape(last)),
                     pitch = unsigned(last == 0 ? 0 : ids.stride(0))](const Position& at) {
    const int own = at.query + at.past;
    // The last query's own key is the last, so this covers all the keys.
    library::require_that(own < len, "documents has no id for key {}, since its rows have {}", own,
                          len);
    const unsigned first = at.batch * pitch;
    const int of_query = all[first + std::max(own, 0)], of_key = all[std::size_t{first} + at.key];
    return of_query == of_key && own >= 0;
  };
  return same.with_reach(ids.rank() == 1 ? Reach::Nothing : Reach::Batch);
}

Score::Score() : Score([](float x) { return x; }, One{}) { changes_nothing_ = true; }

Score Score::then(const Score& next) const {
  if (changes_nothing_ || next.changes_nothing_) return changes_nothing_ ? next : *this;
  Score both([first = *this, next](float x, const Position& at) { return next(first(x, at), at); },
             [first = *this, next](float x, const Position& at) {
               return first.derivative(x, at) * next.derivative(first(x, at), at);
             });
  both.max_heads_ = std::min(max_heads_, next.max_heads_);
  both.has_derivative_ = has_derivative_ && next.has_derivative_;
  return both;
}

Score alibi(const Array<float>& slopes) {
  const Score biased(
      [slopes](float x, const Position& at) {
        return x - slopes[at.head] * std::abs(static_cast<float>(at.distance));
      },
      [](float /*x*/) { return 1.0F; });
  return biased.for_heads(slopes.len());
}

Score soft_cap(float cap) {
  if (!(cap > 0) || std::isinf(cap))
    throw ArgumentError(fmt::format("a soft cap cannot be {}", cap));
  const auto squashed = [inverse = 1 / cap](float x) { return fast::tanh(x * inverse); };
  return {[=](float x) { return cap * squashed(x); },
          [=](float x) { return 1 - squashed(x) * squashed(x); }};
}

}  // namespace cube::attention
