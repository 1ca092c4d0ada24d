#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "ir/ir.hpp"

namespace cube::detail::cuda {

/// Starts the name of every function that wraps an instruction.
inline constexpr std::string_view instruction_prefix = "ptx_";

/// Gives out identifiers that stay close to the user's, and clash with nothing.
class Names {
 public:
  /// `wanted` may be any text. If it is empty, the name is `v` and a number.
  std::string fresh(std::string_view wanted);
  std::string of(const ir::Kernel& kernel, ir::Id id) {
    return fresh(kernel.strings[kernel[id].text]);
  }

 private:
  std::unordered_set<std::string> taken_;
  std::unordered_map<std::string, unsigned> last_suffix_;
};

/// The letters, digits and single underscores of `text`.
std::string as_identifier(std::string_view text);

}  // namespace cube::detail::cuda
