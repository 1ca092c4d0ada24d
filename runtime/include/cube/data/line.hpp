// The plugin knows this file by its name: what is in it takes its caller's `FloatRules`.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "cube/detail/float_rules.hpp"
#include "cube/twin/expand_element.hpp"

namespace cube {

namespace detail {

ExpandElement line_lane(Scope& scope, ExpandElement line, ExpandElement lane);
ExpandElement line_lane_place(Scope& scope, ExpandElement place, const TypeInfo& type,
                              ExpandElement lane);

/// The one built-in behind every operation on lines.
template <Op Operation, class Result, class... Operands>
Result lanewise(const Operands&... /*operands*/) {
  device_only("an operation on a Line");
}

template <Op Operation, class Result, class... Operands>
ExpandElementTyped<Result> __expand_lanewise(Scope& scope,
                                             ExpandElementTyped<Operands>... operands) {
  if constexpr (Operation == Op::Cast) {
    return twin::cast(scope, operands..., Result::__cube_type().scalar);
  } else {
    return apply_float(scope, Operation, operands...);
  }
}

template <class T>
inline constexpr bool is_line = false;
template <class T>
inline constexpr bool is_line<Line<T>> = true;

template <class T>
struct LaneOf {
  using type = T;
};
template <class T>
struct LaneOf<Line<T>> {
  using type = T;
};

}  // namespace detail

/// The number type of a line, and any other type itself.
template <class T>
using Lane = typename detail::LaneOf<T>::type;

/// A short vector of numbers. Its width is chosen at launch, and is comptime in the kernel.
///
/// Operations apply lane by lane, with no promotion. A line of width 1, which is what a number
/// converts to, combines with a line of any width. Lines exist only in kernels.
template <Number T>
class Line {
 public:
  Line() = default;
  Line(T /*value*/) { detail::device_only("Line"); }
  Line(const Line&) = default;
  /// As with a number, only an lvalue can be changed: a store to a copy would be lost.
  Line& operator=(const Line&) & = default;

  /// Converts each lane as C++ does.
  template <class From>
  explicit Line(const Line<From>& other) {
    *this = detail::lanewise<Op::Cast, Line>(other);
  }

  /// `width`, which is comptime, lanes of `value`.
  static Line filled(std::size_t /*width*/, T /*value*/) { detail::device_only("Line::filled"); }

  /// Comptime.
  [[nodiscard]] std::uint32_t width() const { detail::device_only("Line::width"); }

  T operator[](std::size_t /*lane*/) const& { detail::device_only("Line::operator[]"); }
  T& operator[](std::size_t /*lane*/) & { detail::device_only("Line::operator[]"); }

#define CUBE_DETAIL_ARITHMETIC(symbol, op)                    \
  friend Line operator symbol(const Line& a, const Line& b) { \
    return detail::lanewise<Op::op, Line>(a, b);              \
  }                                                           \
  Line& operator symbol## = (const Line& other) & { return *this = *this symbol other; }
  CUBE_DETAIL_ARITHMETIC(+, Add)
  CUBE_DETAIL_ARITHMETIC(-, Sub)
  CUBE_DETAIL_ARITHMETIC(*, Mul)
  CUBE_DETAIL_ARITHMETIC(/, Div)
  CUBE_DETAIL_ARITHMETIC(%, Rem)
  CUBE_DETAIL_ARITHMETIC(&, And)
  CUBE_DETAIL_ARITHMETIC(|, Or)
  CUBE_DETAIL_ARITHMETIC(^, Xor)
  CUBE_DETAIL_ARITHMETIC(<<, Shl)
  CUBE_DETAIL_ARITHMETIC(>>, Shr)
#undef CUBE_DETAIL_ARITHMETIC

#define CUBE_DETAIL_COMPARISON(symbol, op)                          \
  friend Line<bool> operator symbol(const Line& a, const Line& b) { \
    return detail::lanewise<Op::op, Line<bool>>(a, b);              \
  }
  CUBE_DETAIL_COMPARISON(==, Equal)
  CUBE_DETAIL_COMPARISON(!=, NotEqual)
  CUBE_DETAIL_COMPARISON(<, Less)
  CUBE_DETAIL_COMPARISON(<=, LessEqual)
  CUBE_DETAIL_COMPARISON(>, Greater)
  CUBE_DETAIL_COMPARISON(>=, GreaterEqual)
#undef CUBE_DETAIL_COMPARISON

  friend Line operator-(const Line& a) { return detail::lanewise<Op::Neg, Line>(a); }
  friend Line operator~(const Line& a) { return detail::lanewise<Op::Not, Line>(a); }
  friend Line<bool> operator!(const Line& a) { return a == Line{}; }

  static constexpr detail::TypeInfo __cube_type() {
    return detail::opaque_type<Line>("Line", detail::TypeKind::Line, scalar_of<T>());
  }
  static ExpandElementTyped<Line> __expand_new(Scope& /*scope*/, ExpandElementTyped<T> value) {
    return value;
  }
  static ExpandElementTyped<Line> __expand_filled(Scope& scope,
                                                  ExpandElementTyped<std::size_t> width,
                                                  ExpandElementTyped<T> value) {
    return detail::line_filled(scope, width, value);
  }
  static ExpandElementTyped<std::uint32_t> __expand_width_method(Scope& scope,
                                                                 ExpandElementTyped<Line> self) {
    return detail::line_width(scope, self);
  }
  static ExpandElementTyped<T> __expand_index_method(Scope& scope, ExpandElementTyped<Line> self,
                                                     ExpandElementTyped<std::size_t> lane) {
    return detail::line_lane(scope, self, lane);
  }
  static ExpandElementTyped<T&> __expand_index_method(Scope& scope, ExpandElementTyped<Line&> self,
                                                      ExpandElementTyped<std::size_t> lane) {
    return detail::line_lane_place(scope, self, detail::type_of<Line>(), lane);
  }

 private:
  [[maybe_unused]] T lane_;
};

namespace detail {

ExpandElement line_bit_cast(Scope& scope, ExpandElement line, Scalar to);

}  // namespace detail

/// The same bytes as a line of other numbers, which has as many lanes as those fill:
/// `cube::bit_cast<Line<f16>>(words)`.
template <class To, class From>
  requires detail::is_line<To>
To bit_cast(const Line<From>& /*line*/) {
  detail::device_only("bit_cast");
}

template <class To, class From>
ExpandElementTyped<To> __expand_bit_cast(Scope& scope, ExpandElementTyped<Line<From>> line) {
  return detail::line_bit_cast(scope, line, scalar_of<Lane<To>>());
}

/// Lane by lane, `condition ? a : b`.
template <class T>
Line<T> select(const Line<bool>& condition, const Line<T>& a,
               const std::type_identity_t<Line<T>>& b) {
  return detail::lanewise<Op::Select, Line<T>>(condition, a, b);
}

template <class T>
Line<T> min(const Line<T>& a, const std::type_identity_t<Line<T>>& b) {
  return select(b < a, b, a);
}

template <class T>
Line<T> max(const Line<T>& a, const std::type_identity_t<Line<T>>& b) {
  return select(a < b, b, a);
}

// The functions of <cmath>, on lines of floats: `cube::erf(line)`, or plain `erf(line)`.
#define CUBE_DETAIL_MATH_1(op, name)             \
  template <class T>                             \
  Line<T> name(const Line<T>& a) {               \
    return detail::lanewise<Op::op, Line<T>>(a); \
  }
#define CUBE_DETAIL_MATH_2(op, name)                                       \
  template <class T>                                                       \
  Line<T> name(const Line<T>& a, const std::type_identity_t<Line<T>>& b) { \
    static_assert(Op::op != Op::NextAfter || !detail::is_narrow_float<T>,  \
                  "on narrow floats, take nextafter of each lane");        \
    return detail::lanewise<Op::op, Line<T>>(a, b);                        \
  }
#define CUBE_DETAIL_MATH_3(op, name)                                     \
  template <class T>                                                     \
  Line<T> name(const Line<T>& a, const std::type_identity_t<Line<T>>& b, \
               const std::type_identity_t<Line<T>>& c) {                 \
    return detail::lanewise<Op::op, Line<T>>(a, b, c);                   \
  }
#define CUBE_MATH(op, name, operands) CUBE_DETAIL_MATH_##operands(op, name)
#include "cube/detail/math.def"
#undef CUBE_DETAIL_MATH_1
#undef CUBE_DETAIL_MATH_2
#undef CUBE_DETAIL_MATH_3

}  // namespace cube
