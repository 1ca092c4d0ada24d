#include "ir/simplify.hpp"

#include <algorithm>
#include <bit>

#include "ir/evaluate.hpp"

namespace cube::detail::ir {
namespace {

using Simpler = std::optional<Id>;
constexpr Type boolean{Scalar::Bool};

Simpler fold(Builder& builder, Op op, Type type, const Ids& operands) {
  std::array<std::uint64_t, 3> bits{};
  if (type.lanes != 1 || operands.size() > bits.size()) return std::nullopt;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto value = builder.constant_value(operands[i]);
    if (!value) return std::nullopt;
    bits[i] = *value;
  }
  const Evaluator evaluate = evaluator(op, type.scalar, builder.type(operands[0]).scalar);
  if (evaluate == nullptr) return std::nullopt;
  return builder.constant(type.scalar, evaluate(bits[0], bits[1], bits[2]));
}

Id negate(Builder& builder, Id condition) { return builder.pure(Op::Not, boolean, {condition}); }

/// The `u32` that a `u64` is equal to, if there is one for free.
Simpler as_u32(Builder& builder, Id id) {
  const Instruction& value = builder.kernel()[id];
  if (value.op == Op::Cast && builder.type(value.operands[0]).scalar == Scalar::U32) {
    return value.operands[0];
  }
  if (value.op == Op::Constant && value.immediate <= mask_of(Scalar::U32)) {
    return builder.constant(Scalar::U32, value.immediate);
  }
  return std::nullopt;
}

/// An unsigned integer as `base + offset`, where the sum is sure not to wrap.
struct Sum {
  Id base;
  std::uint64_t offset;
};

Sum as_sum(Builder& builder, Id id) {
  const Instruction& value = builder.kernel()[id];
  const Scalar scalar = value.type.scalar;
  if (value.op == Op::Cast && scalar == Scalar::U64) {
    if (const Simpler narrow = as_u32(builder, id)) return as_sum(builder, *narrow);
  }
  if (value.op != Op::Add || !is_unsigned(scalar)) return {id, 0};
  const auto offset = builder.constant_value(value.operands[1]);
  if (!offset || builder.upper_bound(value.operands[0]) > mask_of(scalar) - *offset) return {id, 0};
  const Sum rest = as_sum(builder, value.operands[0]);
  return {rest.base, rest.offset + *offset};
}

/// `(x * c) / d` as `x * (c / d)`.
Simpler cancel_factor(Builder& builder, Type type, Id product, std::uint64_t divisor) {
  const Instruction& value = builder.kernel()[product];
  const auto factor =
      value.op == Op::Mul ? builder.constant_value(value.operands[1]) : std::nullopt;
  if (!factor || divisor == 0 || *factor % divisor != 0 ||
      builder.upper_bound(value.operands[0]) > mask_of(type.scalar) / *factor) {
    return std::nullopt;
  }
  return builder.pure(Op::Mul, type,
                      {value.operands[0], builder.constant(type.scalar, *factor / divisor)});
}

/// The last `count` bits of a 64-bit integer, where it is an aligned one plus a constant. Libraries
/// choose their paths by those of an address.
std::optional<std::uint64_t> low_bits(Builder& builder, Id id, unsigned count) {
  const Instruction& value = builder.kernel()[id];
  if (count >= 64 || value.type.lanes != 1 || !is_integer(value.type.scalar) ||
      size_of(value.type.scalar) != 8) {
    return std::nullopt;
  }
  if (builder.zero_bits(id) >= count) return 0;
  if (value.op == Op::Cast) {
    const bool is_direct = builder.kernel()[value.operands[0]].op != Op::Cast;
    return is_direct ? low_bits(builder, value.operands[0], count) : std::nullopt;
  }
  if (value.op != Op::Add && value.op != Op::Div && value.op != Op::Shr) return std::nullopt;
  const auto right = builder.constant_value(value.operands[1]);
  if (!right) return std::nullopt;
  if (value.op == Op::Add) {
    if (builder.zero_bits(value.operands[0]) < count) return std::nullopt;
    return *right & ((std::uint64_t{1} << count) - 1);
  }
  if (!is_unsigned(value.type.scalar) || (value.op == Op::Div && !std::has_single_bit(*right)))
    return std::nullopt;
  const std::uint64_t shift = value.op == Op::Div ? std::countr_zero(*right) : *right;
  if (shift >= 64) return std::nullopt;
  const auto bits = low_bits(builder, value.operands[0], count + shift);
  return bits ? std::optional(*bits >> shift) : std::nullopt;
}

/// Does 64-bit index arithmetic in 32 bits where the result is the same: a GPU's are that wide.
Simpler narrow(Builder& builder, Op op, Type type, Id a, Id b) {
  if (builder.type(a).scalar != Scalar::U64 || builder.type(b).scalar != Scalar::U64) return {};
  const Simpler x = as_u32(builder, a);
  const Simpler y = as_u32(builder, b);
  if (!x || !y) return std::nullopt;
  if (is_comparison(op)) return builder.pure(op, type, {*x, *y});
  const std::uint64_t most_x = builder.upper_bound(*x);
  const std::uint64_t most_y = builder.upper_bound(*y);
  const bool fits = op == Op::Div || op == Op::Rem || op == Op::And || op == Op::Or ||
                    op == Op::Xor || (op == Op::Add && most_x + most_y <= mask_of(Scalar::U32)) ||
                    (op == Op::Mul && most_x * most_y <= mask_of(Scalar::U32));
  if (!fits) return std::nullopt;
  return builder.pure(Op::Cast, type, {builder.pure(op, {Scalar::U32}, {*x, *y})});
}

Simpler simplify_comparison(Builder& builder, Op op, Id a, Id b) {
  const Scalar scalar = builder.type(a).scalar;
  if (op == Op::NotEqual) return negate(builder, builder.pure(Op::Equal, boolean, {a, b}));
  if (is_float(scalar)) return std::nullopt;
  if (op == Op::Greater) return builder.pure(Op::Less, boolean, {b, a});
  if (op == Op::LessEqual) return negate(builder, builder.pure(Op::Less, boolean, {b, a}));
  if (op == Op::GreaterEqual) return negate(builder, builder.pure(Op::Less, boolean, {a, b}));
  if (a == b) return builder.constant(Scalar::Bool, op == Op::Equal ? 1 : 0);
  if (const Sum x = as_sum(builder, a), y = as_sum(builder, b); x.base == y.base) {
    const bool holds = op == Op::Equal ? x.offset == y.offset : x.offset < y.offset;
    return builder.constant(Scalar::Bool, holds ? 1 : 0);
  }

  const Instruction& left = builder.kernel()[a];
  const bool picks_constant = left.op == Op::Select && builder.constant_value(left.operands[1]) &&
                              builder.constant_value(left.operands[2]);
  if (picks_constant && builder.constant_value(b)) {
    return builder.pure(Op::Select, boolean,
                        {left.operands[0], builder.pure(op, boolean, {left.operands[1], b}),
                         builder.pure(op, boolean, {left.operands[2], b})});
  }
  return narrow(builder, op, boolean, a, b);
}

Simpler simplify_integer(Builder& builder, Op op, Type type, Id a, Id b) {
  if (a == b && (op == Op::And || op == Op::Or)) return a;
  if (a == b && (op == Op::Sub || op == Op::Xor)) return builder.constant(type.scalar, 0);
  const Instruction& left = builder.kernel()[a];
  if (op == Op::Sub && left.op == Op::Add && left.operands[0] == b) return left.operands[1];
  if (op == Op::Sub) {
    const Sum x = as_sum(builder, a);
    const Sum y = as_sum(builder, b);
    if (x.base == y.base) return builder.constant(type.scalar, x.offset - y.offset);
  }

  const auto right = builder.constant_value(b);
  if (right == 0U) {
    if (op == Op::Mul || op == Op::And) return builder.constant(type.scalar, 0);
    if (op != Op::Div && op != Op::Rem && op != Op::MulHigh) return a;
  }
  if (right == 1U && (op == Op::Mul || op == Op::Div)) return a;
  if (right == mask_of(type.scalar) && op == Op::And) return a;
  if (right == mask_of(type.scalar) && op == Op::Or) return builder.constant(type.scalar, *right);
  if (right && op == Op::And &&
      builder.zero_bits(a) >= static_cast<unsigned>(std::bit_width(*right))) {
    return builder.constant(type.scalar, 0);
  }
  const bool keeps_low_bits =
      right &&
      (op == Op::And || (op == Op::Rem && is_unsigned(type.scalar) && std::has_single_bit(*right)));
  if (keeps_low_bits) {
    const std::uint64_t mask = op == Op::And ? *right : *right - 1;
    if (const auto bits = low_bits(builder, a, std::bit_width(mask)))
      return builder.constant(type.scalar, *bits & mask);
  }
  if (right && is_unsigned(type.scalar)) {
    const bool divides = std::has_single_bit(*right) &&
                         builder.zero_bits(a) >= static_cast<unsigned>(std::countr_zero(*right));
    if (op == Op::Rem && divides) return builder.constant(type.scalar, 0);
    if (const Simpler cancelled =
            op == Op::Div ? cancel_factor(builder, type, a, *right) : Simpler()) {
      return cancelled;
    }
    if (op == Op::Rem && builder.upper_bound(a) < *right) return a;
    const bool chains = (op == Op::Add || op == Op::Mul) && left.op == op &&
                        builder.constant_value(left.operands[1]);
    if (chains) {
      return builder.pure(op, type,
                          {left.operands[0], builder.pure(op, type, {left.operands[1], b})});
    }
  }
  return narrow(builder, op, type, a, b);
}

Simpler simplify_select(Builder& builder, Type type, Id condition, Id a, Id b) {
  if (const auto known = builder.constant_value(condition)) return *known != 0 ? a : b;
  if (a == b) return a;
  const Instruction& test = builder.kernel()[condition];
  if (test.op == Op::Not) return builder.pure(Op::Select, type, {test.operands[0], b, a});
  const auto under = [&](Id arm, std::size_t taken) {
    const Instruction& inner = builder.kernel()[arm];
    return inner.op == Op::Select && inner.operands[0] == condition ? inner.operands[taken] : arm;
  };
  if (under(a, 1) != a || under(b, 2) != b) {
    return builder.pure(Op::Select, type, {condition, under(a, 1), under(b, 2)});
  }
  if (type != boolean) return std::nullopt;
  if (const auto known = builder.constant_value(b)) {
    return *known == 0 ? builder.pure(Op::And, type, {condition, a})
                       : builder.pure(Op::Or, type, {negate(builder, condition), a});
  }
  if (const auto known = builder.constant_value(a)) {
    return *known == 0 ? builder.pure(Op::And, type, {negate(builder, condition), b})
                       : builder.pure(Op::Or, type, {condition, b});
  }
  return std::nullopt;
}

/// The low half of the product of two `u32`, for which NVRTC would often multiply in 64 bits.
Simpler low_half_of_product(Builder& builder, Id id) {
  const Instruction& product = builder.kernel()[id];
  if (product.op != Op::Mul || product.type != Type{Scalar::U64}) return std::nullopt;
  const Simpler x = as_u32(builder, product.operands[0]);
  const Simpler y = as_u32(builder, product.operands[1]);
  if (!x || !y) return std::nullopt;
  return builder.pure(Op::Mul, {Scalar::U32}, {*x, *y});
}

Simpler simplify_cast(Builder& builder, Op op, Type type, Id id) {
  const Instruction& value = builder.kernel()[id];
  if (value.type == type) return id;
  if (op == Op::Cast && type == Type{Scalar::U32}) {
    if (const Simpler half = low_half_of_product(builder, id)) return half;
  }
  const auto is_whole = [](Scalar scalar) { return !is_float(scalar); };
  if (op == Op::Bitcast && is_integer(type.scalar) && is_whole(value.type.scalar)) {
    return builder.pure(Op::Cast, type, {id});
  }
  if (value.op != op) return std::nullopt;
  const Scalar source = builder.type(value.operands[0]).scalar;
  const Scalar middle = value.type.scalar;
  const bool middle_keeps_value =
      source == Scalar::Bool ||
      (size_of(middle) > size_of(source) && (is_signed(middle) || is_unsigned(source)));
  const bool middle_keeps_bits = is_integer(type.scalar) && size_of(middle) >= type.size();
  const bool skips_middle =
      op == Op::Bitcast || (is_whole(source) && is_integer(middle) && is_whole(type.scalar) &&
                            (middle_keeps_value || middle_keeps_bits));
  if (skips_middle) return builder.pure(op, type, {value.operands[0]});
  return std::nullopt;
}

Simpler simplify_pack(Builder& builder, Type type, const Ids& lanes) {
  if (lanes.size() == 1) return lanes[0];
  const Kernel& kernel = builder.kernel();
  for (std::size_t i = 0; i < lanes.size(); ++i) {
    const Instruction& lane = kernel[lanes[i]];
    if (lane.op != Op::Extract || lane.immediate != i ||
        lane.operands != kernel[lanes[0]].operands) {
      return std::nullopt;
    }
  }
  const Id whole = kernel[lanes[0]].operands[0];
  return builder.type(whole) == type ? Simpler(whole) : std::nullopt;
}

bool commutes(Op op) {
  return op == Op::Add || op == Op::Mul || op == Op::And || op == Op::Or || op == Op::Xor ||
         op == Op::Equal;
}

}  // namespace

Simpler simplify(Builder& builder, Op op, Type type, Ids& operands, std::uint64_t immediate) {
  if (const Simpler constant = fold(builder, op, type, operands)) return constant;
  const Instruction& first = builder.kernel()[operands[0]];
  switch (op) {
    case Op::Select: return simplify_select(builder, type, operands[0], operands[1], operands[2]);
    case Op::Cast:
    case Op::Bitcast: return simplify_cast(builder, op, type, operands[0]);
    case Op::Pack: return simplify_pack(builder, type, operands);
    case Op::Extract:
      if (first.type.lanes == 1) return operands[0];
      return first.op == Op::Pack ? Simpler(first.operands[immediate]) : std::nullopt;
    case Op::Not: return first.op == Op::Not ? Simpler(first.operands[0]) : std::nullopt;
    default: break;
  }
  if (operands.size() != 2) return std::nullopt;
  const bool floats = is_float(first.type.scalar);
  if (!floats && commutes(op) && builder.constant_value(operands[0])) {
    std::swap(operands[0], operands[1]);
  }
  if (is_comparison(op)) return simplify_comparison(builder, op, operands[0], operands[1]);
  return floats ? std::nullopt : simplify_integer(builder, op, type, operands[0], operands[1]);
}

}  // namespace cube::detail::ir
