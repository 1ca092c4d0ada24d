#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// What clang can compute at build time.
class Constants : Job {
 public:
  using Job::Job;

  /// Whether the expression is worth trying as a constant: it names no variable of the kernel.
  bool is_closed(const Stmt* expression);
  std::optional<APValue> constant_of(const Expr* expression);
  Code literal(const APValue& constant, QualType literal_type, SourceLocation location);
  Code constant_pointer(const APValue& pointer, SourceLocation location);
  Code constant_object(const APValue& constant, QualType object, SourceLocation location);
  void store_constant(const Code& target, const APValue& constant, QualType stored,
                      SourceLocation location);
  Code string_place(const StringLiteral* text);

 private:
  llvm::DenseMap<const Stmt*, bool> closed_;
};

}  // namespace cube::plugin
