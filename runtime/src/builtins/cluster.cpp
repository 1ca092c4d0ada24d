#include "cube/gpu/cluster.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "builtins/operands.hpp"
#include "cube/kernel/topology.hpp"

namespace cube {
namespace detail {
namespace {

/// What every GPU with clusters allows.
constexpr std::uint64_t max_cluster_cubes = 8;

RootId root_in_cluster(Scope& scope, ir::Id local) {
  if (scope.shared.is_freed(local)) twin::refuse(scope, "this shared memory has been freed");
  RootId& root = scope.shared.in_cluster[local];
  if (root == no_root) {
    ir::Memory memory = scope.kernel.memory(local);
    memory.space = ir::Space::Cluster;
    const std::string name = scope.kernel.strings[scope.kernel[local].text];
    root = scope.roots.add(
        {.kind = Root::Kind::Buffer, .memory = scope.builder.memory(std::move(memory), name)});
  }
  return root;
}

void use_clusters(Scope& scope, const std::array<Value, 3>& sides) {
  std::array<std::uint32_t, 3> shape{};
  std::ranges::transform(sides, shape.begin(), [&](Value side) {
    return static_cast<std::uint32_t>(require_known(scope, side, "the shape of a cluster"));
  });
  const std::uint64_t cubes = std::uint64_t{shape[0]} * shape[1] * shape[2];
  if (cubes == 0 || std::max<std::uint64_t>(cubes, std::ranges::max(shape)) > max_cluster_cubes) {
    twin::refuse(scope, fmt::format("a cluster has from 1 to {} cubes, not {}", max_cluster_cubes,
                                    fmt::join(shape, "x")));
  }
  if (scope.declared.cluster_is_settled && shape != scope.declared.cluster_dim) {
    twin::refuse(scope, "use_clusters must come once, before the kernel's other uses of clusters");
  }
  if (cubes > 1) require_feature(scope, Feature::Clusters, "a cluster");
  scope.declared.cluster_dim = shape;
  scope.declared.cluster_is_settled = true;
}

Value cubes_in_cluster(Scope& scope) {
  scope.declared.cluster_is_settled = true;
  Value cubes = lit(scope.declared.cluster_cubes());
  cubes.comptime = true;
  return cubes;
}

Value position_in_cluster(Scope& scope) {
  scope.declared.cluster_is_settled = true;
  const std::array<Value, 3> position{__expand_cube_pos_x(scope), __expand_cube_pos_y(scope),
                                      __expand_cube_pos_z(scope)};
  Value rank = lit(0U);
  for (std::size_t axis = position.size(); axis-- > 0;) {
    const Value side = lit(scope.declared.cluster_dim[axis]);
    if (side.bits == 1) continue;
    rank =
        add(scope, multiply(scope, rank, side), twin::apply(scope, Op::Rem, position[axis], side));
  }
  return rank;
}

void cluster_barrier(Scope& scope, Op op) {
  require_feature(scope, Feature::Clusters, "a cluster's barrier");
  perform(scope, op);
}

}  // namespace

Value pointer_in_cube(Scope& scope, Value pointer, Value cube) {
  require_feature(scope, Feature::Clusters, "another cube's shared memory");
  const Value cubes = cubes_in_cluster(scope);
  const Value exists = demand(scope, less(scope, cube, cubes),
                              "there is no cube {} in a cluster of {}", cube, cubes);
  const Value start =
      multiply(scope, twin::cast(scope, cube, Scalar::U64), known_index(ir::cube_window));
  return transform(scope, pointer, [&](Place& place) {
    place.root = root_in_cluster(
        scope,
        memory_of(scope, place, {"what another cube is to hold too", ir::Space::Shared, 0, 1}));
    place.base = add(scope, place.base, start);
    place.modulus = std::gcd(place.modulus, ir::cube_window);
    place.valid = both(scope, place.valid, exists);
  });
}

}  // namespace detail

void use_clusters(std::uint32_t /*x*/, std::uint32_t /*y*/, std::uint32_t /*z*/) {
  detail::device_only("use_clusters");
}
void __expand_use_clusters(Scope& scope, ExpandElement x, ExpandElement y, ExpandElement z) {
  detail::use_clusters(scope, {x, y, z});
}

std::uint32_t cluster_dim() { detail::device_only("cluster_dim"); }
ExpandElementTyped<std::uint32_t> __expand_cluster_dim(Scope& scope) {
  return detail::cubes_in_cluster(scope);
}

std::uint32_t cube_pos_cluster() { detail::device_only("cube_pos_cluster"); }
ExpandElementTyped<std::uint32_t> __expand_cube_pos_cluster(Scope& scope) {
  return detail::position_in_cluster(scope);
}

void cluster_arrive() { detail::device_only("cluster_arrive"); }
void __expand_cluster_arrive(Scope& scope) { detail::cluster_barrier(scope, Op::ClusterArrive); }

void cluster_wait() { detail::device_only("cluster_wait"); }
void __expand_cluster_wait(Scope& scope) { detail::cluster_barrier(scope, Op::ClusterWait); }

}  // namespace cube
