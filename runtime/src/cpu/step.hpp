#pragma once

#include "cpu/operations.hpp"

namespace cube::detail::cpu {

/// Runs a unit until it ends, must wait, or should let others have a turn. `Done` if it has moved,
/// `Polled` if it has moved and stopped only for their sake, and `Blocked` if it has not moved.
Outcome run_unit(Unit& unit);

/// Runs the instruction that the whole team stands at, and moves the team on unless it is blocked.
Outcome run_team(std::span<Unit> team);

}  // namespace cube::detail::cpu
