#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Paths that end in an exception, or in a function that never returns.
class Failures : Job {
 public:
  using Job::Job;

  /// Emits the failure of a `throw`, or of a library's function that never returns.
  void fail_by(const Expr* failure);
  /// What the statements are sure to fail by, if all that they do before that is in vain.
  const Expr* certain_failure(ArrayRef<const Stmt*> statements);
};

}  // namespace cube::plugin
