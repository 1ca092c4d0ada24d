#include "host/arithmetic.hpp"

#include <cmath>

#include "cube/client/error.hpp"

namespace cube::detail::host {

std::string_view element_of(Scalar scalar) {
  if (scalar == Scalar::Bool) return "i1";
  if (scalar == Scalar::F32) return "float";
  return scalar == Scalar::F64 ? "double" : integer_element(8 * ir::size_of(scalar));
}

Term Arithmetic::compute(Op op, Scalar result, Scalar from, const Terms& operands) {
  const Term& a = operands[0];
  if (op == Op::Select) return code_.select(a, operands[1], operands[2]);
  if (op == Op::Cast || op == Op::PairCast) return cast(a, from, result);
  if (op == Op::Bitcast) {
    const bool has_bool = from == Scalar::Bool || result == Scalar::Bool;
    return has_bool ? code_.resize(a, element_of(result), false)
                    : code_.convert("bitcast", a, element_of(result));
  }
  if (ir::is_comparison(op)) return compare(op, from, a, operands[1]);
  if (ir::is_narrow(from)) return on_halves(op, from, operands);
  return ir::is_float(from) ? on_floats(op, from, operands)
                            : on_integers(op, ir::is_signed(from), operands);
}

Term Arithmetic::compare(Op op, Scalar from, const Term& a, const Term& b) {
  const bool is_float = ir::is_float(from);
  if (op == Op::Equal) return code_.compare(is_float ? "oeq" : "eq", a, b);
  if (op == Op::NotEqual) return code_.compare(is_float ? "une" : "ne", a, b);
  const char integers = ir::is_signed(from) ? 's' : 'u';
  const std::string predicate{is_float ? 'o' : integers,
                              op == Op::Less || op == Op::LessEqual ? 'l' : 'g',
                              op == Op::Less || op == Op::Greater ? 't' : 'e'};
  return code_.compare(predicate, a, b);
}

Term Arithmetic::cast(const Term& number, Scalar from, Scalar to) {
  const std::string_view element = element_of(to);
  if (ir::is_narrow(from)) return widen(number, from);
  if (ir::is_narrow(to)) return narrow(number, from, to);
  if (to == Scalar::Bool) return compare(Op::NotEqual, from, number, constant(number.kind, 0));
  if (!ir::is_float(from)) {
    if (!ir::is_float(to)) return code_.resize(number, element, ir::is_signed(from));
    return code_.convert(ir::is_signed(from) ? "sitofp" : "uitofp", number, element);
  }
  if (!ir::is_float(to)) return saturate(number, to);
  return code_.convert(to == Scalar::F64 ? "fpext" : "fptrunc", number, element);
}

/// LLVM has an intrinsic for this, which it does a lane at a time.
Term Arithmetic::saturate(const Term& number, Scalar to) {
  const bool is_signed = ir::is_signed(to);
  const std::uint64_t most = ir::mask_of(to) >> (is_signed ? 1 : 0);
  const double limit = std::ldexp(1.0, static_cast<int>(8 * ir::size_of(to)) - (is_signed ? 1 : 0));
  Term whole = code_.convert(is_signed ? "fptosi" : "fptoui", number, element_of(to));
  const auto unless = [&](std::string_view predicate, double bound, std::uint64_t bits) {
    whole = code_.select(code_.compare(predicate, number, real(number.kind, bound)),
                         constant(whole.kind, bits), whole);
  };
  unless("oge", limit, most);
  unless(is_signed ? "ole" : "ule", is_signed ? -limit : 0, ~most);
  if (is_signed) unless("uno", 0, 0);
  return whole;
}

Term Arithmetic::on_integers(Op op, bool is_signed, const Terms& operands) {
  const Term& a = operands.front();
  const Term& b = operands.back();
  switch (op) {
    case Op::Add: return code_.apply("add", a, b);
    case Op::Sub: return code_.apply("sub", a, b);
    case Op::Mul: return code_.apply("mul", a, b);
    case Op::Div: return divide(is_signed, a, b);
    case Op::Rem: return code_.apply("sub", a, code_.apply("mul", divide(is_signed, a, b), b));
    case Op::Neg: return code_.apply("sub", constant(a.kind, 0), a);
    case Op::And: return code_.apply("and", a, b);
    case Op::Or: return code_.apply("or", a, b);
    case Op::Xor: return code_.apply("xor", a, b);
    case Op::Not: return code_.apply("xor", a, ~0ULL);
    case Op::Shl:
    case Op::Shr: return shift(op, is_signed, a, b);
    case Op::MulHigh: {
      const std::string_view twice = integer_element(2 * a.kind.bits());
      const Term left = code_.resize(a, twice, is_signed);
      const Term product = code_.apply("mul", left, code_.resize(b, twice, is_signed));
      return code_.resize(code_.apply("lshr", product, a.kind.bits()), a.kind.element, false);
    }
    case Op::PopCount: return code_.intrinsic("ctpop", {a});
    case Op::LeadingZeros:
      return code_.call(a.kind, "llvm.ctlz." + a.kind.suffix(), {a, constant({"i1"}, 0)});
    case Op::ReverseBits: return code_.intrinsic("bitreverse", {a});
    default: throw InternalError("the host device lacks an op on integers");
  }
}

Term Arithmetic::divide(bool is_signed, const Term& a, const Term& b) {
  const Term by_zero = code_.compare("eq", b, 0);
  const Term negates = is_signed ? code_.compare("eq", b, ~0ULL) : constant(by_zero.kind, 0);
  const Term divisor = code_.select(code_.apply("or", by_zero, negates), constant(b.kind, 1), b);
  Term quotient;
  if ((a.is_vector() || b.is_vector()) && !b.is_constant() && a.kind.bits() <= 32) {
    // No processor divides vectors of integers, and a double has digits enough.
    const char* widen = is_signed ? "sitofp" : "uitofp";
    const Term left = code_.convert(widen, a, "double");
    const Term exact = code_.apply("fdiv", left, code_.convert(widen, divisor, "double"));
    quotient = code_.convert(is_signed ? "fptosi" : "fptoui", exact, a.kind.element);
  } else {
    quotient = code_.apply(is_signed ? "sdiv" : "udiv", a, divisor);
  }
  quotient = code_.select(negates, code_.apply("sub", constant(a.kind, 0), a), quotient);
  return code_.select(by_zero, constant(a.kind, ~0ULL), quotient);
}

Term Arithmetic::shift(Op op, bool is_signed, const Term& a, const Term& count) {
  const Term fits = code_.compare("ult", count, a.kind.bits());
  const Term places = code_.resize(count, a.kind.element, false);
  if (op == Op::Shr && is_signed) {
    return code_.apply("ashr", a,
                       code_.select(fits, places, constant(places.kind, a.kind.bits() - 1)));
  }
  return code_.select(fits, code_.apply(op == Op::Shl ? "shl" : "lshr", a, places),
                      constant(a.kind, 0));
}

}  // namespace cube::detail::host
