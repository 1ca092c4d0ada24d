#include "cube/kernel/fast.hpp"

#include <bit>

#include "expand/scope.hpp"
#include "ir/evaluate.hpp"

namespace cube::detail {

float approximate(Op op, float x) {
  const ir::Evaluator evaluate = ir::evaluator(op, Scalar::F32, Scalar::F32);
  return std::bit_cast<float>(static_cast<std::uint32_t>(evaluate(lit(x).bits, 0, 0)));
}

Value __expand_approximate(Scope& scope, Value op, Value x) {
  return twin::apply(scope, static_cast<Op>(op.bits), x);
}

}  // namespace cube::detail

namespace cube {

void __expand_fast_math(Scope& scope) { scope.calls.top().has_fast_math = true; }

}  // namespace cube
