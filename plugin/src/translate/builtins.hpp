#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Clang's built-ins and the C library, which have no body to make a twin from.
class Builtins : Job {
 public:
  using Job::Job;

  std::optional<Code> call_intrinsic(const CallExpr* expression, const FunctionDecl* callee);
  std::optional<Code> invoke_c_function(const Call& call);
  /// Applies the function `name` of the class that emulates a type which a GPU lacks.
  /// A result that is an object has the same type, unless `result` is given.
  Code emulate(QualType emulated, StringRef name, std::vector<Code> operands,
               SourceLocation location, QualType result = {});

 private:
  Code call_long_math(const Call& call);
  /// Null if there is no such function.
  const FunctionDecl* find_emulation(StringRef emulator, StringRef name);
};

}  // namespace cube::plugin
