#include "expand/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>

#include "cube/detail/lowering.hpp"
#include "expand/pairs.hpp"
#include "expand/scope.hpp"
#include "ir/evaluate.hpp"

namespace cube::detail {
namespace {

using Operands = std::span<const Value>;

/// A pure op on single numbers. Known operands never reach the IR.
Value apply_once(Scope& scope, Op op, Scalar result, Operands operands) {
  const ir::Evaluator evaluate = ir::evaluator(op, result, operands[0].scalar);
  if (evaluate == nullptr) {
    twin::refuse(scope, fmt::format("the operation {} does not apply to {}", ir::info(op).name,
                                    ir::name_of(operands[0].scalar)));
  }
  if (std::ranges::all_of(operands, is_known)) {
    std::array<std::uint64_t, 3> bits{};
    std::ranges::transform(operands, bits.begin(), &Value::bits);
    Value folded = known(result, evaluate(bits[0], bits[1], bits[2]));
    folded.comptime = std::ranges::any_of(operands, &Value::comptime);
    return folded;
  }
  ir::Ids ids;
  for (const Value operand : operands) ids.push_back(to_ir(scope, operand));
  return from_ir(scope, scope.builder.pure(op, {result}, std::move(ids)));
}

Value apply_to_numbers(Scope& scope, Op op, std::span<Value> operands) {
  const Scalar scalar = operands[op == Op::Select ? 1 : 0].scalar;
  const Scalar result = ir::is_comparison(op) ? Scalar::Bool : scalar;
  if (op == Op::Select && is_known(operands[0])) return operands[operands[0].bits != 0 ? 1 : 2];
  if ((op == Op::Div || op == Op::Rem) && ir::is_integer(scalar)) {
    guard(scope, negate(scope, equal(scope, operands[1], known(scalar, 0))), "division by zero");
  }
  const bool has_half_form = op == Op::Add || op == Op::Sub || op == Op::Mul || op == Op::Fma;
  if (!ir::is_narrow(scalar) || op == Op::Select || (ir::is_half(scalar) && has_half_form))
    return apply_once(scope, op, result, operands);
  for (Value& operand : operands) {
    if (operand.scalar == scalar) operand = twin::cast(scope, operand, Scalar::F32);
  }
  return twin::cast(scope, apply_to_numbers(scope, op, operands), result);
}

/// A short way for what unrolled loops do most. It leaves out what may fail.
std::optional<Value> fold_integers(Op op, Value a, Value b) {
  if (!is_known(a) || !is_known(b) || !ir::is_integer(a.scalar)) return std::nullopt;
  const Scalar result = ir::is_comparison(op) ? Scalar::Bool : a.scalar;
  const ir::Evaluator evaluate = ir::evaluator(op, result, a.scalar);
  if (evaluate == nullptr || ((op == Op::Div || op == Op::Rem) && b.bits == 0)) return std::nullopt;
  Value folded = known(result, evaluate(a.bits, b.bits, 0));
  folded.comptime = a.comptime || b.comptime;
  return folded;
}

template <std::size_t Count>
Value apply_to_lanes(Scope& scope, Op op, std::array<Value, Count> operands) {
  const unsigned width = common_width(scope, operands);
  if (width == 1) return apply_to_numbers(scope, op, operands);
  if (const auto line = apply_to_pairs(scope, op, operands[0].scalar, width, operands))
    return *line;
  return line_of(scope, width, [&](unsigned lane) {
    std::array<Value, Count> lanes = operands;
    for (Value& operand : lanes) operand = lane_of(scope, operand, lane);
    return apply_to_numbers(scope, op, lanes);
  });
}

/// What would make the number known, to judge by the device values that it is computed from.
std::string_view remedy_for(const Scope& scope, Value number) {
  ir::Ids sources;
  if (number.kind == ValueKind::Device) sources.push_back(number.id);
  bool is_from_loop = false;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const ir::Instruction& source = scope.kernel[sources[i]];
    if (source.op == Op::Argument) {
      return "it differs between the calls of a function that is not inlined";
    }
    is_from_loop |= scope.loop_variables.contains(sources[i]);
    if (!ir::is_pure(source.op)) continue;
    for (const ir::Id operand : source.operands) {
      if (std::ranges::count(sources, operand) == 0) sources.push_back(operand);
    }
  }
  return is_from_loop ? "a loop on the device changes it, so loop over cube::unroll(n) instead"
                      : "mark the parameter or field that it comes from [[cube::comptime]]";
}

}  // namespace

ir::Type type_of(const Scope& scope, Value number) {
  return number.kind == ValueKind::Device ? scope.builder.type(number.id) : ir::Type{number.scalar};
}

ir::Id to_ir(Scope& scope, Value number) {
  switch (number.kind) {
    case ValueKind::Device: return number.id;
    case ValueKind::Known: return scope.builder.constant(number.scalar, number.bits);
    case ValueKind::Unset:
      fail(scope, "use of a value that was never set");
      return scope.builder.constant(number.scalar, 0);
    case ValueKind::Conflict: refuse_conflict(scope);
    default: twin::refuse(scope, "a pointer cannot be used as a number");
  }
}

Value from_ir(const Scope& scope, ir::Id id) {
  const ir::Instruction& value = scope.kernel[id];
  if (value.op == Op::Constant) return known(value.type.scalar, value.immediate);
  return {.id = id, .kind = ValueKind::Device, .scalar = value.type.scalar};
}

Value settled(Scope& scope, Value condition) {
  if (is_known(condition)) return condition;
  const auto value = scope.builder.constant_value(to_ir(scope, condition));
  return value ? known(Scalar::Bool, *value) : condition;
}

std::uint64_t require_known(Scope& scope, Value number, std::string_view what) {
  if (is_known(number)) return number.bits;
  twin::refuse(scope, fmt::format("{} must be comptime, but is known only on the device; {}", what,
                                  remedy_for(scope, number)));
}

void refuse_conflict(Scope& scope) {
  twin::refuse(scope,
               "this value depends on a device condition in a way that no variable can hold: lines "
               "of different widths, or a line on one path and something else on another");
}

Value reinterpret(Scope& scope, Value number, Scalar to) {
  if (number.scalar == to) return number;
  if (is_unset(number)) return {.scalar = to};
  // The byte may be another member of a union, on a path where the result is not used.
  if (to == Scalar::Bool) return twin::cast(scope, reinterpret(scope, number, Scalar::U8), to);
  return apply_once(scope, Op::Bitcast, to, {&number, 1});
}

unsigned common_width(Scope& scope, std::span<const Value> operands) {
  unsigned width = 1;
  for (const Value operand : operands) {
    const unsigned lanes = type_of(scope, operand).lanes;
    if (lanes != 1 && width != 1 && lanes != width) {
      twin::refuse(scope,
                   fmt::format("lines of widths {} and {} cannot be combined", width, lanes));
    }
    width = std::max(width, lanes);
  }
  return width;
}

Value lane_of(Scope& scope, Value line, unsigned lane) {
  if (type_of(scope, line).lanes == 1) return line;
  return from_ir(scope, scope.builder.pure(Op::Extract, {line.scalar}, {line.id}, lane));
}

Value line_of(Scope& scope, unsigned width, FunctionRef<Value(unsigned)> lane) {
  if (width == 1) return lane(0);
  ir::Ids lanes;
  for (unsigned i = 0; i < width; ++i) lanes.push_back(to_ir(scope, lane(i)));
  const ir::Type type{scope.builder.type(lanes[0]).scalar, static_cast<std::uint16_t>(width)};
  return from_ir(scope, scope.builder.pure(Op::Pack, type, std::move(lanes)));
}

Value broadcast(Scope& scope, Value value, unsigned width) {
  const unsigned lanes = type_of(scope, value).lanes;
  if (lanes == width) return value;
  if (lanes == 1) return line_of(scope, width, [&](unsigned) { return value; });
  twin::refuse(scope, fmt::format("a line of width {} cannot be stored where lines have width {}",
                                  lanes, width));
}

std::string as_format(std::string_view text) {
  std::string format;
  for (const char letter : text) format.append(letter == '{' || letter == '}' ? 2 : 1, letter);
  return format;
}

Value never_set(Scope& scope, ir::Type type, const char* name) {
  return from_ir(
      scope,
      scope.builder.append({.op = Op::Variable, .type = type, .text = scope.builder.intern(name)}));
}

Value guard(Scope& scope, Value condition, std::string_view message, Value first, Value second) {
  if (!scope.checks()) return is_known(condition) ? condition : lit(true);
  condition = settled(scope, condition);
  if (is_known(condition) && condition.bits == 0 && scope.evaluation.attempt) {
    const auto shown = [](Value number) { return static_cast<std::int64_t>(number.bits); };
    fail_attempt(scope, fmt::format(fmt::runtime(message), shown(first), shown(second)));
  }
  if (!is_known(condition) || condition.bits == 0) {
    scope.builder.check(to_ir(scope, condition), to_ir(scope, first), to_ir(scope, second),
                        message);
  }
  return condition;
}

ir::Instruction* name_holder(Scope& scope, Value value) {
  if (value.kind == ValueKind::Pointer) {
    const auto memory = scope.roots[scope.pointers[value.id].places[0].root].memory;
    return memory ? &scope.kernel[*memory] : nullptr;
  }
  if (value.kind != ValueKind::Device) return nullptr;
  ir::Instruction* instruction = &scope.kernel[value.id];
  // An index is mostly used in its narrow form, so that is the one to name.
  if (instruction->op == Op::Cast && value.scalar == Scalar::U64) {
    ir::Instruction& narrow = scope.kernel[instruction->operands[0]];
    if (narrow.type.scalar == Scalar::U32) instruction = &narrow;
  }
  return ir::info(instruction->op).effect == ir::Effect::Leaf ? nullptr : instruction;
}

Value named(Scope& scope, const char* name, Value value) {
  ir::Instruction* holder = name_holder(scope, value);
  if (holder != nullptr && holder->text == 0) holder->text = scope.builder.intern(name);
  return value;
}

}  // namespace cube::detail

namespace cube::twin {

ExpandElement apply(Scope& scope, Op op, ExpandElement a) {
  return detail::apply_to_lanes(scope, op, std::array{a});
}

ExpandElement apply(Scope& scope, Op op, ExpandElement a, ExpandElement b) {
  if (const auto folded = detail::fold_integers(op, a, b)) return *folded;
  return detail::apply_to_lanes(scope, op, std::array{a, b});
}

ExpandElement apply(Scope& scope, Op op, ExpandElement a, ExpandElement b, ExpandElement c) {
  return detail::apply_to_lanes(scope, op, std::array{a, b, c});
}

ExpandElement cast(Scope& scope, ExpandElement value, Scalar to) {
  if (value.scalar == to) return value;
  // Hardware converts narrow floats only to and from floats. Widening to a float is exact.
  if (detail::ir::is_narrow(value.scalar) && to != Scalar::F32)
    value = cast(scope, value, Scalar::F32);
  const unsigned width = detail::type_of(scope, value).lanes;
  if (const auto line = detail::apply_to_pairs(scope, Op::Cast, to, width, {&value, 1}))
    return *line;
  return detail::line_of(scope, width, [&](unsigned i) {
    const ExpandElement lane = detail::lane_of(scope, value, i);
    return detail::apply_once(scope, Op::Cast, to, {&lane, 1});
  });
}

void check(Scope& scope, ExpandElement condition, std::string_view message) {
  detail::guard(scope, condition, detail::as_format(message));
}

}  // namespace cube::twin
