// The CUDA C++ for one value, given the text of its operands.
#pragma once

#include <span>
#include <string>

#include "cuda/prelude.hpp"

namespace cube::detail::cuda {

/// From loosest to tightest. Operators that people misread together share a level, and so get
/// parentheses.
enum class Binding : std::uint8_t {
  Conditional,
  Logic,
  Comparison,
  Bits,
  Sum,
  Product,
  Unary,
  Atom
};

struct Text {
  std::string code;
  Binding binding = Binding::Atom;
  /// The negation of a condition, if it reads better than a `!` in front.
  std::string opposite = {};
  Binding opposite_binding = Binding::Comparison;

  /// The code, in parentheses if it binds more loosely than `needed`.
  [[nodiscard]] std::string at(Binding needed) const {
    return binding < needed ? "(" + code + ")" : code;
  }
};

Text negation(const Text& condition);
Text conditional(const Text& condition, const Text& then, const Text& otherwise);
Text call(std::string_view function, std::span<const Text> arguments);
Text constant(Prelude& prelude, ir::Type type, std::uint64_t bits);

/// A pure op other than `Address`. `operand` is the type of the first operand.
Text pure_expression(Prelude& prelude, const ir::Instruction& instruction, ir::Type operand,
                     std::span<const Text> operands);

}  // namespace cube::detail::cuda
