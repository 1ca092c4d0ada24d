#pragma once

#include "expand/scope.hpp"

namespace cube::detail {

/// The scope as it is now, which can be put back from any later point: a pass over a loop, or the
/// evaluation of a call, may turn out to be of no use. It ends by `keep` or by `restore`.
class Checkpoint {
 public:
  explicit Checkpoint(Scope& scope)
      : scope_(scope),
        builder_(scope.builder.save()),
        roots_(scope.roots.save()),
        flow_(scope.flow.save()),
        loops_(scope.loops.save()),
        calls_(scope.calls.save()),
        evaluation_(scope.evaluation.save()),
        shared_(scope.shared),
        declared_(scope.declared) {
    // Its journal is what undoes the writes.
    open_frame(scope, Frame::Kind::Arm, false);
  }

  /// Every frame that has been opened since must be closed.
  void keep() { close_label(scope_); }

  void restore() {
    scope_.builder.restore(builder_);
    scope_.roots.restore(roots_);
    scope_.flow.restore(flow_);
    scope_.loops.restore(loops_);
    scope_.calls.restore(calls_);
    scope_.evaluation.restore(evaluation_);
    scope_.shared = shared_;
    scope_.declared = declared_;
  }

 private:
  Scope& scope_;
  ir::Builder::State builder_;
  Roots::State roots_;
  Flow::State flow_;
  LoopNest::State loops_;
  CallStack::State calls_;
  Evaluation::State evaluation_;
  SharedLayout shared_;
  Declarations declared_;
};

}  // namespace cube::detail
