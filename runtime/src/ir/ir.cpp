#include "ir/ir.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <set>

namespace cube::detail::ir {

std::string_view name_of(Scalar scalar) {
  static constexpr std::array names{"bool", "i8",   "i16",  "i32", "i64",  "u8",   "u16", "u32",
                                    "u64",  "e4m3", "e5m2", "f16", "bf16", "tf32", "f32", "f64"};
  return names.at(static_cast<std::size_t>(scalar));
}

std::string name_of(Type type) {
  if (type.lanes == 0) return "void";
  if (type.lanes == 1) return std::string(name_of(type.scalar));
  return fmt::format("{}x{}", name_of(type.scalar), type.lanes);
}

std::string_view name_of(Space space) {
  static constexpr std::array names{"global", "shared", "cluster", "local", "constant", "anywhere"};
  return names.at(static_cast<std::size_t>(space));
}

std::string Kernel::describe(Location location) const {
  return fmt::format("{}:{}", strings[location.file], location.line);
}

std::span<const Id> arguments_of(const Kernel& kernel, const Instruction& function) {
  const auto is_argument = [&](Id id) { return kernel[id].op == Op::Argument; };
  return {function.body.begin(), std::ranges::find_if_not(function.body, is_argument)};
}

std::vector<Id> leaves_in(const Kernel& kernel, const Region& region) {
  std::set<Id> leaves;
  walk(kernel, region, [&](Id id) {
    for (const Id operand : kernel[id].operands) {
      if (info(kernel[operand].op).effect == Effect::Leaf) leaves.insert(operand);
    }
  });
  return {leaves.begin(), leaves.end()};
}

}  // namespace cube::detail::ir
