// Numbers that mean what C++'s own do, but throw where C++ says nothing, or a loop goes on too
// long.
#pragma once

#include <cstdint>
#include <limits>
#include <type_traits>

namespace fuzz::model {

/// These arguments do not suit this program, so it is not launched with them.
struct Unfit {};

inline int comparisons_left = 0;

inline void demand(bool condition) {
  if (!condition) throw Unfit{};
}

template <class T>
concept Plain = std::is_arithmetic_v<T>;

/// It has the layout of a `T`.
template <class T>
struct Number {
  T value;

  Number() = default;
  template <Plain U>
  Number(U given) : value(static_cast<T>(given)) {}
  template <class U>
  Number(Number<U> given) : value(static_cast<T>(given.value)) {}

  Number& operator++() { return *this = *this + 1; }
  Number& operator--() { return *this = *this - 1; }
  Number operator++(int) {
    const Number old = *this;
    ++*this;
    return old;
  }
  Number operator--(int) {
    const Number old = *this;
    --*this;
    return old;
  }
};

template <class T>
Number(T) -> Number<T>;

template <class T>
T sum_of(T x, T y) {
  demand(!__builtin_add_overflow(x, y, &x) || std::is_unsigned_v<T>);
  return x;
}

template <class T>
T difference_of(T x, T y) {
  demand(!__builtin_sub_overflow(x, y, &x) || std::is_unsigned_v<T>);
  return x;
}

template <class T>
T product_of(T x, T y) {
  demand(!__builtin_mul_overflow(x, y, &x) || std::is_unsigned_v<T>);
  return x;
}

template <class T>
T divisor_for(T x, T y) {
  demand(y != 0 && !(std::is_signed_v<T> && x == std::numeric_limits<T>::min() && y == T(-1)));
  return y;
}

template <class T>
T shift_for(T /*x*/, T y) {
  demand(static_cast<std::uint64_t>(y) < 8 * sizeof(T));
  return y;
}

/// Every loop makes a comparison in each iteration.
inline bool counted(bool outcome) {
  demand(--comparisons_left > 0);
  return outcome;
}

// `x` and `y` are the operands, after C++'s conversions. A shift's count is always an int.
#define MODEL_OPERATOR(op, result)                              \
  template <class A, class B>                                   \
  auto operator op(Number<A> a, Number<B> b) {                  \
    const decltype(a.value + b.value) x = a.value, y = b.value; \
    return result;                                              \
  }                                                             \
  template <class A, Plain B>                                   \
  auto operator op(Number<A> a, B b) {                          \
    return a op Number(b);                                      \
  }                                                             \
  template <Plain A, class B>                                   \
  auto operator op(A a, Number<B> b) {                          \
    return Number(a) op b;                                      \
  }
#define MODEL_ARITHMETIC(op, result)                \
  MODEL_OPERATOR(op, Number(result))                \
  template <class A, class B>                       \
  Number<A>& operator op## = (Number<A> & a, B b) { \
    return a = a op b;                              \
  }
#define MODEL_COMPARISON(op) MODEL_OPERATOR(op, counted(x op y))

MODEL_ARITHMETIC(+, sum_of(x, y))
MODEL_ARITHMETIC(-, difference_of(x, y))
MODEL_ARITHMETIC(*, product_of(x, y))
MODEL_ARITHMETIC(/, x / divisor_for(x, y))
MODEL_ARITHMETIC(%, x % divisor_for(x, y))
MODEL_ARITHMETIC(<<, x << shift_for(x, y))
MODEL_ARITHMETIC(>>, x >> shift_for(x, y))
MODEL_ARITHMETIC(&, x& y)
MODEL_ARITHMETIC(|, x | y)
MODEL_ARITHMETIC(^, x ^ y)
MODEL_COMPARISON(==)
MODEL_COMPARISON(!=)
MODEL_COMPARISON(<)
MODEL_COMPARISON(<=)
MODEL_COMPARISON(>)
MODEL_COMPARISON(>=)

#undef MODEL_COMPARISON
#undef MODEL_ARITHMETIC
#undef MODEL_OPERATOR

}  // namespace fuzz::model
