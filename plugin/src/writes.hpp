#pragma once

#include "clang.hpp"

namespace cube::plugin {

/// Finds the statics that are not const, and that nothing can write all the same.
class Writes {
 public:
  explicit Writes(ASTContext& context) : context_(context) {}

  /// Whether only this file can name the variable, and does nothing with it but read numbers and
  /// pointers from it.
  bool is_never_written(const VarDecl* variable);

 private:
  ASTContext& context_;
  llvm::DenseSet<const Decl*> searched_, written_;
};

}  // namespace cube::plugin
