#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Declaring variables, and finding them again.
class Variables : Job {
 public:
  using Job::Job;

  void find_addressed(const Stmt* statement);
  void declare_variable(const VarDecl* variable);
  void bind_value(const VarDecl* variable, const Code& initial);
  Code variable_place(const DeclRefExpr* reference);
  Code function_pointer(const FunctionDecl* function);
  Code this_pointer();
  void mark_addressed(const VarDecl* variable) { addressed_.insert(variable); }

 private:
  void note_read(const Expr* object);
  Code storage_type(const VarDecl* variable);
  void declare_object(const VarDecl* variable);

  llvm::DenseSet<const ValueDecl*> addressed_;
};

}  // namespace cube::plugin
