// Each of these throws an `Error` that starts with a line of the user's.
#pragma once

#include <string>
#include <string_view>

#include "cpu/state.hpp"
#include "cube/client/error.hpp"

namespace cube::detail::cpu {

/// The use of a value that nothing has written, or not yet.
class UnsetValueError : public Error {
 public:
  using Error::Error;
};

class RaceError : public Error {
 public:
  using Error::Error;
};

/// Such as "shared memory 'tile'".
std::string describe_memory(const ir::Kernel& kernel, ir::Id memory);

/// At the instruction that the unit stands at. `problem` follows "unit N ".
[[noreturn]] void report(const Unit& unit, std::string_view problem);

/// `use` is such as "decides a branch".
[[noreturn]] void report_unset(const Unit& unit, const Number& number, std::string_view use);

/// `byte` counts from the start of `memory`.
[[noreturn]] void report_race(const Unit& unit, Access::Kind kind, ir::Id memory,
                              std::uint64_t byte, const Access& other);

/// For two units at one collective op. `loop` counts those around it, from the outermost.
[[noreturn]] void report_different_iterations(const Unit& unit, const Unit& other,
                                              std::uint32_t loop);

/// For a cube that has ended, though it has not seen `visit` to its shared memory happen.
[[noreturn]] void report_early_end(const Cube& cube, const Access& visit);

/// For a cluster none of whose units can go on, or all of which poll in vain. They may be waiting
/// for the `unstarted` clusters, which have no room to run.
[[noreturn]] void report_deadlock(const Cluster& cluster, std::uint64_t unstarted = 0);

}  // namespace cube::detail::cpu
