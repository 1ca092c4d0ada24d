#pragma once

#include <fmt/format.h>

#include <bit>
#include <optional>
#include <string>

#include "expand/limits.hpp"

namespace cube::detail {

/// Why memory cannot be seen as lines of this width, on the host or in a kernel, if it cannot.
inline std::optional<std::string> problem_with_width(std::uint64_t width) {
  if (std::has_single_bit(width) && width <= limits::line_width) return std::nullopt;
  return fmt::format("the width of lines in memory must be a power of two up to {}, and is {}",
                     limits::line_width, width);
}

}  // namespace cube::detail
