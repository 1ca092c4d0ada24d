#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Blocks, branches and returns.
class Statements : Job {
 public:
  using Job::Job;

  Exits statement(const Stmt* statement);
  Exits sequence(ArrayRef<const Stmt*> statements);
  Exits scoped(function_ref<Exits()> body);
  Exits arm_statement(const Stmt* body);
  /// Destroys the temporaries that `body` makes, after evaluating what it gives.
  Code full_expression(Produce body);
  const Expr* start_statement_expression(const StmtExpr* expression);

 private:
  Exits if_statement(const IfStmt* branch);
  Exits return_statement(const ReturnStmt* statement);
  Exits simd_statement(const OMPSimdDirective* directive);
  void expression_statement(const Expr* expression);
};

}  // namespace cube::plugin
