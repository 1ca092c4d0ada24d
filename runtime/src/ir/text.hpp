#pragma once

#include "ir/ir.hpp"

namespace cube::detail::ir {

/// The kernel as text for people.
std::string print(const Kernel& kernel);

inline constexpr std::string_view json_format = "cube-ir";
/// Version 2 adds functions. A kernel that has none is written as version 1.
inline constexpr unsigned json_version = 2;

/// The kernel as JSON, in the format that docs/architecture.md describes.
std::string to_json(const Kernel& kernel);

/// Reads and verifies what `to_json` wrote. Throws `Error` for anything else.
Kernel from_json(std::string_view text);

/// A number as it would be written in source: the shortest text that reads back the same.
std::string print_number(std::uint64_t bits, Scalar scalar);

/// `text` as a C string literal.
std::string quote(std::string_view text);

}  // namespace cube::detail::ir
