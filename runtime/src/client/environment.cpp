#include "client/environment.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cstdio>
#include <cstdlib>

#include "cube/client/error.hpp"

namespace cube::detail {

std::string_view environment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::optional<unsigned> count_in_environment(const char* name, unsigned most) {
  const std::string_view text = environment(name);
  if (text.empty()) return std::nullopt;
  unsigned count = 0;
  const char* end = std::from_chars(text.begin(), text.end(), count).ptr;
  if (end == text.end() && count >= 1 && count <= most) return count;
  throw Error(fmt::format("{} is '{}': expected a whole number from 1 to {}", name, text, most));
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
