// The environment variables, and what they switch on.
#pragma once

#include <optional>
#include <string_view>

namespace cube::detail {

/// Empty if it is not set.
std::string_view environment(const char* name);
/// Nothing if it is not set. Throws `Error` unless it is a whole number from 1 to `most`.
std::optional<unsigned> count_in_environment(const char* name, unsigned most);

/// Writes a line to standard error.
void warn(std::string_view line);

/// Whether `CUBE_LOG` is set to anything but 0.
bool is_logging();
/// As `warn`, if `CUBE_LOG` is set.
void log(std::string_view line);

/// Whether `CUBE_PRECOMPILE` names any architecture.
bool is_precompiling();

}  // namespace cube::detail
