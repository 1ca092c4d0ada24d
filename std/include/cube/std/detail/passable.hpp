#pragma once

#include <type_traits>

namespace cube::detail {

/// A launch knows a function by its type, which a plain function shares with others.
template <class Function>
constexpr bool is_passable() {
  static_assert(!std::is_function_v<std::remove_pointer_t<Function>>,
                "a function cannot go to a kernel by its name or address; call it from a lambda");
  return true;
}

}  // namespace cube::detail
