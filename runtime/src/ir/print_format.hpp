// The format strings of `Print`, which are printf's.
#pragma once

#include <cstdio>
#include <optional>
#include <string>
#include <vector>

#include "ir/ir.hpp"

namespace cube::detail::ir {

/// Plain text, or one conversion.
struct PrintPiece {
  /// For a conversion: its flags, width and precision.
  std::string text;
  std::string length = {};
  char conversion = '\0';
};

std::vector<PrintPiece> split_print_format(std::string_view format);

/// The type of the number that a conversion prints, if it prints one.
std::optional<Scalar> scalar_of(const PrintPiece& piece);

/// `snprintf` with one argument.
template <class T>
std::string format_c(const std::string& format, const T& value) {
  const auto print = [&](char* text, std::size_t size) {
    if constexpr (std::is_same_v<T, std::string>) {
      return std::snprintf(text, size, format.c_str(), value.c_str());
    } else {
      return std::snprintf(text, size, format.c_str(), value);
    }
  };
  std::string text(static_cast<std::size_t>(std::max(print(nullptr, 0), 0)), '\0');
  print(text.data(), text.size() + 1);
  return text;
}

}  // namespace cube::detail::ir
