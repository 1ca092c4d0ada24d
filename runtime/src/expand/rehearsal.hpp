// Trying native code where it can do no harm.
#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "cube/twin/twin.hpp"

namespace cube::detail {

struct Mishap {
  bool is_endless;
  /// Such as "crashes (Segmentation fault)".
  std::string what;
};

/// Runs `work` in a copy of this process that has no open files, and says what kept it from
/// returning. A copy that cannot be made, or that waits for a thread that it lacks, shows nothing.
std::optional<Mishap> rehearse(Body work, std::chrono::seconds processor_time);

}  // namespace cube::detail
