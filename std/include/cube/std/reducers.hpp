// The operators that `reduce` takes. Each is a plain struct, and a user's own has the same members:
//
//     Total identity() const;
//     Total combine(Total a, Total b) const;          associative and commutative
//     Total lift(T element) const;                    optional; it may take the index too
//     auto finish(Total total, size_t count) const;   optional
//     using Result = ...;                             optional: what a new tensor holds
//
// `Total` is a number, or any trivially copyable struct.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "cube/data/scalar.hpp"
#include "cube/std/detail/passable.hpp"

namespace cube {
namespace detail {

/// What to compute with, for numbers that are stored as `T`. The narrow floats are classes.
template <Number T>
using Working = std::conditional_t<std::is_class_v<T>, float, T>;

// Clang warns of the usual spellings of these two under -ffinite-math-only, which twins ignore.

template <class Real>
inline constexpr Real infinity_of = __builtin_bit_cast(float, 0x7f80'0000U);

template <class Real>
bool is_not_a_number(Real x) {
  return x != x;  // NOLINT(misc-redundant-expression)
}

template <Number T>
using WideInteger = std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>;

template <class Total, class T>
Total widened(T element) {
  static_assert(
      std::is_integral_v<T> || !std::is_integral_v<Total>,
      "an integer identity would cut these floats short; write it as a float, as in 0.0F");
  static_assert(
      !std::is_integral_v<Total> || std::is_same_v<Total, bool> || sizeof(Total) >= sizeof(T),
      "the identity's type is narrower than these integers; give it theirs");
  return static_cast<Total>(element);
}

/// Sums and products of integers have 64 bits, and those of floats keep their type.
template <Number T>
struct Accumulating {
  using Result = std::conditional_t<std::is_integral_v<T>, WideInteger<T>, T>;
  /// Unsigned, so that no order of evaluation overflows.
  using Total = std::conditional_t<std::is_integral_v<T>, std::uint64_t, Working<T>>;

  static Working<Result> finish(Total total, std::size_t /*count*/) {
    return static_cast<Working<Result>>(total);
  }
};

template <Number T, bool Greatest>
struct Extreme {
  using Result = T;
  using Total = Working<T>;

  static constexpr Total identity() {
    using Limits = std::numeric_limits<Total>;
    if constexpr (Limits::has_infinity) {
      return Greatest ? -infinity_of<Total> : infinity_of<Total>;
    } else {
      return Greatest ? Limits::lowest() : Limits::max();
    }
  }
  static Total combine(Total a, Total b) { return beats(b, a) ? b : a; }

  /// A NaN beats every number.
  static bool beats(Total a, Total b) {
    const bool is_beyond = Greatest ? a > b : a < b;
    if constexpr (std::is_floating_point_v<Total>) {
      return is_beyond || (is_not_a_number(a) && !is_not_a_number(b));
    } else {
      return is_beyond;
    }
  }
};

template <Number T, bool Greatest>
struct ExtremeIndex {
  using Values = Extreme<T, Greatest>;
  struct Total {
    Working<T> value;
    std::size_t index;
  };
  static constexpr bool needs_an_element = true;

  static constexpr Total identity() { return {Values::identity(), ~std::size_t{0}}; }
  template <class Element>
  static Total lift(Element element, std::size_t index) {
    return {widened<Working<T>>(element), index};
  }
  static Total combine(const Total& a, const Total& b) {
    const bool wins_tie = !Values::beats(a.value, b.value) && b.index < a.index;
    const bool is_b = Values::beats(b.value, a.value) || wins_tie;
    return {is_b ? b.value : a.value, is_b ? b.index : a.index};
  }
  static std::size_t finish(const Total& total, std::size_t /*count*/) { return total.index; }
};

}  // namespace detail

template <Number T>
struct Sum : detail::Accumulating<T> {
  using Total = typename detail::Accumulating<T>::Total;

  static constexpr Total identity() { return 0; }
  static Total combine(Total a, Total b) { return a + b; }
};

template <Number T>
struct Product : detail::Accumulating<T> {
  using Total = typename detail::Accumulating<T>::Total;

  static constexpr Total identity() { return 1; }
  static Total combine(Total a, Total b) { return a * b; }
};

/// The mean of integers is a `double`, and that of nothing is NaN.
template <Number T>
struct Mean {
  using Result = std::conditional_t<std::is_integral_v<T>, double, T>;
  using Total = detail::Working<Result>;

  static constexpr Total identity() { return 0; }
  static Total combine(Total a, Total b) { return a + b; }
  static Total finish(Total total, std::size_t count) { return total / static_cast<Total>(count); }
};

/// These give NaN if any element is one.
template <Number T>
struct Min : detail::Extreme<T, false> {};
template <Number T>
struct Max : detail::Extreme<T, true> {};

/// The index of the first NaN, or else of the first extreme.
template <Number T>
struct ArgMin : detail::ExtremeIndex<T, false> {};
template <Number T>
struct ArgMax : detail::ExtremeIndex<T, true> {};

/// The operator of a function, as in `Fold{0U, std::bit_or()}`. The total has the identity's type.
template <class Total, class Function>
struct Fold {
  static_assert(detail::is_passable<Function>());

  [[nodiscard]] Total identity() const { return neutral; }
  [[nodiscard]] Total combine(const Total& a, const Total& b) const { return function(a, b); }

  /// It takes part any number of times, so it must change nothing.
  Total neutral;
  Function function;
};

template <class Total, class Function>
Fold(Total, Function) -> Fold<Total, Function>;

}  // namespace cube
