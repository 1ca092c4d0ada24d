#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Variables with static storage.
class Globals : Job {
 public:
  using Job::Job;

  Code global_place(const VarDecl* variable, SourceLocation location);
  void note_write(const Expr* object);

 private:
  Code host_variable(const VarDecl* variable, bool is_constant, SourceLocation location);
};

}  // namespace cube::plugin
