// The environment variables, and what they switch on.
#pragma once

#include <string_view>

#include "ir/ir.hpp"

namespace cube::detail {

/// Empty if it is not set.
std::string_view environment(const char* name);

/// Writes a line to standard error.
void warn(std::string_view line);

/// Whether `CUBE_LOG` is set to anything but 0.
bool is_logging();
/// As `warn`, if `CUBE_LOG` is set.
void log(std::string_view line);

/// Whether `CUBE_PRECOMPILE` names any architecture.
bool is_precompiling();

/// Writes the kernel's IR, CUDA and, if NVRTC is installed, PTX to `CUBE_DUMP_DIR`, if that is set.
void dump(const ir::Kernel& kernel, std::string_view architecture);

}  // namespace cube::detail
