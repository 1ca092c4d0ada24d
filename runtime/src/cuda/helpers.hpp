// The fixed pieces of CUDA C++ that a prelude is put together from.
#pragma once

#include <array>
#include <span>
#include <string_view>

namespace cube::detail::cuda {

struct Helper {
  std::string_view name;
  std::array<std::string_view, 3> needs;
  std::string_view definition;
};

/// Number types, lines, conversions and arithmetic.
std::span<const Helper> number_helpers();
/// Planes, atomics, barriers and addresses.
std::span<const Helper> device_helpers();

}  // namespace cube::detail::cuda
