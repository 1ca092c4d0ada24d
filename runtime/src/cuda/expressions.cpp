#include "cuda/expressions.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>

#include "cuda/spelling.hpp"
#include "ir/evaluate.hpp"
#include "ir/text.hpp"

namespace cube::detail::cuda {
namespace {

/// The lanes of a longer vector each get a line.
constexpr std::size_t max_list_length = 56;

Text call_on(std::string_view function, const Text& argument) {
  return call(function, {&argument, 1});
}

Binding tighter(Binding binding) { return static_cast<Binding>(static_cast<int>(binding) + 1); }

Text binary(const Text& a, std::string_view symbol, const Text& b, Binding binding) {
  const bool chains = binding == Binding::Sum || binding == Binding::Product;
  Binding needed = tighter(binding);
  if (binding == Binding::Bits) needed = Binding::Unary;
  if (binding == Binding::Comparison) needed = Binding::Sum;
  return {
      fmt::format(FMT_COMPILE("{} {} {}"), a.at(chains ? binding : needed), symbol, b.at(needed)),
      binding};
}

Text comparison(Op op, Scalar scalar, const Text& a, const Text& b) {
  Text text = binary(a, spelling_of(op).text, b, Binding::Comparison);
  if (op == Op::Equal) text.opposite = binary(a, "!=", b, Binding::Comparison).code;
  if (op == Op::Less && !ir::is_float(scalar))
    text.opposite = binary(a, ">=", b, Binding::Comparison).code;
  return text;
}

Text cast(Prelude& prelude, Scalar to, Scalar from, Text value) {
  if (ir::is_narrow(from))
    return call_on(prelude.use(fmt::format("from_{}", ir::name_of(from))), value);
  if (!ir::is_narrow(to)) return call_on(prelude.type(to), value);
  if (from != Scalar::F32 && ir::size_of(from) >= 4) {
    if (ir::size_of(from) == 4) value = call_on("double", value);
    value = call_on(prelude.use("round_to_odd"), value);
  }
  return call_on(prelude.use(fmt::format("to_{}", ir::name_of(to))), value);
}

Text bit_cast(Prelude& prelude, Scalar to, Scalar from, const Text& value) {
  if (to == Scalar::Bool) return call_on("bool", binary(value, "&", {"1"}, Binding::Bits));
  if (from == Scalar::Bool) return call_on(prelude.type(to), value);
  return call_on(fmt::format("{}<{}>", prelude.use("bit_cast"), prelude.type(to)), value);
}

Text logic(Op op, std::span<const Text> operands) {
  if (op == Op::Not) return negation(operands[0]);
  if (op == Op::Xor) return binary(operands[0], "!=", operands[1], Binding::Comparison);
  return binary(operands[0], op == Op::And ? "&&" : "||", operands[1], Binding::Logic);
}

/// On one 16-bit float, or on a pair of them.
Text half_arithmetic(Prelude& prelude, Op op, ir::Type type, std::span<const Text> operands) {
  prelude.use(fmt::format("{}_arithmetic", ir::name_of(type)));
  if (operands.size() == 3) return call("fused", operands);
  const std::string_view symbol = spelling_of(op).text;
  return binary(operands[0], symbol, operands[1], symbol == "*" ? Binding::Product : Binding::Sum);
}

Text arithmetic(Prelude& prelude, Op op, Scalar scalar, std::span<const Text> operands) {
  const std::string_view symbol = spelling_of(op).text;
  const bool is_promoted = ir::is_integer(scalar) && ir::size_of(scalar) < 4;
  // Promoted to int, the product of two u16 could overflow.
  const Text first = is_promoted && op == Op::Mul ? call_on("unsigned", operands[0]) : operands[0];
  Text text;
  if (operands.size() == 1) {
    text = {fmt::format("{}{}", symbol, first.at(Binding::Atom)), Binding::Unary};
  } else if (op == Op::Add || op == Op::Sub) {
    text = binary(first, symbol, operands[1], Binding::Sum);
  } else if (op == Op::Mul || op == Op::Div || op == Op::Rem) {
    text = binary(first, symbol, operands[1], Binding::Product);
  } else {
    text = binary(first, symbol, operands[1], Binding::Bits);
  }
  return is_promoted ? call_on(prelude.type(scalar), text) : text;
}

}  // namespace

Text negation(const Text& condition) {
  const auto& [code, binding, opposite, opposite_binding] = condition;
  if (!opposite.empty()) return {opposite, opposite_binding, code, binding};
  return {"!" + condition.at(Binding::Atom), Binding::Unary, code, binding};
}

Text conditional(const Text& condition, const Text& then, const Text& otherwise) {
  return {fmt::format("{} ? {} : {}", condition.at(Binding::Logic), then.at(Binding::Logic),
                      otherwise.at(Binding::Conditional)),
          Binding::Conditional};
}

Text call(std::string_view function, std::span<const Text> arguments) {
  std::string list;
  for (const Text& argument : arguments) list += (list.empty() ? "" : ", ") + argument.code;
  return {fmt::format("{}({})", function, list)};
}

Text constant(Prelude& prelude, ir::Type type, std::uint64_t bits) {
  const Scalar scalar = type.scalar;
  if (type.lanes != 1) return {prelude.type(type) + "{}"};
  if (ir::is_narrow(scalar)) return {fmt::format("{}{{{:#06x}}}", prelude.type(scalar), bits)};
  const bool is_least = ir::is_signed(scalar) && bits == ir::mask_of(scalar) / 2 + 1;
  if (is_least || (ir::is_float(scalar) && !std::isfinite(ir::to_double(bits, scalar)))) {
    const Text pattern{fmt::format("{:#x}{}", bits, ir::size_of(scalar) == 8 ? "ull" : "u")};
    return is_least ? call_on(prelude.type(scalar), pattern)
                    : bit_cast(prelude, scalar, Scalar::U64, pattern);
  }
  Text text{ir::print_number(bits, scalar)};
  if (text.code.starts_with('-')) text.binding = Binding::Unary;
  switch (scalar) {
    case Scalar::Bool:
    case Scalar::I32:
    case Scalar::F64: break;
    case Scalar::U32: text.code += "u"; break;
    case Scalar::I64: text.code += "ll"; break;
    case Scalar::U64: text.code += "ull"; break;
    case Scalar::F32: text.code += "f"; break;
    default: return call_on(prelude.type(scalar), text);
  }
  return text;
}

Text pure_expression(Prelude& prelude, const ir::Instruction& instruction, ir::Type operand,
                     std::span<const Text> operands) {
  const Op op = instruction.op;
  const Scalar result = instruction.type.scalar;
  switch (op) {
    case Op::Snapshot: return operands[0];
    case Op::Select: return conditional(operands[0], operands[1], operands[2]);
    case Op::Cast: return cast(prelude, result, operand.scalar, operands[0]);
    case Op::PairCast:
      return call(prelude.use(fmt::format("to_{}_pair", ir::name_of(result))), operands);
    case Op::Bitcast: return bit_cast(prelude, result, operand.scalar, operands[0]);
    case Op::Extract: {
      const Text lanes =
          is_packed(operand) ? call_on(prelude.use("unpack"), operands[0]) : operands[0];
      return {fmt::format("{}.lane[{}]", lanes.at(Binding::Atom), instruction.immediate)};
    }
    case Op::Pack: {
      if (is_packed(instruction.type)) return call(prelude.use("pack"), operands);
      const bool is_long = operands[0].code.size() * operands.size() > max_list_length;
      std::string list;
      for (const Text& lane : operands) {
        if (!list.empty()) list += is_long ? "," : ", ";
        list += (is_long ? "\n    " : "") + lane.code;
      }
      return {fmt::format("{}{{{}}}", prelude.type(instruction.type), list)};
    }
    default: break;
  }
  const auto [form, spelling] = spelling_of(op);
  if (ir::is_comparison(op)) return comparison(op, operand.scalar, operands[0], operands[1]);
  if (ir::is_half(result)) return half_arithmetic(prelude, op, instruction.type, operands);
  if (form == Spelling::Form::Math)
    return call(fmt::format("{}{}", spelling, result == Scalar::F32 ? "f" : ""), operands);
  if (form == Spelling::Form::Call) return call(prelude.use(spelling), operands);
  return result == Scalar::Bool ? logic(op, operands) : arithmetic(prelude, op, result, operands);
}

}  // namespace cube::detail::cuda
