// What the instructions with effects do. Each runs the one that its units stand at.
#pragma once

#include <span>

#include "cpu/state.hpp"

namespace cube::detail::cpu {

enum class Outcome : std::uint8_t {
  Done,
  /// Done, but it only found that nothing has changed. Others should get a turn.
  Polled,
  /// Done, and other cubes may see it. They should get a turn before what follows.
  Published,
  /// Not done, only so that other cubes may come first.
  Deferred,
  /// Not done: it must be tried again.
  Blocked,
};

/// The plane, group or cube that must stand at this instruction together.
std::span<Unit> team_of(const Unit& unit);

// accesses.cpp
void load(Unit& unit);
void store(Unit& unit);
Outcome run_atomic(Unit& unit);
void fence(Unit& unit);

// addresses.cpp
void take_address(Unit& unit);
void test_if_private(Unit& unit);
void test_if_reachable(Unit& unit);

// calls.cpp. Each moves the unit to the step that comes next.
void call(Unit& unit);
void return_to_caller(Unit& unit);

// barriers.cpp
void synchronise(std::span<Unit> team);
/// Moves the plane on, or parks it.
void arrive_at_named_barrier(std::span<Unit> plane);
Outcome run_barrier_op(Unit& unit);
/// The barrier of the access whose operands start at `first`, in `cube` if that is not null.
BarrierState& barrier_at(Unit& unit, std::size_t first, Cube* cube = nullptr);
void end_phase_if_complete(BarrierState& barrier);
void arrive_at_cluster_barrier(Unit& unit);
Outcome wait_for_cluster(Unit& unit);
void end_unit(Unit& unit);
Outcome change_registers(std::span<Unit> group);

// copies.cpp
void copy_async(Unit& unit);
void load_box(Unit& unit);
void store_box(Unit& unit);
void wait_for_stores(Unit& unit);
void fence_async(Unit& unit);

// plane_ops.cpp
void shuffle(std::span<Unit> plane);
void vote(std::span<Unit> plane);
void move_fragment(std::span<Unit> plane);
void move_matrices(std::span<Unit> plane);

// plane_parts.cpp
/// Moves the other members on.
Outcome run_among(Unit& unit);
/// A member of the unit's part that does not stand where it does, or null.
const Unit* missing_member(const Unit& unit);

// print.cpp
void print(const Unit& unit);

// tensor_cores.cpp
void multiply_fragments(std::span<Unit> plane);
void multiply_in_plane(std::span<Unit> plane);
void multiply_in_group(std::span<Unit> group);
void settle(Unit& unit);

}  // namespace cube::detail::cpu
