#include "cube/gpu/copy_async.hpp"

#include <fmt/format.h>

#include "builtins/operands.hpp"

namespace cube {
namespace detail {
namespace {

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
  ir::Ids operands =
      byte_access(scope, target, {"the target of copy_async", ir::Space::Shared, size, size});
  const Value readable =
      check_footprint(scope, source, {"the source of copy_async", ir::Space::Global, size, size},
                      negate(scope, equal(scope, lanes, lit(0U))));
  operands.append(byte_operands(scope, source, readable));
  operands.push_back(to_ir(scope, bytes));
  perform(scope, Op::CopyAsync, ir::no_type, std::move(operands), size);
}

}  // namespace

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
