#include "cube/collective.hpp"

#include "cube/topology.hpp"
#include "expand/access.hpp"
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

Value shuffle(Scope& scope, Op op, Value value, unsigned lane) {
  const ir::Id id = to_ir(scope, value);
  return from_ir(
      scope, scope.builder.append(
                 {.op = op, .type = {value.scalar}, .operands = {id, to_ir(scope, lit(lane))}}));
}

/// A butterfly: each unit combines the same values in the same order, so all get the same bits.
Value reduce_number(Scope& scope, Op op, Value value) {
  const bool planes_are_whole = scope.kernel.units() % ir::plane_units == 0;
  for (unsigned distance = 1; distance < ir::plane_units; distance *= 2) {
    const Value combined =
        twin::apply(scope, op, value, shuffle(scope, Op::ShuffleXor, value, distance));
    const Value partner = twin::apply(scope, Op::Xor, __expand_unit_pos(scope), lit(distance));
    const Value exists =
        planes_are_whole ? lit(true) : less(scope, partner, __expand_cube_dim(scope));
    value = select(scope, exists, combined, value);
  }
  // With units missing, only the first has heard from all the others.
  return planes_are_whole ? value : shuffle(scope, Op::Shuffle, value, 0);
}

}  // namespace

Value reduce_plane(Scope& scope, Op op, Value value) {
  return line_of(scope, type_of(scope, value).lanes, [&](unsigned lane) {
    return reduce_number(scope, op, lane_of(scope, value, lane));
  });
}

Value atomic(Scope& scope, Op op, Value place, Value value) {
  const std::size_t size = ir::size_of(value.scalar);
  return branch_on_place(scope, place, [&](const Place& item) {
    if (item.root != no_root && scope.roots[item.root].kind != Root::Kind::Buffer) {
      twin::refuse(scope, "an atomic operation needs an item of global or shared memory");
    }
    if (item.alignment() < size) twin::refuse(scope, "an atomic operation needs an aligned item");
    return access(scope, item, size, Intent::Write, [&](const Target& target) {
      if (!target.memory) return known(value.scalar, 0);
      std::vector<ir::Id> operands = access_operands(scope, *target.memory, size);
      operands.push_back(to_ir(scope, value));
      return from_ir(scope,
                     scope.builder.append(
                         {.op = op, .type = {value.scalar}, .operands = std::move(operands)}));
    });
  });
}

}  // namespace cube::detail

namespace cube {

void sync_cube() { detail::device_only("sync_cube"); }
void __expand_sync_cube(Scope& scope) { scope.builder.append({.op = Op::SyncCube}); }

void sync_plane() { detail::device_only("sync_plane"); }
void __expand_sync_plane(Scope& scope) { scope.builder.append({.op = Op::SyncPlane}); }

}  // namespace cube
