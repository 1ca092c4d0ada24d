// Conversions to and from the narrow floats, and arithmetic on halves. Each rounds once.
#include <cmath>

#include "cube/detail/narrow_format.hpp"
#include "host/arithmetic.hpp"

namespace cube::detail::host {
namespace {

constexpr int float_fraction_bits = 23, float_least_exponent = -126;
constexpr std::uint32_t float_infinity = 0x7f80'0000, float_nan = 0x7fc0'0000;

/// What a float's bits exceed those of the format by, once both have the same fraction bits.
constexpr std::uint32_t bias_gap(const NarrowFormat& format) {
  return static_cast<std::uint32_t>(format.least_exponent - float_least_exponent)
         << float_fraction_bits;
}

}  // namespace

/// A float has over twice the digits of a half, so rounding by way of one changes nothing.
Term Arithmetic::on_halves(Op op, Scalar scalar, const Terms& operands) {
  Terms wide;
  for (const Term& operand : operands) wide.push_back(widen(operand, scalar));
  if (op == Op::Add || op == Op::PairAdd)
    return narrow_float(code_.apply("fadd", wide[0], wide[1]), scalar);
  if (op == Op::Sub || op == Op::PairSub)
    return narrow_float(code_.apply("fsub", wide[0], wide[1]), scalar);
  if (op == Op::Mul || op == Op::PairMul)
    return narrow_float(code_.apply("fmul", wide[0], wide[1]), scalar);

  for (Term& operand : wide) operand = code_.convert("fpext", operand, "double");
  const auto minus = [&](const Term& a, const Term& b) { return code_.apply("fsub", a, b); };
  const Term product = code_.apply("fmul", wide[0], wide[1]);
  const Term sum = code_.apply("fadd", product, wide[2]);
  const Term from_third = minus(sum, product);
  const Term from_product = minus(product, minus(sum, from_third));
  const Term error = code_.apply("fadd", from_product, minus(wide[2], from_third));
  return narrow(to_odd(sum, error), Scalar::F64, scalar);
}

/// Of the two numbers around `rounded + error`, the one whose last bit is set. Rounding that again
/// is as good as rounding once.
Term Arithmetic::to_odd(const Term& rounded, const Term& error) {
  const Term bits = code_.bits_of(rounded);
  const Term is_inexact = code_.compare("one", error, 0);
  const Term is_negative = code_.compare("slt", bits, 0);
  const Term is_beyond = code_.apply("xor", code_.compare("olt", error, 0), is_negative);
  const Term cut = code_.apply("sub", bits, code_.resize(is_beyond, bits.kind.element, false));
  return code_.convert("bitcast", code_.select(is_inexact, code_.apply("or", cut, 1), bits),
                       rounded.kind.element);
}

Term Arithmetic::widen(const Term& bits, Scalar scalar) {
  const auto as_float = [&](const Term& word) { return code_.convert("bitcast", word, "float"); };
  if (scalar == Scalar::F16 && processor_.set.has_halves)
    return code_.convert("fpext", code_.convert("bitcast", bits, "half"), "float");
  const Term word = code_.resize(bits, "i32", false);
  const unsigned spare = 32 - bits.kind.bits();
  const NarrowFormat format = narrow_format(scalar);
  if (format.least_exponent == float_least_exponent)
    return as_float(code_.apply("shl", word, spare));

  const Term magnitude = code_.apply("and", word, format.sign - 1);
  const Term moved = code_.apply("shl", magnitude, float_fraction_bits - format.fraction_bits);
  const Term least = real({"float"}, std::ldexp(1, format.least_exponent - format.fraction_bits));
  const Term subnormal = code_.apply("fmul", code_.convert("sitofp", magnitude, "float"), least);
  const Term is_subnormal = code_.compare("ult", magnitude, 1U << format.fraction_bits);
  const Term normal = code_.apply("add", moved, bias_gap(format));
  const Term finite = code_.select(is_subnormal, code_.bits_of(subnormal), normal);
  const Term sign = code_.apply("shl", code_.apply("xor", word, magnitude), spare);
  const Term special = format.has_infinity()
                           ? code_.apply("or", sign, code_.apply("or", moved, float_infinity))
                           : constant(word.kind, float_nan);
  const Term is_special = code_.compare("ugt", magnitude, format.largest);
  return as_float(code_.select(is_special, special, code_.apply("or", sign, finite)));
}

Term Arithmetic::narrow(const Term& number, Scalar from, Scalar format) {
  if (from == Scalar::F32 || ir::size_of(from) < 4)
    return narrow_float(cast(number, from, Scalar::F32), format);
  Term exact = number;
  if (from == Scalar::I64 || from == Scalar::U64) {
    // The bits that a double would lose matter only for whether any is set.
    constexpr std::uint64_t lost = 0x7ff, limit = std::uint64_t{1} << 53;
    const Term sticky = code_.apply("add", code_.apply("and", number, lost), lost);
    const Term odd = code_.apply("and", code_.apply("or", number, sticky), ~lost);
    const Term fits = from == Scalar::U64
                          ? code_.compare("ult", number, limit)
                          : code_.compare("ult", code_.apply("add", number, limit), 2 * limit);
    exact = code_.select(fits, number, odd);
  }
  exact = cast(exact, from, Scalar::F64);
  const Term rounded = code_.convert("fptrunc", exact, "float");
  const Term error = code_.apply("fsub", exact, code_.convert("fpext", rounded, "double"));
  return narrow_float(to_odd(rounded, error), format);
}

Term Arithmetic::narrow_float(const Term& number, Scalar scalar) {
  const NarrowFormat format = narrow_format(scalar);
  const Kind kind = number.kind.of(element_of(scalar));
  const auto unless_nan = [&](const Term& bits) {
    return code_.select(code_.compare("uno", number, 0),
                        constant(bits.kind, (format.sign - 1) << format.spare_bits), bits);
  };
  if (scalar == Scalar::F16 && processor_.set.has_halves)
    return unless_nan(code_.bits_of(code_.convert("fptrunc", number, "half")));

  const unsigned dropped = float_fraction_bits - format.fraction_bits;
  const auto rounded = [&](const Term& bits) {
    // Ties go to the even neighbour, but those of tf32 away from zero.
    const Term tie = scalar == Scalar::TF32
                         ? constant(bits.kind, 1)
                         : code_.apply("and", code_.apply("lshr", bits, dropped), 1);
    const Term raised = code_.apply("add", bits, (1U << (dropped - 1)) - 1 - bias_gap(format));
    return code_.apply("lshr", code_.apply("add", raised, tie), dropped);
  };
  const auto finished = [&](const Term& word) {
    return code_.resize(unless_nan(word), element_of(scalar), false);
  };
  // With a float's exponent, the sign stays in its place.
  if (format.least_exponent == float_least_exponent)
    return finished(code_.apply("shl", rounded(code_.bits_of(number)), format.spare_bits));

  // Adding a number whose last place is the least subnormal has the processor do the rounding.
  const Term size = code_.intrinsic("fabs", {number});
  const Term bits = code_.bits_of(size);
  const Term shifter =
      real(size.kind, std::ldexp(1, format.least_exponent + static_cast<int>(dropped)));
  const Term sum = code_.bits_of(code_.apply("fadd", size, shifter));
  const Term subnormal = code_.apply("sub", sum, code_.bits_of(shifter));
  const Term least_normal = real(size.kind, std::ldexp(1, format.least_exponent));
  const Term magnitude = code_.intrinsic(
      "umin", {code_.select(code_.compare("olt", size, least_normal), subnormal, rounded(bits)),
               constant(bits.kind, format.largest + (format.saturates ? 0 : 1))});
  const Term sign =
      code_.apply("lshr", code_.apply("xor", code_.bits_of(number), bits), 32 - kind.bits());
  return finished(code_.apply("or", sign, magnitude));
}

}  // namespace cube::detail::host
