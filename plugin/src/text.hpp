// Building C++ text.
#pragma once

#include "clang.hpp"

namespace cube::plugin {

/// A C++ expression.
using Code = std::string;

/// Lines without indentation, which `indented` works out from their braces.
using Lines = std::list<std::string>;

template <class... Parts>
std::string concat(const Parts&... parts) {
  std::string text;
  llvm::raw_string_ostream out(text);
  (out << ... << parts);
  return text;
}

/// `function(scope, arguments...)`.
template <class... Arguments>
Code with_scope(StringRef function, const Arguments&... arguments) {
  return concat(function, "(scope", concat(", ", arguments)..., ")");
}

/// The items that are not empty, with commas between them.
std::string comma_list(ArrayRef<std::string> items);

/// A string literal that holds exactly these bytes.
std::string quote(StringRef bytes);

/// `text` with an underscore for each run of characters that an identifier cannot hold.
std::string as_identifier(StringRef text);

std::string indented(const Lines& lines);

/// Hands out names that differ from each other.
class NameSet {
 public:
  /// `stem + suffix`, with a number after the stem if that is taken or `is_reserved`.
  std::string fresh(StringRef stem, StringRef suffix = "",
                    function_ref<bool(StringRef)> is_reserved = nullptr);

 private:
  llvm::StringSet<> taken_;
  llvm::StringMap<unsigned> last_number_;
};

}  // namespace cube::plugin
