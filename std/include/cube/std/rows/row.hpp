// A row as a value. It is a formula for each element, which the passes over the row evaluate.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <type_traits>
#include <utility>

#include "cube/std/reduce.hpp"

// A namespace of its own keeps these operators from hiding others.
namespace cube::detail::rows {

/// One of the elements that a unit holds.
struct Spot {
  [[cube::comptime]] std::uint32_t step, lane;
};

template <class Passes, class Formula>
class Row;

template <class T>
inline constexpr bool is_row = false;
template <class Passes, class Formula>
inline constexpr bool is_row<Row<Passes, Formula>> = true;

/// What is no row is the same at every element.
template <class T>
auto element_at(const T& operand, Spot spot) {
  if constexpr (is_row<T>) {
    return operand.formula()(spot);
  } else {
    return operand;
  }
}

/// Its elements are pairs, and each takes one fused multiply-add.
template <class Real>
struct SumOfProducts : Sum<Real> {};

template <class Operator, class Total, class T>
Total with_element(const Operator& op, const Total& total, const T& element, std::size_t column) {
  if constexpr (std::is_same_v<Operator, SumOfProducts<Total>>) {
    return std::fma(element.first, element.second, total);
  } else {
    return op.combine(total, lifted(op, element, column));
  }
}

template <class Passes, class Formula>
class Row {
 public:
  using value_type = std::invoke_result_t<const Formula&, Spot>;

  Row(Passes& passes, const Formula& formula) : passes_(&passes), formula_(formula) {}

  [[nodiscard]] std::size_t len() const { return passes_->columns(); }
  /// Among all the rows, in row-major order.
  [[nodiscard]] std::size_t index() const { return passes_->row(); }
  /// The row 0, 1, 2 and so on.
  [[nodiscard]] auto columns() const {
    return with([passes = passes_](Spot spot) { return passes->column(spot); });
  }

  /// The row of `function(element, others...)`, where the others are rows or plain values.
  template <class Function, class... Others>
  [[nodiscard]] auto map(const Function& function, const Others&... others) const {
    return with([function, formula = formula_, others...](Spot spot) {
      return function(formula(spot), element_at(others, spot)...);
    });
  }

  template <Reducer Operator>
  [[nodiscard]] auto reduce(const Operator& op) const {
    return finished(op, across_parts(reduce_part(op), op), len());
  }

  // The two halves of `reduce`. The units that share a row each have a part of it, which may be
  // empty. Only the second half waits for the others.

  template <Reducer Operator>
  [[nodiscard]] auto reduce_part(const Operator& op) const {
    return passes_->own_total(op, formula_);
  }
  template <Reducer Operator>
  [[nodiscard]] auto across_parts(const TotalOf<Operator>& total, const Operator& op) const {
    return passes_->across_units(total, op);
  }

  [[nodiscard]] auto sum() const { return reduce(Sum<value_type>{}); }
  [[nodiscard]] auto mean() const { return reduce(Mean<value_type>{}); }
  [[nodiscard]] auto min() const { return reduce(Min<value_type>{}); }
  [[nodiscard]] auto max() const { return reduce(Max<value_type>{}); }

  /// The sum of the products with another row's elements, as a float.
  template <class Other>
  [[nodiscard]] auto dot(const Other& other) const {
    using Real = std::common_type_t<float, value_type, typename Other::value_type>;
    return map([](auto a, auto b) { return std::pair<Real, Real>(a, b); }, other)
        .reduce(SumOfProducts<Real>());
  }

  auto operator-() const { return map(std::negate()); }

  [[nodiscard]] const Formula& formula() const { return formula_; }

 private:
  template <class Other>
  [[nodiscard]] Row<Passes, Other> with(const Other& formula) const {
    return {*passes_, formula};
  }

  Passes* passes_;
  Formula formula_;
};

#define CUBE_DETAIL_ROW_OPERATOR(symbol)                          \
  template <class A, class B>                                     \
    requires(is_row<A> || is_row<B>)                              \
  auto operator symbol(const A& a, const B& b) {                  \
    if constexpr (is_row<A>) {                                    \
      return a.map([](auto x, auto y) { return x symbol y; }, b); \
    } else {                                                      \
      return b.map([](auto y, auto x) { return x symbol y; }, a); \
    }                                                             \
  }
CUBE_DETAIL_ROW_OPERATOR(+)
CUBE_DETAIL_ROW_OPERATOR(-)
CUBE_DETAIL_ROW_OPERATOR(*)
CUBE_DETAIL_ROW_OPERATOR(/)
#undef CUBE_DETAIL_ROW_OPERATOR

}  // namespace cube::detail::rows
