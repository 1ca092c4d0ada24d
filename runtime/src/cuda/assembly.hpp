#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cuda/prelude.hpp"

namespace cube::detail::cuda {

/// The operands of one `asm` statement. Those that it writes must be added first.
class AsmOperands {
 public:
  enum class Use : std::uint8_t { Reads, Writes, Updates };

  /// Gives the operand as PTX names it, such as "%3".
  std::string add(std::string_view constraint, std::string_view value, Use use = Use::Reads);
  std::string add(Scalar scalar, std::string_view value, Use use = Use::Reads);
  /// Adds each register of a vector, and gives their list in braces.
  std::string add_vector(ir::Type type, std::string_view value, Use use = Use::Reads);

  /// The volatile statement, given its text as C++ string literals.
  [[nodiscard]] std::string statement(std::string_view literals, bool touches_memory) const;
  /// The same for one instruction.
  [[nodiscard]] std::string statement(std::string_view instruction,
                                      const std::vector<std::string>& operands,
                                      bool touches_memory) const;

 private:
  std::string outputs_, inputs_;
  unsigned count_ = 0;
};

/// The type's suffix in PTX.
std::string_view ptx_name(Scalar scalar);

/// Defines a function that is named after a PTX instruction, and gives that name. Unless `result`
/// is "void", `body` sets `d`, which is a parameter if `parameters` declares it.
std::string define_instruction(Prelude& prelude, std::string_view instruction,
                               std::string_view result, std::string_view parameters,
                               std::string_view body);

}  // namespace cube::detail::cuda
