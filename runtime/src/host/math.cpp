// Arithmetic on `float` and `double`.
#include <algorithm>
#include <cfloat>
#include <numbers>

#include "host/arithmetic.hpp"

namespace cube::detail::host {
namespace {

/// Those that processors have an instruction or two for.
std::string_view intrinsic_for(Op op) {
  switch (op) {
    case Op::Ceil: return "ceil";
    case Op::CopySign: return "copysign";
    case Op::Fabs: return "fabs";
    case Op::Floor: return "floor";
    case Op::Fma: return "fma";
    case Op::Fmax: return "maxnum";
    case Op::Fmin: return "minnum";
    case Op::Rint: return "rint";
    case Op::Round: return "round";
    case Op::Sqrt: return "sqrt";
    case Op::Trunc: return "trunc";
    default: return "";
  }
}

std::string c_name(std::string_view function, Scalar scalar) {
  return std::string(function) + (scalar == Scalar::F32 ? "f" : "");
}

}  // namespace

std::string_view library_function(Op op) {
  if (!intrinsic_for(op).empty()) return "";
  switch (op) {
    case Op::Ldexp: return "ldexp";
    case Op::Jn: return "jn";
    case Op::Yn: return "yn";
    case Op::FastExp2: return "exp2";
    case Op::FastLog2: return "log2";
    case Op::FastTanh: return "tanh";
    case Op::FastSin: return "sin";
    case Op::FastCos: return "cos";
#define CUBE_MATH(op, name, operands) \
  case Op::op: return #name;
#include "cube/detail/math.def"
    default: return "";
  }
}

std::string vector_function(const Processor& processor, std::string_view function,
                            std::size_t operands, Scalar scalar) {
  return processor.vector_function(c_name(function, scalar), operands,
                                   processor.set.vector_bytes / ir::size_of(scalar));
}

Term Arithmetic::on_floats(Op op, Scalar scalar, const Terms& operands) {
  const Term& a = operands.front();
  const Term& b = operands.back();
  switch (op) {
    case Op::Add: return code_.apply("fadd", a, b);
    case Op::Sub: return code_.apply("fsub", a, b);
    case Op::Mul: return code_.apply("fmul", a, b);
    case Op::Div: return code_.apply("fdiv", a, b);
    case Op::Neg: return code_.value(a.kind, "fneg " + a.typed());
    case Op::Ldexp: return call_library("ldexp", scalar, {a, code_.resize(b, "i32", true)});
    case Op::Jn:
    case Op::Yn:
      return call_library(library_function(op), scalar, {code_.resize(b, "i32", true), a});
    default: break;
  }
  if (op == Op::Exp && scalar == Scalar::F32 && a.is_vector() && processor_.set.has_fma)
    return exponential(a);
  if (ir::is_approximation(op)) return approximate(op, a);
  const std::string_view function = library_function(op);
  return function.empty() ? code_.intrinsic(intrinsic_for(op), operands)
                          : call_library(function, scalar, operands);
}

Term Arithmetic::fused(const Term& a, const Term& b, const Term& c) {
  return code_.intrinsic("fma", {a, b, c});
}

/// A NaN passes.
Term Arithmetic::clamp(const Term& x, double least, double most) {
  const Term low = real(x.kind, least), high = real(x.kind, most);
  const Term raised = code_.select(code_.compare("ogt", low, x), low, x);
  return code_.select(code_.compare("olt", high, raised), high, raised);
}

/// Times the power of two whose biased exponent stands in the low bits of `exponent`.
Term Arithmetic::scale(const Term& x, const Term& exponent) {
  const Term bits = code_.apply("shl", exponent, FLT_MANT_DIG - 1);
  return code_.apply("fmul", x, code_.convert("bitcast", bits, "float"));
}

/// Exponentials are written out, since a call would cost a loop all its registers.
/// It is 2^n times Taylor's series of what remains, and is within two units in the last place.
Term Arithmetic::exponential(const Term& x) {
  const auto number = [&](double value) { return real(x.kind, value); };
  // Beyond these the result is zero or infinity.
  const Term clamped = clamp(x, -104, 89);
  // Adding this rounds to a whole number, which stands in the low bits with two exponents' biases.
  const Term shifter = number(0x1.8p23 + 2 * (FLT_MAX_EXP - 1));
  const Term shifted = fused(clamped, number(std::numbers::log2e), shifter);
  const Term n = code_.apply("fsub", shifted, shifter);
  constexpr double ln2_head = static_cast<float>(std::numbers::ln2);
  const Term rest =
      fused(n, number(ln2_head - std::numbers::ln2), fused(n, number(-ln2_head), clamped));
  // Terms are taken in pairs, which shortens the chain that each waits for.
  const Term square = code_.apply("fmul", rest, rest);
  const auto pair = [&](double factorial, double next) {
    return fused(number(1 / next), rest, number(1 / factorial));
  };
  const Term higher = fused(fused(pair(720, 5040), square, pair(24, 120)), square, pair(2, 6));
  Term series = code_.apply("fadd", fused(higher, square, rest), number(1));

  // In two factors, since 2^n may be no normal float.
  const Term power = code_.bits_of(shifted);
  const Term half = code_.apply("lshr", power, 1);
  for (const Term& part : {half, code_.apply("sub", power, half)}) series = scale(series, part);
  return series;
}

/// Within 2^-22 of the result, and zero where that is subnormal.
Term Arithmetic::rough_power_of_two(const Term& x) {
  const auto number = [&](double value) { return real(x.kind, value); };
  // At these two the exponent's bits are those of zero and of infinity.
  const Term clamped = clamp(x, -127, 128);
  const Term whole = code_.intrinsic("floor", {clamped});
  const Term rest = code_.apply("fsub", clamped, whole);
  // The polynomial of the least relative error from 0 to 1, among those that are exact at 0.
  const Term square = code_.apply("fmul", rest, rest);
  const Term higher = fused(fused(number(0x1.e974fcp-10), rest, number(0x1.277854p-7)), square,
                            fused(number(0x1.c91ce6p-5), rest, number(0x1.ebdb56p-3)));
  const Term series = fused(higher, square, fused(number(0x1.62e4bap-1), rest, number(1)));
  const Term biased = code_.apply("fadd", whole, number(0x1p23 + FLT_MAX_EXP - 1));
  return scale(series, code_.bits_of(biased));
}

/// Subnormal numbers are flushed where a GPU flushes them.
Term Arithmetic::approximate(Op op, const Term& x) {
  const auto flush = [&](const Term& number) {
    const Term is_tiny =
        code_.compare("olt", code_.intrinsic("fabs", {number}), real(number.kind, FLT_MIN));
    return code_.select(is_tiny, code_.intrinsic("copysign", {real(number.kind, 0), number}),
                        number);
  };
  const auto invert = [&](const Term& number) {
    return code_.apply("fdiv", real(x.kind, 1), number);
  };
  const auto call = [&](const Term& number) {
    return call_library(library_function(op), Scalar::F32, {number});
  };
  switch (op) {
    case Op::FastExp2: return processor_.set.has_fma ? rough_power_of_two(x) : flush(call(x));
    case Op::FastSqrt: return code_.intrinsic("sqrt", {flush(x)});
    case Op::FastRsqrt: return invert(code_.intrinsic("sqrt", {flush(x)}));
    case Op::FastReciprocal: return flush(invert(flush(x)));
    default: return call(flush(x));
  }
}

Term Arithmetic::call_library(std::string_view function, Scalar scalar, Terms operands) {
  // Nobody reads the `errno` that it may set.
  constexpr std::string_view attributes = "nounwind willreturn memory(none)";
  Kind kind{element_of(scalar)};
  for (const Term& operand : operands) kind.lanes = std::max(kind.lanes, operand.kind.lanes);
  if (kind.lanes == 0) return code_.call(kind, c_name(function, scalar), operands, attributes);

  const std::string symbol = vector_function(processor_, function, operands.size(), scalar);
  if (symbol.empty()) {
    const Slot results = code_.slot(kind);
    code_.for_each_lane(mask_, [&](const Term& lane) {
      Terms numbers;
      for (const Term& operand : operands) numbers.push_back(code_.lane(operand, lane));
      const Term result = call_library(function, scalar, numbers);
      code_.set(results, code_.with_lane(code_.get(results), lane, result));
    });
    return code_.get(results);
  }

  // The library takes a slow path for a number outside a function's domain.
  for (Term& operand : operands)
    operand = code_.select(mask_, code_.spread(operand, kind.lanes), real(kind, 1));
  const unsigned at_once = processor_.set.vector_bytes / ir::size_of(scalar);
  Terms parts;
  for (unsigned first = 0; first < kind.lanes; first += at_once) {
    Terms arguments;
    for (const Term& operand : operands) {
      arguments.push_back(
          code_.shuffle({operand}, at_once, [&](unsigned i) { return (first + i) % kind.lanes; }));
    }
    parts.push_back(code_.call(arguments[0].kind, symbol, arguments, attributes));
  }
  return code_.shuffle(parts, kind.lanes, [](unsigned i) { return i; });
}

}  // namespace cube::detail::host
