// The ops that do more than compute, or steer.
#pragma once

#include "host/gang.hpp"

namespace cube::detail::host {

// accesses.cpp

void load(Gang& gang, ir::Id id);
void store(Gang& gang, ir::Id id);
/// Each lane's pointer for the access whose memory is this operand, where it is not woven.
Term pointer_for(Gang& gang, ir::Id id, std::size_t operand, std::uint64_t item_size);

// atomics.cpp

void update_atomically(Gang& gang, ir::Id id);
void fence(Gang& gang, ir::Id id);

// collectives.cpp

void shuffle(Gang& gang, ir::Id id);
void vote(Gang& gang, ir::Id id);
void vote_among(Gang& gang, ir::Id id);
void use_named_barrier(Gang& gang, ir::Id id);
void use_barrier(Gang& gang, ir::Id id);
void copy_now(Gang& gang, ir::Id id);

// reports.cpp

void check(Gang& gang, ir::Id id);
void test_address(Gang& gang, ir::Id id);
void print(Gang& gang, ir::Id id);

}  // namespace cube::detail::host
