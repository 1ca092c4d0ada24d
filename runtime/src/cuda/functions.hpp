#pragma once

#include <span>
#include <string>
#include <vector>

#include "cuda/expressions.hpp"
#include "cuda/names.hpp"
#include "cuda/prelude.hpp"
#include "ir/ir.hpp"

namespace cube::detail::cuda {

/// How a kernel's functions are declared, called and left.
///
/// What they use of the kernel's parameters reaches them in one `Context`.
class Functions {
 public:
  Functions(const ir::Kernel& kernel, Prelude& prelude, Names& names);

  /// Whether a function uses this leaf, or makes a check.
  [[nodiscard]] bool use(ir::Id leaf) const;
  [[nodiscard]] bool make_checks() const { return make_checks_; }

  /// Adds a parameter of the kernel to the context, and gives what a function calls it.
  Text share(const std::string& type, const std::string& name);
  /// The kernel's statement that fills the context.
  [[nodiscard]] std::string context_definition() const;

  /// The context, the results and the prototypes.
  [[nodiscard]] std::string declarations() const;
  /// Variables with their addresses, which hold ptxas to the standard calling convention. With
  /// conventions of its own, that of CUDA 13.0 crashes on some recursion, and miscompiles other.
  [[nodiscard]] std::string addresses(Names& names) const;
  /// `names` are those of the arguments, or empty.
  [[nodiscard]] std::string signature(std::size_t index, std::span<const Text> names) const;

  [[nodiscard]] Text call(const ir::Instruction& call, std::vector<Text> operands) const;
  [[nodiscard]] bool has_results(const ir::Instruction& call) const;
  /// `call` names what the call gave.
  [[nodiscard]] Text result(const ir::Instruction& result, const Text& call) const;
  [[nodiscard]] static std::string return_statement(std::span<const Text> results);

 private:
  [[nodiscard]] const ir::Ids& results(std::size_t index) const;

  const ir::Kernel& kernel_;
  Prelude& prelude_;
  std::vector<std::string> names_, result_types_;
  std::vector<ir::Id> leaves_;
  bool make_checks_ = false;
  std::string fields_;
  std::vector<std::string> shared_;
};

}  // namespace cube::detail::cuda
