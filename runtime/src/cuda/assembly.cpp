#include "cuda/assembly.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cuda/names.hpp"

namespace cube::detail::cuda {

std::string AsmOperands::add(std::string_view constraint, std::string_view value, Use use) {
  std::string& list = use == Use::Reads ? inputs_ : outputs_;
  if (!list.empty()) list += count_ % 4 == 0 ? ",\n        " : ", ";
  const char* modifier = use == Use::Writes ? "=" : "+";
  list += fmt::format(R"("{}{}"({}))", use == Use::Reads ? "" : modifier, constraint, value);
  return fmt::format("%{}", count_++);
}

std::string AsmOperands::add(Scalar scalar, std::string_view value, Use use) {
  const unsigned size = ir::size_of(scalar);
  if (ir::is_narrow(scalar)) return add(size == 2 ? "h" : "r", fmt::format("{}.bits", value), use);
  if (ir::is_float(scalar)) return add(size == 4 ? "f" : "d", value, use);
  if (size == 8) return add("l", value, use);
  return add(size == 4 ? "r" : "h", value, use);
}

std::string AsmOperands::add_vector(ir::Type type, std::string_view value, Use use) {
  if (type.lanes == 1) return "{" + add(type.scalar, value, use) + "}";
  std::vector<std::string> names;
  for (unsigned i = 0; i < (is_packed(type) ? type.size() / 4 : type.lanes); ++i) {
    names.push_back(is_packed(type) ? add("r", fmt::format("{}.word[{}]", value, i), use)
                                    : add(type.scalar, fmt::format("{}.lane[{}]", value, i), use));
  }
  return fmt::format("{{{}}}", fmt::join(names, ", "));
}

std::string AsmOperands::statement(std::string_view literals, bool touches_memory) const {
  return fmt::format("  asm volatile(\n      {}\n      : {}\n      : {}{});\n", literals, outputs_,
                     inputs_, touches_memory ? "\n      : \"memory\"" : "");
}

std::string AsmOperands::statement(std::string_view instruction,
                                   const std::vector<std::string>& operands,
                                   bool touches_memory) const {
  return statement(
      fmt::format("\"{} \"\n      \"{};\"", instruction, fmt::join(operands, ", \"\n      \"")),
      touches_memory);
}

std::string_view ptx_name(Scalar scalar) {
  if (scalar == Scalar::I8) return "s8";
  return scalar == Scalar::I32 ? "s32" : ir::name_of(scalar);
}

std::string define_instruction(Prelude& prelude, std::string_view instruction,
                               std::string_view result, std::string_view parameters,
                               std::string_view body) {
  std::string name = std::string(instruction_prefix) + as_identifier(instruction);
  if (const std::size_t at = name.find("_sync_aligned"); at != std::string::npos) {
    name.erase(at, std::string_view("_sync_aligned").size());
  }
  const bool is_void = result == "void";
  const bool declares = !is_void && !parameters.starts_with(fmt::format("{} d,", result));
  // Functions of one name may differ in their parameters.
  prelude.define(fmt::format("{}({})", name, parameters),
                 fmt::format("\n__device__ __forceinline__ {} {}({}) {{\n{}{}{}}}", result, name,
                             parameters, declares ? fmt::format("  {} d;\n", result) : "", body,
                             is_void ? "" : "  return d;\n"));
  return name;
}

}  // namespace cube::detail::cuda
