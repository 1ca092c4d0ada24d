// The C library's and clang's functions on integers.
#include "cube/detail/libc.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail::libc {
namespace {

using twin::apply;
using twin::cast;

unsigned bits_of(Value x) { return 8 * ir::size_of(x.scalar); }
Value as_unsigned(Scope& scope, Value x) {
  return cast(scope, x, ir::unsigned_of(ir::size_of(x.scalar)));
}

Value rotate(Scope& scope, Op towards, Op back, Value x, Value count) {
  const Value mask = lit(bits_of(x) - 1);
  count = cast(scope, count, Scalar::U32);
  return either(scope, apply(scope, towards, x, both(scope, count, mask)),
                apply(scope, back, x, both(scope, apply(scope, Op::Neg, count), mask)));
}

/// The instruction counts every bit of zero, so the usual fallback costs nothing.
Value or_for_zero(Scope& scope, Value x, Value count, Value for_zero) {
  if (is_known(for_zero) && for_zero.bits == bits_of(x)) return count;
  return select(scope, equal(scope, x, known(x.scalar, 0)), for_zero, count);
}

/// An integer as a sign and a magnitude, in which every operand type fits.
struct Signed {
  Value negative, magnitude;
};

Signed split_sign(Scope& scope, Value x) {
  const Value negative = ir::is_signed(x.scalar) ? less(scope, x, known(x.scalar, 0)) : lit(false);
  const Value bits = cast(scope, x, Scalar::U64);
  return {negative, select(scope, negative, apply(scope, Op::Neg, bits), bits)};
}

}  // namespace

Value __expand_abs(Scope& scope, Value x) {
  return select(scope, less(scope, x, known(x.scalar, 0)), apply(scope, Op::Neg, x), x);
}
Value __expand_labs(Scope& scope, Value x) { return __expand_abs(scope, x); }
Value __expand_llabs(Scope& scope, Value x) { return __expand_abs(scope, x); }

Value __expand_popcount(Scope& scope, Value x) {
  return cast(scope, apply(scope, Op::PopCount, as_unsigned(scope, x)), Scalar::I32);
}
Value __expand_parity(Scope& scope, Value x) {
  return both(scope, __expand_popcount(scope, x), lit(1));
}
Value __expand_clz(Scope& scope, Value x) {
  return cast(scope, apply(scope, Op::LeadingZeros, as_unsigned(scope, x)), Scalar::I32);
}
Value __expand_bitreverse(Scope& scope, Value x) {
  return apply(scope, Op::ReverseBits, as_unsigned(scope, x));
}
Value __expand_ctz(Scope& scope, Value x) {
  return __expand_clz(scope, __expand_bitreverse(scope, x));
}
Value __expand_clzg(Scope& scope, Value x, Value for_zero) {
  return or_for_zero(scope, x, __expand_clz(scope, x), for_zero);
}
Value __expand_ctzg(Scope& scope, Value x, Value for_zero) {
  return or_for_zero(scope, x, __expand_ctz(scope, x), for_zero);
}
Value __expand_clrsb(Scope& scope, Value x) {
  const Value signs = apply(scope, Op::Shr, x, lit(bits_of(x) - 1));
  return subtract(scope, __expand_clz(scope, apply(scope, Op::Xor, x, signs)), lit(1));
}
Value __expand_ffs(Scope& scope, Value x) {
  return select(scope, equal(scope, x, known(x.scalar, 0)), lit(0),
                add(scope, __expand_ctz(scope, x), lit(1)));
}

Value __expand_bswap(Scope& scope, Value x) {
  Value swapped = known(x.scalar, 0);
  for (unsigned bit = 0; bit < bits_of(x); bit += 8) {
    const Value byte = both(scope, apply(scope, Op::Shr, x, lit(bit)), known(x.scalar, 0xff));
    swapped = either(scope, swapped, apply(scope, Op::Shl, byte, lit(bits_of(x) - 8 - bit)));
  }
  return swapped;
}

Value __expand_rotateleft(Scope& scope, Value x, Value count) {
  return rotate(scope, Op::Shl, Op::Shr, x, count);
}
Value __expand_rotateright(Scope& scope, Value x, Value count) {
  return rotate(scope, Op::Shr, Op::Shl, x, count);
}

Value overflows(Scope& scope, Op op, Value a, Value b, Value result, const TypeInfo& type) {
  const Value wrapped = apply(scope, op, cast(scope, a, Scalar::U64), cast(scope, b, Scalar::U64));
  const Value stored = cast(scope, wrapped, type.scalar);
  store(scope, result, type, stored);

  const Signed x = split_sign(scope, a);
  Signed y = split_sign(scope, b);
  if (op == Op::Sub) y.negative = negate(scope, y.negative);
  const Value signs_differ = apply(scope, Op::Xor, x.negative, y.negative);
  Signed exact;
  Value too_large;
  if (op == Op::Mul) {
    exact = {signs_differ, multiply(scope, x.magnitude, y.magnitude)};
    too_large = less(scope, known_index(0), apply(scope, Op::MulHigh, x.magnitude, y.magnitude));
  } else {
    const Value sum = add(scope, x.magnitude, y.magnitude);
    const Value y_wins = less(scope, x.magnitude, y.magnitude);
    const Value difference = select(scope, y_wins, subtract(scope, y.magnitude, x.magnitude),
                                    subtract(scope, x.magnitude, y.magnitude));
    exact = {select(scope, y_wins, y.negative, x.negative),
             select(scope, signs_differ, difference, sum)};
    too_large = both(scope, negate(scope, signs_differ), less(scope, sum, x.magnitude));
  }
  const Signed kept = split_sign(scope, stored);
  const Value sign_is_kept = either(scope, equal(scope, exact.negative, kept.negative),
                                    equal(scope, exact.magnitude, known_index(0)));
  const Value is_kept = both(scope, equal(scope, exact.magnitude, kept.magnitude), sign_is_kept);
  return either(scope, too_large, negate(scope, is_kept));
}

}  // namespace cube::detail::libc
