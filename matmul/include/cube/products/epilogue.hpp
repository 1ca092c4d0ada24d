// What becomes of the sums.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "cube/std/library.hpp"

namespace cube::products {

/// An element of the results. In a convolution, `row` counts the pixels of the whole batch.
struct Position {
  std::size_t group, row, column;
};

inline constexpr std::uint32_t max_results = 4;

template <class Function, class... Sums>
concept TakesSums =
    std::invocable<const Function&, Sums..., Position> || std::invocable<const Function&, Sums...>;

/// `function(sum)`, or for a pair of weights `function(first, second)`, optionally with a
/// `Position` last. It gives a number, or for several results a pair, a tuple or an array.
///
/// It is inlined, is called once for each element, and may use what it captures.
class Epilogue {
 public:
  using Numbers = std::array<float, max_results>;

  template <class Function>
    requires(!std::same_as<Function, Epilogue> &&
             (TakesSums<Function, float> || TakesSums<Function, float, float>))
  Epilogue(const Function& function)
      : function_([function](Sums sums, Position at) { return widened(call(function, sums, at)); }),
        inputs_(TakesSums<Function, float> ? 1 : 2),
        results_(count<decltype(call(function, {}, {}))>()) {
    static_assert(library::is_passable<Function>());
  }

  /// Stores each sum as it is.
  static Epilogue none();

  Numbers operator()(float first, float second, const Position& at) const {
    return function_({first, second}, at);
  }

  [[nodiscard]] std::uint32_t inputs() const { return inputs_; }
  [[nodiscard]] std::uint32_t results() const { return results_; }
  [[nodiscard]] bool is_none() const { return is_none_; }

 private:
  struct Sums {
    float first, second;
  };

  template <class Function>
  static auto call(const Function& function, Sums sums, Position at) {
    if constexpr (std::invocable<const Function&, float>) {
      return function(sums.first);
    } else if constexpr (std::invocable<const Function&, float, Position>) {
      return function(sums.first, at);
    } else if constexpr (std::invocable<const Function&, float, float>) {
      return function(sums.first, sums.second);
    } else {
      return function(sums.first, sums.second, at);
    }
  }

  template <class Given>
  static constexpr std::uint32_t count() {
    if constexpr (std::convertible_to<Given, float>) {
      return 1;
    } else {
      static_assert(std::tuple_size_v<Given> <= max_results, "an epilogue has up to 4 results");
      return std::tuple_size_v<Given>;
    }
  }

  template <class Given>
  static Numbers widened(const Given& given) {
    if constexpr (std::convertible_to<Given, float>) {
      return {static_cast<float>(given)};
    } else {
      return std::apply([](auto... each) { return Numbers{static_cast<float>(each)...}; }, given);
    }
  }

  library::Function<Numbers(Sums, Position)> function_;
  [[cube::comptime]] std::uint32_t inputs_, results_;
  [[cube::comptime]] bool is_none_ = false;
};

/// `silu(first) * second`, and the same with GELU in its tanh form.
Epilogue swiglu();
Epilogue geglu();

}  // namespace cube::products
