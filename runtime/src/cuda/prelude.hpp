#pragma once

#include <set>
#include <string>
#include <string_view>

#include "ir/ir.hpp"

namespace cube::detail::cuda {

/// The definitions in front of a kernel: only those that it uses.
class Prelude {
 public:
  /// Defines one of the fixed helpers, after those that it needs. Gives its name back.
  std::string use(std::string_view name);
  void define(const std::string& name, std::string_view definition);

  std::string type(Scalar scalar) { return use(ir::name_of(scalar)); }
  std::string type(ir::Type type);

  [[nodiscard]] std::string text() const { return number_types_ + functions_; }
  static bool is_helper(std::string_view name);

 private:
  std::set<std::string, std::less<>> defined_;
  std::string number_types_;
  std::string functions_;
};

/// Narrow lanes are kept in 32-bit words, so that moving the vector never takes it apart.
constexpr bool is_packed(ir::Type type) {
  return type.lanes > 1 && ir::size_of(type.scalar) < 4 && type.size() % 4 == 0;
}

}  // namespace cube::detail::cuda
