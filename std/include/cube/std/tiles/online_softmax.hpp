#pragma once

#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "cube/fast.hpp"
#include "cube/std/tiles/accumulator.hpp"

namespace cube::tiles {

/// The softmax of 64 rows that arrive some columns at a time, after Milakov and Gimelshein. A score
/// of minus infinity has no weight, even in a row that has no other.
class OnlineSoftmax {
  using Floats = RegisterTile<float>;

 public:
  /// Scores are first multiplied by `scale`, which is positive. That takes no instruction of its
  /// own, but overflows for a row whose greatest is beyond 10⁹, unless the softmax `takes_any`.
  OnlineSoftmax(const Group& group, float scale, [[cube::comptime]] bool takes_any = false)
      : factor_(scale * std::numbers::log2e_v<float>),
        takes_any_(takes_any),
        top_(Floats::filled({group.engine, group_rows, 1}, none)),
        sum_(Floats::filled(top_.spread(), 0)),
        correction_(sum_) {}

  /// The weights of these scores. Those given before are outdated until `correct` mends them.
  Floats add(const Floats& scores) {
    const auto greater = [](float a, float b) { return std::fmax(a, b); };
    const Floats top = map([&](float old, float own) { return greater(old, takes_any_ ? own : own * factor_); },
                           top_, scores.reduce_rows(greater));
    const Floats base = map([](float x) { return x == none ? 0 : x; }, top);
    correction_ = map([&](float old, float now) { return fast::exp2((old - now) * (takes_any_ ? factor_ : 1)); }, top_, base);
    top_ = top;
    const Floats weights = map(
        [&](float x, float now) {
          return fast::exp2(takes_any_ ? (x - now) * factor_ : std::fma(x, factor_, -now));
        },
        scores, base);
    sum_ = map([](float old, float by, float own) { return std::fma(old, by, own); }, sum_, correction_,
               weights.fold_rows(std::plus<>()));
    return weights;
  }

  /// For sums that were weighted by what came before the last `add`.
  void correct(Accumulator& sums) const { sums.write(sums.read() * correction_); }

  /// A column of what each row's weighted sums must be multiplied by. A row with no weight has 0.
  [[nodiscard]] Floats normaliser() const {
    return map([](float sum) { return sum == 0 ? 0 : fast::reciprocal(sum); }, total());
  }

  /// A column of log Σ exp(scale × score).
  [[nodiscard]] Floats log_sum_exp() const {
    constexpr float ln2 = std::numbers::ln2_v<float>;
    return map([&](float top, float sum) { return top * ((takes_any_ ? factor_ : 1) * ln2) + fast::log(sum); },
               top_, total());
  }

 private:
  static constexpr float none = -std::numeric_limits<float>::infinity();

  [[nodiscard]] Floats total() const { return sum_.join_rows(std::plus<>()); }

  float factor_;
  [[cube::comptime]] bool takes_any_;
  /// Each row's greatest score, times `factor_` unless it `takes_any_`.
  Floats top_;
  /// Of the weights in each unit alone.
  Floats sum_;
  Floats correction_;
};

}  // namespace cube::tiles
