// The four levels that the kernels are made of, for those who would replace one. Needs the plugin.
#pragma once

// IWYU pragma: begin_exports
#include "cube/client/launch.hpp"
#include "cube/gpu/overlap.hpp"
#include "cube/matmul.hpp"
#include "cube/matmul/batch.hpp"
#include "cube/matmul/global/cached_global.hpp"
#include "cube/matmul/global/pipelined_global.hpp"
#include "cube/matmul/global/specialized_global.hpp"
#include "cube/matmul/stage.hpp"
#include "cube/matmul/tile/group_tile.hpp"
#include "cube/matmul/tile/plane_tile.hpp"
#include "cube/matmul/tile/register_tile.hpp"
// IWYU pragma: end_exports

namespace cube::matmul {

// The library's own kernels, one for each `Family`.
template <Element T>
using HopperLevels = StridingBatch<SpecializedGlobal<PartitionedStage<GroupTile<T>>>>;
template <Element T>
using AmpereLevels = StridingBatch<PipelinedGlobal<PartitionedStage<detail::PlannedPlaneTile<T>>>>;
using RegisterLevels = StridingBatch<PipelinedGlobal<PartitionedStage<RegisterTile>>>;
template <Element T>
using HostLevels = StridingBatch<CachedGlobal<T>>;

namespace detail {

/// A multiplication whose operands suit the blueprint's family. Both have k as their columns.
template <Element T>
struct Job {
  const Input<T>& lhs;
  const Input<T>& rhs;
  const Dims& batch_shape;
  const Destination& destination;
  const Blueprint& blueprint;
  Extents extents;
  bool checked;
};

template <class Batch>
[[cube::kernel]] void matmul(const typename Batch::Global::Operand& lhs,
                             const typename Batch::Global::Operand& rhs,
                             const Destination& destination,
                             const typename Batch::Schedule& schedule,
                             [[cube::comptime]] const Blueprint& blueprint) {
  launch_bounds(blueprint.resident_cubes);
  overlap_launches();
  if (blueprint.cluster_cubes() != 1) use_clusters(blueprint.cluster_cubes());
  Batch::execute(lhs, rhs, destination, schedule, blueprint);
}

template <class Batch>
void launch_levels(const Client& client, const Job<typename Batch::Global::Stored>& job) {
  using Operand = typename Batch::Global::Operand;
  const Blueprint& blueprint = job.blueprint;
  const Operand lhs(job.lhs, job.batch_shape, blueprint, StageIdent::Lhs);
  const Operand rhs(job.rhs, job.batch_shape, blueprint, StageIdent::Rhs);
  const typename Batch::Schedule schedule(job.extents, blueprint);
  const tiles::Relay& relay = job.destination.relay;
  const CubeCount count(relay.exists()
                            ? relay.shares().takers * blueprint.cluster_cubes()
                            : Batch::cube_count(schedule, blueprint, client.properties()));
  const CubeDim dim(Batch::Global::units(blueprint));
  launch_checked_if<matmul<Batch>>(job.checked, client, count, dim, lhs, rhs, job.destination,
                                   schedule, blueprint);
}

}  // namespace detail

/// As `launch`, with a kernel made of these levels. `options` must name the `family` that they
/// stand in for, whose operands and blueprints they then get, or a `plan`.
template <class Batch, class T = typename Batch::Global::Stored>
void launch_with(const library::Caller& client, const std::type_identity_t<Input<T>>& a,
                 const std::type_identity_t<Input<T>>& b, const Output& out,
                 const Options& options) {
  detail::multiply<T>(client, a, b, {out, nullptr, options}, detail::launch_levels<Batch>);
}

template <class Batch, class T = typename Batch::Global::Stored>
void launch_with(const library::Caller& client, const std::type_identity_t<Input<T>>& a,
                 const std::type_identity_t<Input<T>>& b, const Output& out,
                 const Epilogue& epilogue, const Options& options) {
  detail::multiply<T>(client, a, b, {out, &epilogue, options}, detail::launch_levels<Batch>);
}

}  // namespace cube::matmul
