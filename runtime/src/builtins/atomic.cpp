#include "cube/atomic.hpp"

#include "builtins/operands.hpp"
#include "expand/access.hpp"

namespace cube {

ExpandElement detail::atomic_access(Scope& scope, Op op, Scalar scalar, Value item,
                                    Elements operands) {
  const std::size_t size = ir::size_of(scalar);
  return branch_on_place(scope, item, [&](const Place& place) {
    if (place.root != no_root && scope.roots[place.root].kind != Root::Kind::Buffer) {
      twin::refuse(scope, "an atomic operation needs an item of global or shared memory");
    }
    if (place.alignment() < size) twin::refuse(scope, "an atomic operation needs an aligned item");
    return access(scope, place, size, Intent::Write, [&](const Target& target) {
      if (!target.memory) return known(scalar, 0);
      std::vector<ir::Id> ids = access_operands(scope, *target.memory, size);
      for (const Value operand : operands) ids.push_back(to_ir(scope, operand));
      if (op != Op::AtomicStore) return perform(scope, op, {scalar}, std::move(ids));
      perform(scope, op, ir::no_type, std::move(ids));
      return known(scalar, 0);
    });
  });
}

void fence_device() { detail::device_only("fence_device"); }
void __expand_fence_device(Scope& scope) { detail::perform(scope, Op::FenceDevice); }

void fence_cube() { detail::device_only("fence_cube"); }
void __expand_fence_cube(Scope& scope) { detail::perform(scope, Op::FenceCube); }

}  // namespace cube
