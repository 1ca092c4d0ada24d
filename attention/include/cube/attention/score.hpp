// What happens to a score before the softmax.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>

#include "cube/attention/mask.hpp"

namespace cube::attention {

template <class Function>
concept ScoreFunction = std::is_invocable_r_v<float, const Function&, float, Position> ||
                        std::is_invocable_r_v<float, const Function&, float>;

/// `function(x, at)` or `function(x)`, where `x` is the scaled product of a query and a key.
///
/// It is inlined, is called only with positions that exist, and may read what it captures.
class Score {
 public:
  /// Changes nothing.
  Score();

  /// For the forward pass alone.
  template <ScoreFunction Function>
    requires(!std::same_as<Function, Score>)
  Score(const Function& function) : Score(function, One{}) {
    has_derivative_ = false;
  }

  /// `derivative` takes the same arguments, and gives the slope of `function` at `x`.
  template <ScoreFunction Function, ScoreFunction Derivative>
  Score(const Function& function, const Derivative& derivative)
      : function_(function), derivative_(derivative) {}

  float operator()(float x, const Position& at) const { return function_(x, at); }
  [[nodiscard]] float derivative(float x, const Position& at) const { return derivative_(x, at); }

  /// This function, and `next` of its result.
  [[nodiscard]] Score then(const Score& next) const;

  /// The same function, which is refused with more heads than that.
  [[nodiscard]] Score for_heads(std::size_t heads) const {
    Score other = *this;
    other.max_heads_ = heads;
    return other;
  }

  [[nodiscard]] std::size_t max_heads() const { return max_heads_; }
  [[nodiscard]] bool has_derivative() const { return has_derivative_; }
  [[nodiscard]] bool changes_nothing() const { return changes_nothing_; }

 private:
  struct One {
    float operator()(float /*x*/) const { return 1; }
  };

  library::Function<float(float, Position)> function_, derivative_;
  std::size_t max_heads_ = SIZE_MAX;
  [[cube::comptime]] bool has_derivative_ = true;
  [[cube::comptime]] bool changes_nothing_ = false;
};

/// `x - slopes[head] * |distance|`.
Score alibi(const Array<float>& slopes);

/// `cap * tanh(x / cap)`.
Score soft_cap(float cap);

}  // namespace cube::attention
