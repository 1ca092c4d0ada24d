#pragma once

#include <optional>
#include <string>

#include "cube/client/error.hpp"
#include "cube/client/tune.hpp"

namespace cube::detail {

/// The message, never empty, of the `Error` that `action` throws. A bug in Cube is passed on.
inline std::optional<std::string> problem_with(Body action) {
  try {
    action();
    return std::nullopt;
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    return *error.what() == '\0' ? "no reason was given" : error.what();
  }
}

}  // namespace cube::detail
