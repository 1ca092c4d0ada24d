#include "text.hpp"

namespace cube::plugin {

std::string comma_list(ArrayRef<std::string> items) {
  std::string list;
  for (const std::string& item : items) {
    if (!item.empty()) list += (list.empty() ? "" : ", ") + item;
  }
  return list;
}

std::string quote(StringRef bytes) {
  std::string text = "\"";
  llvm::raw_string_ostream(text).write_escaped(bytes);
  // Strict modes before C++17 would read a trigraph.
  for (std::size_t at = 0; (at = text.find("??", at)) != std::string::npos;) {
    text.insert(++at, "\\");
  }
  return text + '"';
}

std::string as_identifier(StringRef text) {
  std::string name;
  bool skipped = false;
  for (const char letter : text) {
    const bool fits = llvm::isAlnum(letter) || letter == '_';
    if (fits && skipped && !name.empty()) name += '_';
    if (fits) name += letter;
    skipped = !fits;
  }
  return name.empty() || llvm::isDigit(name[0]) ? "unnamed" + name : name;
}

std::string indented(const Lines& lines) {
  std::string text;
  std::size_t depth = 0;
  for (const std::string& line : lines) {
    if (line.starts_with('}')) --depth;
    if (!line.empty()) text.append(2 * depth, ' ').append(line);
    text += '\n';
    if (line.ends_with('{')) ++depth;
  }
  return text;
}

std::string NameSet::fresh(StringRef stem, StringRef suffix,
                           function_ref<bool(StringRef)> is_reserved) {
  for (unsigned& number = last_number_[concat(stem, suffix)];;) {
    std::string name = ++number == 1 ? concat(stem, suffix) : concat(stem, "_", number, suffix);
    if ((!is_reserved || !is_reserved(name)) && taken_.insert(name).second) return name;
  }
}

}  // namespace cube::plugin
