// The C library's functions on floats.
#include <climits>
#include <cmath>
#include <limits>

#include "cube/detail/libc.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail::libc {
namespace {

using twin::apply;
using twin::cast;

/// `number` in the type of `x`.
Value like(Scope& scope, Value x, double number) { return cast(scope, lit(number), x.scalar); }

Value as_int(Scope& scope, Value condition) { return cast(scope, condition, Scalar::I32); }
Value infinity(Scope& scope, Value x) { return like(scope, x, HUGE_VAL); }
Value magnitude(Scope& scope, Value x) { return apply(scope, Op::Fabs, x); }
Value is_nan(Scope& scope, Value x) { return apply(scope, Op::NotEqual, x, x); }
Value is_zero(Scope& scope, Value x) { return equal(scope, x, like(scope, x, 0)); }
Value is_finite(Scope& scope, Value x) {
  return less(scope, magnitude(scope, x), infinity(scope, x));
}
Value is_infinite(Scope& scope, Value x) {
  return equal(scope, magnitude(scope, x), infinity(scope, x));
}

Value is_normal(Scope& scope, Value x) {
  const double least = x.scalar == Scalar::F64 ? std::numeric_limits<double>::min()
                                               : double{std::numeric_limits<float>::min()};
  return both(scope, is_finite(scope, x),
              apply(scope, Op::GreaterEqual, magnitude(scope, x), like(scope, x, least)));
}

Value is_negative(Scope& scope, Value x) {
  const Scalar bits = integer_scalar(ir::size_of(x.scalar), true);
  return less(scope, reinterpret(scope, x, bits), known(bits, 0));
}

}  // namespace

#define CUBE_DEFINE_1(op, name) \
  Value __expand_##name(Scope& scope, Value a) { return apply_float(scope, Op::op, a); }
#define CUBE_DEFINE_2(op, name) \
  Value __expand_##name(Scope& scope, Value a, Value b) { return apply_float(scope, Op::op, a, b); }
#define CUBE_DEFINE_3(op, name)                                    \
  Value __expand_##name(Scope& scope, Value a, Value b, Value c) { \
    return apply(scope, Op::op, a, b, c);                          \
  }
#define CUBE_MATH(op, name, operands) CUBE_DEFINE_##operands(op, name)
#include "cube/detail/math.def"

Value __expand_nearbyint(Scope& scope, Value x) { return apply(scope, Op::Rint, x); }
Value __expand_lrint(Scope& scope, Value x) {
  return cast(scope, apply(scope, Op::Rint, x), Scalar::I64);
}
Value __expand_llrint(Scope& scope, Value x) { return __expand_lrint(scope, x); }
Value __expand_lround(Scope& scope, Value x) {
  return cast(scope, apply(scope, Op::Round, x), Scalar::I64);
}
Value __expand_llround(Scope& scope, Value x) { return __expand_lround(scope, x); }

Value __expand_ldexp(Scope& scope, Value x, Value exponent) {
  return apply(scope, Op::Ldexp, x, exponent);
}
Value __expand_scalbn(Scope& scope, Value x, Value exponent) {
  return __expand_ldexp(scope, x, exponent);
}
Value __expand_scalbln(Scope& scope, Value x, Value exponent) {
  const Value most = lit(std::int64_t{INT_MAX});
  const Value least = lit(std::int64_t{INT_MIN});
  exponent = select(scope, less(scope, most, exponent), most, exponent);
  exponent = select(scope, less(scope, exponent, least), least, exponent);
  return __expand_ldexp(scope, x, cast(scope, exponent, Scalar::I32));
}

Value __expand_jn(Scope& scope, Value order, Value x) { return apply(scope, Op::Jn, x, order); }
Value __expand_yn(Scope& scope, Value order, Value x) { return apply(scope, Op::Yn, x, order); }

Value __expand_lgamma_r(Scope& scope, Value x, Value sign) {
  // The gamma function is negative from each odd negative integer up to the next.
  const Value below = apply(scope, Op::Floor, x);
  const Value is_odd =
      negate(scope, is_zero(scope, apply(scope, Op::Fmod, below, like(scope, x, 2))));
  const Value is_between = both(scope, less(scope, below, x), is_odd);
  const Value flips =
      both(scope, is_negative(scope, x), either(scope, is_between, is_zero(scope, x)));
  store(scope, sign, type::i32, select(scope, flips, lit(-1), lit(1)));
  return apply(scope, Op::Lgamma, x);
}
Value __expand_lgammaf_r(Scope& scope, Value x, Value sign) {
  return __expand_lgamma_r(scope, x, sign);
}
Value __expand_finite(Scope& scope, Value x) { return as_int(scope, is_finite(scope, x)); }

void prefer_host(Scope& scope) {
  if (scope.evaluation.attempt) leave_to_host();
}

Value __expand_ilogb(Scope& scope, Value x) {
  Value exponent = cast(scope, apply(scope, Op::Logb, x), Scalar::I32);
  exponent = select(scope, is_infinite(scope, x), lit(INT_MAX), exponent);
  exponent = select(scope, is_zero(scope, x), lit(FP_ILOGB0), exponent);
  return select(scope, is_nan(scope, x), lit(FP_ILOGBNAN), exponent);
}

Value __expand_frexp(Scope& scope, Value x, Value exponent) {
  const Value scales = both(scope, is_finite(scope, x), negate(scope, is_zero(scope, x)));
  const Value power = add(scope, select(scope, scales, __expand_ilogb(scope, x), lit(-1)), lit(1));
  store(scope, exponent, type::i32, power);
  return __expand_ldexp(scope, x, apply(scope, Op::Neg, power));
}

Value __expand_modf(Scope& scope, Value x, Value whole) {
  const Value truncated = apply(scope, Op::Trunc, x);
  store(scope, whole, type_of(x.scalar), truncated);
  const Value fraction =
      select(scope, is_infinite(scope, x), like(scope, x, 0), subtract(scope, x, truncated));
  return apply(scope, Op::CopySign, fraction, x);
}

Value __expand_remquo(Scope& scope, Value x, Value y, Value quotient) {
  // Only the low three bits of the quotient are asked for, and they survive this reduction.
  const Value divisor = magnitude(scope, y);
  const Value reduced =
      apply(scope, Op::Fmod, magnitude(scope, x), multiply(scope, divisor, like(scope, x, 8)));
  const Value whole = subtract(scope, reduced, apply(scope, Op::Remainder, reduced, divisor));
  const Value low =
      cast(scope, apply(scope, Op::Rint, apply(scope, Op::Div, whole, divisor)), Scalar::I32);
  const Value flips = apply(scope, Op::Xor, is_negative(scope, x), is_negative(scope, y));
  store(scope, quotient, type::i32, select(scope, flips, apply(scope, Op::Neg, low), low));
  return apply(scope, Op::Remainder, x, y);
}

Value __expand_sincos(Scope& scope, Value x, Value sine, Value cosine) {
  store(scope, sine, type_of(x.scalar), apply_float(scope, Op::Sin, x));
  store(scope, cosine, type_of(x.scalar), apply_float(scope, Op::Cos, x));
  return {};
}

Value __expand_nan(Scope& scope, Value payload) {
  return lit(std::nan(required_text(scope, payload, "the payload of a NaN").c_str()));
}
Value __expand_nanf(Scope& scope, Value payload) {
  return lit(std::nanf(required_text(scope, payload, "the payload of a NaN").c_str()));
}

Value __expand_isnan(Scope& scope, Value x) { return as_int(scope, is_nan(scope, x)); }
Value __expand_isinf(Scope& scope, Value x) { return as_int(scope, is_infinite(scope, x)); }
Value __expand_isfinite(Scope& scope, Value x) { return as_int(scope, is_finite(scope, x)); }
Value __expand_isnormal(Scope& scope, Value x) { return as_int(scope, is_normal(scope, x)); }
Value __expand_signbit(Scope& scope, Value x) { return as_int(scope, is_negative(scope, x)); }
Value __expand_isinf_sign(Scope& scope, Value x) {
  return select(scope, is_infinite(scope, x), select(scope, is_negative(scope, x), lit(-1), lit(1)),
                lit(0));
}

Value __expand_fpclassify(Scope& scope, Value nan, Value infinite, Value normal, Value subnormal,
                          Value zero, Value x) {
  Value kind = select(scope, is_zero(scope, x), zero, subnormal);
  kind = select(scope, is_normal(scope, x), normal, kind);
  kind = select(scope, is_infinite(scope, x), infinite, kind);
  return select(scope, is_nan(scope, x), nan, kind);
}

Value __expand_isgreater(Scope& scope, Value x, Value y) {
  return as_int(scope, less(scope, y, x));
}
Value __expand_isless(Scope& scope, Value x, Value y) { return as_int(scope, less(scope, x, y)); }
Value __expand_isgreaterequal(Scope& scope, Value x, Value y) {
  return as_int(scope, apply(scope, Op::GreaterEqual, x, y));
}
Value __expand_islessequal(Scope& scope, Value x, Value y) {
  return as_int(scope, apply(scope, Op::LessEqual, x, y));
}
Value __expand_islessgreater(Scope& scope, Value x, Value y) {
  return as_int(scope, either(scope, less(scope, x, y), less(scope, y, x)));
}
Value __expand_isunordered(Scope& scope, Value x, Value y) {
  return as_int(scope, either(scope, is_nan(scope, x), is_nan(scope, y)));
}

}  // namespace cube::detail::libc
