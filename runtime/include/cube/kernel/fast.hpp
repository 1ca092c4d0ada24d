// Approximations that take one or two instructions, on floats and lines of floats.
//
// They treat subnormal numbers as zero. On the host they are as precise as <cmath>.
#pragma once

#include <concepts>

#include "cube/data/line.hpp"

namespace cube {
namespace detail {

[[cube::same_on_host]] float approximate(Op op, float x);
Value __expand_approximate(Scope& scope, Value op, Value x);

template <Op Operation, class T>
T approximation(const T& x) {
  if constexpr (is_line<T>) {
    return lanewise<Operation, T>(x);
  } else {
    return approximate(Operation, x);
  }
}

}  // namespace detail

/// The rest of the calling function, and all that it calls, is compiled as with `-ffast-math`.
/// Cube's own library stays precise. On the host it does nothing.
[[cube::same_on_host]] inline void fast_math() {}
void __expand_fast_math(Scope& scope);

namespace fast {

// Each is defined for `float`, which other numbers convert to, and for `Line<float>`.
#define CUBE_DETAIL_FAST(name, result)          \
  inline float name(float x) { return result; } \
  template <std::same_as<float> T>              \
  Line<T> name(const Line<T>& x) {              \
    return result;                              \
  }
CUBE_DETAIL_FAST(exp2, detail::approximation<Op::FastExp2>(x))
CUBE_DETAIL_FAST(log2, detail::approximation<Op::FastLog2>(x))
CUBE_DETAIL_FAST(exp, fast::exp2(x * 0x1.715476p0F))
CUBE_DETAIL_FAST(log, fast::log2(x) * 0x1.62e43p-1F)
CUBE_DETAIL_FAST(tanh, detail::approximation<Op::FastTanh>(x))
CUBE_DETAIL_FAST(sin, detail::approximation<Op::FastSin>(x))
CUBE_DETAIL_FAST(cos, detail::approximation<Op::FastCos>(x))
CUBE_DETAIL_FAST(sqrt, detail::approximation<Op::FastSqrt>(x))
CUBE_DETAIL_FAST(rsqrt, detail::approximation<Op::FastRsqrt>(x))
CUBE_DETAIL_FAST(reciprocal, detail::approximation<Op::FastReciprocal>(x))
#undef CUBE_DETAIL_FAST

/// `a * reciprocal(b)`, which is zero if `b` is beyond 2^126.
template <class A, class B>
auto divide(const A& a, const B& b) {
  return a * fast::reciprocal(b);
}

}  // namespace fast
}  // namespace cube
