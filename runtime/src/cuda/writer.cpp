#include "cuda/writer.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "cuda/emit.hpp"
#include "ir/text.hpp"

namespace cube::detail::cuda {
namespace {

/// `#line` stands in the right margin, where it is out of the reader's way.
constexpr std::size_t margin = 80;

/// NVRTC copies the path into the PTX as it is, where these characters would end it.
std::string line_file(std::string path) {
  std::ranges::replace_if(
      path, [](char c) { return c == '"' || c == '\\' || c == '\n' || c == '\r'; }, '_');
  return ir::quote(path);
}

}  // namespace

void Writer::line(std::string_view text) {
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find('\n', start), text.size());
    body_.append(2 * depth_, ' ').append(text, start, end - start) += '\n';
    start = end + 1;
  }
}

void Writer::statement(const ir::Instruction& instruction, std::string_view text) {
  const ir::Location location = instruction.location;
  if (location.line != 0 && location != presumed_) {
    const bool same_file = location.file == presumed_.file;
    body_.append(margin, ' ') +=
        fmt::format("#line {}{}\n", location.line,
                    same_file ? "" : " " + line_file(kernel_.strings[location.file]));
    presumed_ = location;
  }
  line(text);
}

std::string with_exact_lines(std::string_view text) {
  std::string exact;
  std::string_view directive;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(' ') == margin && line.substr(margin).starts_with("#line ")) {
      directive = line.substr(margin);
    } else {
      exact += fmt::format("{}{}{}\n", directive, directive.empty() ? "" : "\n", line);
    }
  }
  return exact;
}

}  // namespace cube::detail::cuda
