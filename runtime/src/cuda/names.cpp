#include "cuda/names.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "cuda/prelude.hpp"
#include "cuda/spelling.hpp"

namespace cube::detail::cuda {
namespace {

/// What the body of a kernel may refer to, and what NVRTC defines as macros in lower case.
bool is_reserved(std::string_view name) {
  static constexpr std::array words{
      "threadIdx",     "blockIdx", "blockDim", "gridDim",  "printf",  "failures",
      "shared_memory", "assert",   "offsetof", "this",     "typeof",  "restrict",
      "linux",         "unix",     "va_arg",   "va_start", "context", "Context",
      "va_end",        "va_copy",  "min",      "max"};
  const auto is_spelling = [&](const ir::OpInfo& row) {
    const std::string_view text = spelling_of(row.op).text;
    const bool is_for_floats = name.ends_with('f') && name.substr(0, name.size() - 1) == text;
    return !text.empty() && (name == text || is_for_floats);
  };
  // Macros are in capitals, or have CUDA's prefix.
  const bool may_be_macro =
      (name.size() > 2 && std::ranges::none_of(name, ::islower)) || name.starts_with("cuda");
  return may_be_macro || name.starts_with(instruction_prefix) || Prelude::is_helper(name) ||
         std::ranges::count(words, name) != 0 || std::ranges::any_of(ir::all_ops(), is_spelling);
}

}  // namespace

std::string as_identifier(std::string_view text) {
  std::string name;
  for (const char letter : text) {
    const bool is_digit = letter >= '0' && letter <= '9';
    if ((letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') ||
        (is_digit && !name.empty())) {
      name += letter;
    } else if (!name.empty() && name.back() != '_') {
      name += '_';
    }
  }
  if (name.ends_with('_')) name.pop_back();
  return name;
}

std::string Names::fresh(std::string_view wanted) {
  std::string stem = as_identifier(wanted);
  const auto [entry, is_first] = last_suffix_.try_emplace(stem);
  // Dropping underscores may have left a keyword, as from `class_`.
  const bool is_free = is_first && !stem.empty() && stem == wanted && !is_reserved(stem);
  if (is_free && taken_.insert(stem).second) return stem;
  while (true) {
    const unsigned suffix = ++entry->second;
    std::string name =
        stem.empty() ? fmt::format("v{}", suffix) : fmt::format("{}_{}", stem, suffix);
    if (taken_.insert(name).second) return name;
  }
}

}  // namespace cube::detail::cuda
