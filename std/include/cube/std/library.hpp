// What Cube's own libraries are written with, for those who would write their like.
#pragma once

// IWYU pragma: begin_exports
#include "cube/client/launch.hpp"
#include "cube/detail/caller.hpp"
#include "cube/detail/checks.hpp"
#include "cube/gpu/wgmma.hpp"
#include "cube/std/detail/backing.hpp"
#include "cube/std/detail/index_math.hpp"
#include "cube/std/detail/passable.hpp"
#include "cube/std/detail/plans.hpp"
#include "cube/std/detail/team.hpp"
#include "cube/std/library/function.hpp"
#include "cube/std/library/remembered.hpp"
// IWYU pragma: end_exports

/// docs/libraries.md explains each name.
namespace cube::library {

// Checks.
using detail::checks_are_on;
using detail::drop_checks;
using detail::require_comptime;
using detail::require_index;
using detail::require_that;
using detail::shared_alignment;

// Taking a user's arguments.
using detail::Caller;
using detail::is_line;
using detail::is_passable;

// Index arithmetic.
using detail::divide_up;
using detail::Divisor;
using detail::line_bytes;

template <std::unsigned_integral T>
constexpr T round_up(T number, std::type_identity_t<T> multiple) {
  return divide_up(number, multiple) * multiple;
}

/// The same number, with no bits that a GPU's compiler knows. It would turn the addition of a
/// constant to an index into an OR, which an access cannot then absorb.
inline std::uint32_t opaque(std::uint32_t number) {
  return device_properties().is_host() ? number : detail::settle(Line<std::uint32_t>(number))[0];
}

// Shapes.
using detail::broadcasts_to;
using detail::compact_strides;
using detail::element_count;
using detail::whole_lines;

/// Throws `Error` if the strides of an output lead two of its elements to one place.
inline void require_distinct_elements(const Dims& shape, const Dims& strides) {
  detail::require_distinct_elements({shape, strides});
}

// Parts.
using detail::Backing;
using detail::settle;
using detail::Site;
using detail::Team;

/// `launch` or `launch_unchecked`.
template <auto Kernel, class... Arguments>
void launch_checked_if(bool checked, const Arguments&... arguments) {
  if (checked) {
    launch<Kernel>(arguments...);
  } else {
    launch_unchecked<Kernel>(arguments...);
  }
}

}  // namespace cube::library
