#pragma once

#include <bit>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>

#include "cube/kernel/fast.hpp"
#include "cube/std/tiles/accumulator.hpp"

namespace cube::tiles {

/// The softmax of 64 rows that arrive some columns at a time, after Milakov and Gimelshein. A score
/// of minus infinity has no weight, even in a row that has no other.
///
/// Weights are relative to a row's *top*, which is raised to its greatest score only once that has
/// grown by much. So the sums seldom need rescaling.
class OnlineSoftmax {
  using Floats = RegisterTile<float>;

 public:
  /// Scores are first multiplied by `scale`, which is positive.
  OnlineSoftmax(const Group& group, float scale)
      : factor_(scale * std::numbers::log2e_v<float>),
        top_(Floats::filled({group.engine, group_rows, 1}, none)),
        sum_(Floats::filled(top_.spread(), 0)),
        base_(sum_),
        factors_(Floats::filled(top_.spread(), 1)),
        correction_(sum_) {}

  /// The weights of these scores, for `settle`.
  [[nodiscard]] Floats weigh(const Floats& scores) {
    const Floats own = scores.fold_rows(greater);
    must_rescale_ = false;
    if (any(map([&](float x, float top) { return (x - top) * factor_ > headroom; }, own, top_)))
      raise(map(greater, top_, own.join_rows(greater)));
    const auto weight = [](float x, float factor, float base) {
      return fast::exp2(std::fma(x, factor, -base));
    };
    const Floats weights = map(weight, scores, factors_, base_);
    // As one chain, the additions are placed between the exponentials, where they cost no time.
    weights.spread().for_each([&](std::uint32_t row, std::uint32_t column) {
      sum_.set(row, 0, sum_.own(row, 0) + weights.own(row, column));
    });
    return weights;
  }

  /// Rounds those weights. It also rescales `sums`, which must hold the products of all earlier
  /// weights, so that the products of these can be added.
  template <Number T>
  [[nodiscard]] RegisterTile<T> settle(const Floats& weights, Accumulator& sums) const {
    if (must_rescale_) sums.write(sums.read() * correction_);
    return RegisterTile<T>(weights);
  }

  /// A column of what each row's weighted sums must be multiplied by. A row with no weight has 0.
  [[nodiscard]] Floats normaliser() const {
    return map([](float sum) { return sum == 0 ? 0 : fast::reciprocal(sum); }, total());
  }

  /// A column of log Σ exp(scale × score).
  [[nodiscard]] Floats log_sum_exp() const {
    const float scale = factor_ * std::numbers::ln2_v<float>;
    return map([&](float top, float sum) { return top * scale + fast::log(sum); }, top_, total());
  }

  /// Starts again, with new rows and with `sums` at zero.
  void reset(Accumulator& sums) {
    top_ = Floats::filled(top_.spread(), none);
    sum_ = Floats::filled(top_.spread(), 0);
    sums.write(Floats::filled(sums.spread(), 0));
  }

 private:
  static constexpr float none = -std::numeric_limits<float>::infinity();
  /// A weight may be up to 2 to this power.
  static constexpr float headroom = 4;
  static constexpr auto greater = [](float a, float b) { return std::fmax(a, b); };

  /// In any row of the plane.
  static bool any(const RegisterTile<bool>& column) {
    bool found = false;
    column.spread().for_each(
        [&](std::uint32_t row, std::uint32_t /*column*/) { found |= column.own(row, 0); });
    return plane_any(found);
  }

  /// A large top times the factor would be rounded by more than an exponential can bear. Its row
  /// takes the next power of two, which changes less than the rounding of such scores did.
  void raise(const Floats& top) {
    const float exact =
        std::bit_cast<float>((std::bit_cast<std::uint32_t>(factor_) + 0x7f'ffff) & ~0x7f'ffffU);
    factors_ = map([&](float x) { return std::abs(x * factor_) < 0x1p24F ? factor_ : exact; }, top);
    const Floats base = map(
        [](float x, float factor) { return x * factor == none ? 0 : x * factor; }, top, factors_);
    const auto shrink = [&](float old_top, float old, float now) {
      return old_top * exact == none ? 0 : fast::exp2(old - now);
    };
    correction_ = map(shrink, top_, base_, base);
    sum_ = sum_ * correction_;
    must_rescale_ = any(map([](float old_top) { return old_top != none; }, top_));
    top_ = top;
    base_ = base;
  }

  [[nodiscard]] Floats total() const { return sum_.join_rows(std::plus<>()); }

  float factor_;
  Floats top_;
  /// Of the weights in each unit alone.
  Floats sum_;
  /// A weight is 2 to the power of its score times its row's factor, less its row's base.
  Floats base_, factors_;
  Floats correction_;
  /// It is the same in the whole plane.
  bool must_rescale_ = false;
};

}  // namespace cube::tiles
