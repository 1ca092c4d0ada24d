// Every way in which units wait for one another.
#include <fmt/format.h>

#include <algorithm>

#include "cpu/memory.hpp"
#include "cpu/operations.hpp"
#include "cpu/report.hpp"
#include "cube/detail/forms.hpp"

namespace cube::detail::cpu {
namespace {

constexpr std::uint64_t barrier_bytes = 8;

void init_barrier(Unit& unit) {
  const Address address(unit, 0);
  address.touch(barrier_bytes, Access::Kind::Write);
  const auto arrivals = static_cast<std::uint32_t>(unit.value(3));
  address.cube().barriers[address.position()] = {
      .arrivals = arrivals, .missing_arrivals = arrivals, .agent = unit.cube->cluster->new_agent()};
}

void arrive(Unit& unit, BarrierState& barrier) {
  if (barrier.missing_arrivals == 0) {
    report(unit, fmt::format("arrives at a barrier whose phase has had all its {} arrivals, and "
                             "lacks {} bytes",
                             barrier.arrivals, barrier.missing_bytes));
  }
  --barrier.missing_arrivals;
  unit.release(barrier.arrived);
}

Outcome wait(Unit& unit) {
  const bool only_tests = unit.instruction().op == Op::BarrierTest;
  const auto has_ended = [&](const BarrierState& barrier) {
    return barrier.phase % 2 != unit.value(3);
  };
  // Most tries fail, and those need no checking.
  const auto known = unit.cube->barriers.find(Address(unit, 0).position());
  if (known != unit.cube->barriers.end() && !has_ended(known->second)) {
    return only_tests ? Outcome::Polled : Outcome::Blocked;
  }
  const BarrierState& barrier = barrier_at(unit, 0);
  unit.acquire(barrier.ended);
  if (only_tests) unit.result()->bits = 1;
  return Outcome::Done;
}

void end_cluster_phase_if_complete(Cluster& cluster) {
  if (cluster.missing_units != 0) return;
  ++cluster.phase;
  cluster.missing_units = cluster.living_units;
  cluster.ended = cluster.arrived.result();
}

/// A cube's shared memory goes when it ends, so it must have waited for all who use that.
void require_visits_over(Cube& cube) {
  if (cube.visits.empty()) return;
  Gathering all;
  for (Unit& unit : cube.units) unit.release(all);
  for (const auto& [agent, visit] : cube.visits) {
    if (all.result()->of(visit.stamp.agent).done < visit.stamp.time) report_early_end(cube, visit);
  }
}

}  // namespace

std::span<Unit> team_of(const Unit& unit) {
  const std::span<Unit> all = unit.cube->units;
  const ir::Effect effect = ir::info(unit.instruction().op).effect;
  if (effect == ir::Effect::CubeWide) return all;
  const std::size_t size = effect == ir::Effect::GroupWide ? wgmma::group_units : ir::plane_units;
  const std::size_t first = unit.number / size * size;
  return all.subspan(first, std::min(size, all.size() - first));
}

void synchronise(std::span<Unit> team) {
  Gathering all;
  for (Unit& unit : team) unit.release(all);
  for (Unit& unit : team) unit.seen = all.result();
}

void arrive_at_named_barrier(std::span<Unit> plane) {
  const std::uint64_t id = plane[0].value(0);
  NamedBarrierState& barrier = plane[0].cube->named_barriers[id];
  if (barrier.arrived_units == 0) barrier.units = static_cast<std::uint32_t>(plane[0].value(1));
  for (const Stamp earlier : barrier.earlier_arrivals) {
    const auto has_seen = [&](const Unit& unit) {
      return unit.progress_of(earlier.agent).done >= earlier.time;
    };
    if (std::ranges::any_of(plane, has_seen)) continue;
    report(
        plane[0],
        fmt::format("arrives at named barrier {}, which its last use may not have left yet", id));
  }
  barrier.arrivals.push_back(plane[0].own.stamp());
  for (Unit& unit : plane) {
    if (unit.value(0) != id) report(unit, "names another barrier than the rest of its plane");
    if (unit.value(1) != barrier.units) {
      report(unit, fmt::format("takes named barrier {} to be for {} units, and others for {}", id,
                               unit.value(1), barrier.units));
    }
    unit.release(barrier.arrived);
    if (unit.instruction().op == Op::NamedSync) {
      unit.state = Unit::State::Parked;
      barrier.parked.push_back(&unit);
    } else {
      ++unit.position;
    }
  }
  barrier.arrived_units += ir::plane_units;
  if (barrier.arrived_units != barrier.units) return;
  for (Unit* unit : barrier.parked) {
    unit->seen = barrier.arrived.result();
    unit->state = Unit::State::Running;
    ++unit->position;
  }
  barrier = {.earlier_arrivals = std::move(barrier.arrivals)};
}

BarrierState& barrier_at(Unit& unit, std::size_t first, Cube* cube) {
  const Address given(unit, first);
  const Address address = cube == nullptr ? given : given.in(*cube);
  address.check(barrier_bytes, Access::Kind::AtomicRead, unit);
  const auto barrier = address.cube().barriers.find(address.position());
  if (barrier == address.cube().barriers.end()) report(unit, "uses a Barrier before its init");
  return barrier->second;
}

void end_phase_if_complete(BarrierState& barrier) {
  if (barrier.missing_arrivals != 0 || barrier.missing_bytes != 0) return;
  ++barrier.phase;
  barrier.missing_arrivals = barrier.arrivals;
  barrier.arrived.add(barrier.agent, {barrier.phase, barrier.phase});
  barrier.ended = barrier.arrived.result();
}

Outcome run_barrier_op(Unit& unit) {
  const Op op = unit.instruction().op;
  if (op == Op::BarrierTest) *unit.result() = {};
  if (!is_allowed(unit)) return Outcome::Done;
  if (op == Op::BarrierWait || op == Op::BarrierTest) return wait(unit);
  ++launch_of(unit).changes;
  if (op == Op::BarrierInit) {
    init_barrier(unit);
    return Outcome::Done;
  }
  BarrierState& barrier = barrier_at(unit, 0);
  if (const Address address(unit, 0); &address.cube() != unit.cube) address.visit(unit.own.stamp());
  if (op == Op::BarrierExpect || op == Op::BarrierExpectAndArrive) {
    barrier.missing_bytes += static_cast<std::int64_t>(unit.value(3));
  }
  if (op == Op::BarrierArriveAfterCopies) {
    Timeline& copies = unit.timeline(Work::Copies);
    barrier.arrived.add(copies.agent, {copies.now++});
  }
  if (op != Op::BarrierExpect) arrive(unit, barrier);
  end_phase_if_complete(barrier);
  return Outcome::Done;
}

void arrive_at_cluster_barrier(Unit& unit) {
  if (unit.cluster_arrivals++ != unit.cluster_waits)
    report(unit, "arrives twice with no cluster_wait");
  Cluster& cluster = *unit.cube->cluster;
  unit.release(cluster.arrived);
  --cluster.missing_units;
  end_cluster_phase_if_complete(cluster);
}

Outcome wait_for_cluster(Unit& unit) {
  if (unit.cluster_waits == unit.cluster_arrivals) report(unit, "waits with no cluster_arrive");
  const Cluster& cluster = *unit.cube->cluster;
  if (cluster.phase < unit.cluster_arrivals) return Outcome::Blocked;
  ++unit.cluster_waits;
  unit.acquire(cluster.ended);
  return Outcome::Done;
}

void end_unit(Unit& unit) {
  Cluster& cluster = *unit.cube->cluster;
  unit.state = Unit::State::Ended;
  ++cluster.launch->changes;
  --cluster.living_units;
  if (unit.cluster_arrivals <= cluster.phase) {
    --cluster.missing_units;
    end_cluster_phase_if_complete(cluster);
  }
  if (--unit.cube->living_units == 0) require_visits_over(*unit.cube);
}

Outcome change_registers(std::span<Unit> group) {
  Cube& cube = *group[0].cube;
  std::uint32_t& registers = cube.group_registers[group[0].number / wgmma::group_units];
  const auto wanted = static_cast<std::uint32_t>(group[0].instruction().immediate);
  const std::int64_t more = std::int64_t{wanted} - registers;
  if (more > cube.spare_registers) return Outcome::Blocked;
  cube.spare_registers -= more;
  registers = wanted;
  return Outcome::Done;
}

}  // namespace cube::detail::cpu
