#pragma once

#include <span>
#include <string>

namespace cube::detail {

/// The user's call of a library's function.
struct CallSite {
  const char* file = nullptr;
  unsigned line = 0;
  /// Of the library's kernel that it has launched.
  const char* kernel_file = nullptr;

  bool operator==(const CallSite&) const = default;
};

/// Makes a message that starts with a line of the library's start with the call instead. There are
/// several if the kernel has been launched from each since the last sync.
std::string at_call_site(std::string message, std::span<const CallSite> calls);

}  // namespace cube::detail
