// The limits of expansion. docs/language.md states them too.
#pragma once

#include <chrono>
#include <cstddef>

namespace cube::detail::limits {

inline constexpr std::size_t call_depth = 256;
inline constexpr std::size_t unrolled_iterations = 65'536;
/// Calls and loop iterations in one kernel.
inline constexpr std::size_t steps = 2'000'000;
/// What a GPU gives one unit.
inline constexpr std::size_t object_bytes = std::size_t{512} * 1024;
/// Of an array that holds pointers or lines and is indexed by a device value.
inline constexpr std::size_t selectable_items = 256;
inline constexpr std::size_t loop_passes = 256;
/// If a loop has not settled by then, every number that it assigns becomes a variable.
inline constexpr std::size_t exact_loop_passes = 8;
inline constexpr std::size_t line_width = 256;

/// A twin gives up evaluating a call after this many steps, which take about as long as a
/// rehearsal.
inline constexpr std::size_t evaluated_steps = 10'000;
/// Once a kernel's evaluated calls have taken the first in all, each further one gets the second.
inline constexpr std::size_t evaluated_steps_in_all = 500'000;
inline constexpr std::size_t late_evaluated_steps = 200;
/// Of processor time, for a call that runs natively, and for one that a device loop can replace.
inline constexpr std::chrono::seconds native_time{15};
inline constexpr std::chrono::seconds optional_native_time{2};

}  // namespace cube::detail::limits
