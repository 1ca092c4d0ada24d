// How units work together.
#pragma once

#include <type_traits>

#include "cube/line.hpp"

namespace cube {
namespace detail {

ExpandElement reduce_plane(Scope& scope, Op op, ExpandElement value);
ExpandElement atomic(Scope& scope, Op op, ExpandElement place, ExpandElement value);

template <class T>
concept Summable = Number<Lane<T>> && !std::is_same_v<Lane<T>, bool>;

}  // namespace detail

/// Waits for every unit of the cube, and makes what each has written visible to the others.
void sync_cube();
void __expand_sync_cube(Scope& scope);

/// The same for the units of one plane.
void sync_plane();
void __expand_sync_plane(Scope& scope);

/// The sum of `value` over the plane, the same in each unit. Every unit of the plane must call it.
template <detail::Summable T>
T plane_sum(T /*value*/) {
  detail::device_only("plane_sum");
}

template <class T>
ExpandElementTyped<T> __expand_plane_sum(Scope& scope, ExpandElementTyped<T> value) {
  return detail::reduce_plane(scope, Op::Add, value);
}

/// Adds to an item of global or shared memory in one step, and gives what it held before.
template <detail::Summable T>
  requires(Number<T> && sizeof(T) >= 4)
T atomic_add(T& /*target*/, std::type_identity_t<T> /*value*/) {
  detail::device_only("atomic_add");
}

template <class T>
ExpandElementTyped<T> __expand_atomic_add(Scope& scope, ExpandElementTyped<T&> target,
                                          ExpandElementTyped<T> value) {
  return detail::atomic(scope, Op::AtomicAdd, target, value);
}

}  // namespace cube
