#pragma once

#include "translate/job.hpp"

namespace cube::plugin {

/// Long runs of `else if` and of `?:`. Their links stand side by side, in the twin and in the IR,
/// so that nothing that walks either needs a stack as deep as the run is long.
class Chains : Job {
 public:
  using Job::Job;

  static bool starts_long_chain(const Stmt* choice);
  Exits if_chain(const IfStmt* first);
  Code conditional_chain(const ConditionalOperator* first, function_ref<Code(const Expr*)> arm);

 private:
  /// Calls `link` until it says that it has emitted the last.
  Lines chain_of(function_ref<bool()> link);
  void chain_link(const Code& condition, Produce arm);
};

}  // namespace cube::plugin
