#include "cube/gpu/barrier.hpp"

#include "builtins/operands.hpp"

namespace cube::detail {
namespace {

/// One more than a barrier's counts of arrivals and bytes can hold.
constexpr unsigned count_limit = 1U << 20;

Value check_count(Scope& scope, Op op, Value number) {
  if (op == Op::BarrierInit) {
    return demand(scope, less(scope, subtract(scope, number, lit(1U)), lit(count_limit - 1)),
                  "a barrier takes from 1 to 2^20 - 1 arrivals, not {}", number);
  }
  if (op != Op::BarrierExpect && op != Op::BarrierExpectAndArrive) return lit(true);
  require_feature(scope, Feature::TensorMaps, "a barrier that expects bytes");
  return demand(scope, less(scope, number, lit(count_limit)),
                "a barrier can expect up to 2^20 - 1 bytes, not {}", number);
}

}  // namespace

bool barrier_op(Op /*op*/, std::uint64_t* /*state*/, std::uint32_t /*number*/) {
  device_only("Barrier");
}

Value __expand_barrier_op(Scope& scope, Value op_number, Value state, Value number) {
  const auto op = static_cast<Op>(op_number.bits);
  const bool only_arrives = op == Op::BarrierArrive || op == Op::BarrierExpectAndArrive;
  const Footprint footprint{"a Barrier", ir::Space::Shared, 8, 8, only_arrives};
  const Value count_fits = check_count(scope, op, number);
  return branch_on_place(scope, state, [&](const Place& place) {
    ir::Ids operands = byte_access(scope, place, footprint, count_fits);
    if (ir::info(op).signature.starts_with("mibi")) operands.push_back(to_ir(scope, number));
    if (op == Op::BarrierTest) return perform(scope, op, {Scalar::Bool}, std::move(operands));
    perform(scope, op, ir::no_type, std::move(operands));
    return lit(false);
  });
}

}  // namespace cube::detail
