// Barriers in shared memory, and the copies that a unit starts for itself.
#include "cube/barrier.hpp"

#include <fmt/format.h>

#include "builtins/operands.hpp"
#include "cube/copy_async.hpp"

namespace cube {
namespace detail {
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

void copy_item(Scope& scope, const Place& target, const Place& source, std::uint64_t lane_size,
               Value lanes) {
  const std::uint64_t size = lane_size * target.width;
  if (source.width != target.width) {
    twin::refuse(scope, fmt::format("a line of width {} cannot be copied to one of width {}",
                                    source.width, target.width));
  }
  if (size != 4 && size != 8 && size != 16) {
    twin::refuse(scope, fmt::format("copy_async moves 4, 8 or 16 bytes, not {}", size));
  }
  const Value width = lit(unsigned{target.width});
  const Value bytes = multiply(scope, select(scope, less(scope, lanes, width), lanes, width),
                               known(Scalar::U32, lane_size));
  std::vector<ir::Id> operands =
      byte_access(scope, target, {"the target of copy_async", ir::Space::Shared, size, size});
  const Value readable =
      check_footprint(scope, source, {"the source of copy_async", ir::Space::Global, size, size},
                      negate(scope, equal(scope, lanes, lit(0U))));
  append_all(operands, byte_operands(scope, source, readable));
  operands.push_back(to_ir(scope, bytes));
  perform(scope, Op::CopyAsync, ir::no_type, std::move(operands), size);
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
    std::vector<ir::Id> operands = byte_access(scope, place, footprint, count_fits);
    if (ir::info(op).signature.starts_with("mibi")) operands.push_back(to_ir(scope, number));
    if (op == Op::BarrierTest) return perform(scope, op, {Scalar::Bool}, std::move(operands));
    perform(scope, op, ir::no_type, std::move(operands));
    return lit(false);
  });
}

void copy_lanes_async(void* /*target*/, const void* /*source*/, std::size_t /*lane_size*/,
                      std::uint32_t /*lanes*/) {
  device_only("copy_async");
}

void __expand_copy_lanes_async(Scope& scope, Value target, Value source, Value lane_size,
                               Value lanes) {
  branch_on_place(scope, target, [&](const Place& to) {
    return branch_on_place(scope, source, [&](const Place& from) {
      copy_item(scope, to, from, lane_size.bits, lanes);
      return Value{};
    });
  });
}

}  // namespace detail

void commit_copies() { detail::device_only("commit_copies"); }
void __expand_commit_copies(Scope& scope) { detail::perform(scope, Op::CopyCommit); }

void wait_copies(std::uint32_t /*pending*/) { detail::device_only("wait_copies"); }
void __expand_wait_copies(Scope& scope, ExpandElement pending) {
  detail::perform_wait(scope, Op::CopyWait, pending);
}

}  // namespace cube
