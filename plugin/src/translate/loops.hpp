#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// `for`, `while` and `do`.
class Loops : Job {
 public:
  using Job::Job;

  Exits loop_statement(const Stmt* statement, ArrayRef<const Attr*> attributes);

 private:
  Exits range_loop(const CXXForRangeStmt* loop, const Code& hint);
  Exits loop(const Code& options, Emit before, const Stmt* body, Emit after);
  /// A jump into `body` passes the test by.
  void loop_while(const Expr* condition, const Stmt* body = nullptr);
};

}  // namespace cube::plugin
