// Numbers and lines, between their known and their device forms.
#pragma once

#include <span>

#include "cube/twin/twin.hpp"
#include "ir/ir.hpp"

namespace cube::detail {

constexpr bool is_known(Value value) { return value.kind == ValueKind::Known; }
constexpr bool is_unset(Value value) { return value.kind == ValueKind::Unset; }

/// Whether two handles stand for the same thing, wherever it came from.
constexpr bool same(Value a, Value b) {
  return a.kind == b.kind && a.bits == b.bits && a.id == b.id &&
         (a.scalar == b.scalar || is_unset(a));
}

ir::Type type_of(const Scope& scope, Value number);
/// Using an unset value is a failed check, and gives zero.
ir::Id to_ir(Scope& scope, Value number);
Value from_ir(const Scope& scope, ir::Id id);
/// The condition as far as the branches around this point settle it.
Value settled(Scope& scope, Value condition);

/// Refuses a number that is not known, naming it as `what`.
std::uint64_t require_known(Scope& scope, Value number, std::string_view what);
[[noreturn]] void refuse_conflict(Scope& scope);

/// The instruction that a name for the value goes on, if there is one.
ir::Instruction* name_holder(Scope& scope, Value value);

/// The same bits as another type of the same size.
Value reinterpret(Scope& scope, Value number, Scalar to);

/// Refuses lines that cannot be combined.
unsigned common_width(Scope& scope, std::span<const Value> operands);
/// A number is its own every lane.
Value lane_of(Scope& scope, Value line, unsigned lane);
Value line_of(Scope& scope, unsigned width, FunctionRef<Value(unsigned)> lane);
Value broadcast(Scope& scope, Value value, unsigned width);

/// A device value that the CPU device knows to be unset.
Value never_set(Scope& scope, ir::Type type, const char* name);

/// A message for `guard` that says just this.
std::string as_format(std::string_view text);

/// Reports `message`, with the two numbers in its braces, if the condition is false.
/// Gives the condition to guard with, which in an unchecked launch is true.
Value guard(Scope& scope, Value condition, std::string_view message, Value first = lit(0U),
            Value second = lit(0U));

inline Value add(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::Add, a, b); }
inline Value subtract(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::Sub, a, b); }
inline Value multiply(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::Mul, a, b); }
inline Value equal(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::Equal, a, b); }
inline Value less(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::Less, a, b); }
inline Value both(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::And, a, b); }
inline Value either(Scope& scope, Value a, Value b) { return twin::apply(scope, Op::Or, a, b); }
inline Value negate(Scope& scope, Value a) { return twin::apply(scope, Op::Not, a); }
inline Value select(Scope& scope, Value condition, Value a, Value b) {
  return twin::apply(scope, Op::Select, condition, a, b);
}

}  // namespace cube::detail
