// Clusters: cubes that run at the same time, and can reach one another's shared memory.
#pragma once

#include <cstdint>

#include "cube/data/array.hpp"

namespace cube {
namespace detail {

Value pointer_in_cube(Scope& scope, Value pointer, Value cube);

template <class T>
T* item_in_cube(T* /*item*/, std::uint32_t /*cube*/) {
  device_only("in_cube");
}
template <class T>
Value __expand_item_in_cube(Scope& scope, Value item, Value cube) {
  return pointer_in_cube(scope, item, cube);
}

}  // namespace detail

/// Groups the launch's cubes in clusters of this comptime shape, of up to 8 cubes. The kernel calls
/// it before anything else here, and each axis of the cube count must be a multiple of it.
void use_clusters(std::uint32_t x, std::uint32_t y = 1, std::uint32_t z = 1);
void __expand_use_clusters(Scope& scope, ExpandElement x, ExpandElement y, ExpandElement z);

/// The cubes in a cluster: 1 without `use_clusters`. Comptime.
std::uint32_t cluster_dim();
ExpandElementTyped<std::uint32_t> __expand_cluster_dim(Scope& scope);

/// This cube within its cluster, counted with x fastest.
std::uint32_t cube_pos_cluster();
ExpandElementTyped<std::uint32_t> __expand_cube_pos_cluster(Scope& scope);

/// The two halves of `sync_cluster`, so that work can go between them.
void cluster_arrive();
void __expand_cluster_arrive(Scope& scope);
void cluster_wait();
void __expand_cluster_wait(Scope& scope);

/// Waits for every unit of the cluster that has not ended, and makes their writes visible.
inline void sync_cluster() {
  cluster_arrive();
  cluster_wait();
}

/// The same shared memory in the cluster's cube `cube`. A `sync_cluster` must come before it is
/// reached, and that cube must not end until afterwards.
template <class T>
SliceMut<T> slice_in_cube(const SliceMut<T>& /*shared*/, std::uint32_t /*cube*/) {
  detail::device_only("slice_in_cube");
}
template <class T>
ExpandElement __expand_slice_in_cube(Scope& scope, ExpandElement shared, ExpandElement cube) {
  return detail::pointer_in_cube(scope, shared, cube);
}

/// The same for one item.
template <class T>
T& in_cube(T& item, std::uint32_t cube) {
  return *detail::item_in_cube(__builtin_addressof(item), cube);
}

}  // namespace cube
