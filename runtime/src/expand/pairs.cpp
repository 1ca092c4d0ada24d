#include "expand/pairs.hpp"

#include <algorithm>

#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

std::optional<Op> paired(Op op, Scalar result, Scalar operand) {
  if (op == Op::Cast) {
    const bool narrows = operand == Scalar::F32 && ir::is_narrow(result) && result != Scalar::TF32;
    return narrows ? std::optional(Op::PairCast) : std::nullopt;
  }
  if (!ir::is_half(operand)) return std::nullopt;
  switch (op) {
    case Op::Add: return Op::PairAdd;
    case Op::Sub: return Op::PairSub;
    case Op::Mul: return Op::PairMul;
    case Op::Fma: return Op::PairFma;
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<Value> apply_to_pairs(Scope& scope, Op op, Scalar result, unsigned width,
                                    std::span<const Value> operands) {
  const std::optional<Op> pair_op = paired(op, result, operands[0].scalar);
  const auto starts_known = [&](Value line) { return is_known(lane_of(scope, line, 0)); };
  // Known lanes are left to fold one by one.
  if (!pair_op || width % 2 != 0 || std::ranges::all_of(operands, starts_known))
    return std::nullopt;
  Value pair;
  return line_of(scope, width, [&](unsigned lane) {
    if (lane % 2 == 0) {
      ir::Ids pairs;
      for (const Value line : operands) {
        pairs.push_back(
            line_of(scope, 2, [&](unsigned i) { return lane_of(scope, line, lane + i); }).id);
      }
      pair = from_ir(scope, scope.builder.pure(*pair_op, {result, 2}, std::move(pairs)));
    }
    return lane_of(scope, pair, lane % 2);
  });
}

}  // namespace cube::detail
