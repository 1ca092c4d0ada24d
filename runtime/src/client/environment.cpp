#include "client/environment.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <cstdlib>

namespace cube::detail {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

void warn(std::string_view line) { std::fputs(fmt::format("cube: {}\n", line).c_str(), stderr); }

bool is_logging() {
  const std::string_view level = environment("CUBE_LOG");
  return !level.empty() && level != "0";
}

bool is_precompiling() { return !environment("CUBE_PRECOMPILE").empty(); }

void log(std::string_view line) {
  if (is_logging()) warn(line);
}

}  // namespace cube::detail
