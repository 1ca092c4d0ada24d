// Paths that fail: a failed assertion, an exception, or what only the host can do.
#include "expand/numbers.hpp"
#include "expand/scope.hpp"

namespace cube::detail {
namespace {

struct PathCut {};

}  // namespace

void follow(Scope& scope, Body path) {
  const std::size_t temporaries = scope.flow.temporaries.size();
  try {
    path();
  } catch (const PathCut&) {
    scope.flow.temporaries.resize(temporaries);
  }
}

void stop_if_cut(Scope& scope) {
  scope.flow.is_cut &= scope.flow.exited;
  if (scope.flow.is_cut) throw PathCut();
}

void end_unit(Scope& scope, std::string_view message, Value number) {
  scope.builder.check(to_ir(scope, lit(false)), to_ir(scope, number), to_ir(scope, lit(0U)),
                      message);
  scope.flow.pending_exit = Flow::Exit{};
  scope.flow.exited = scope.flow.is_cut = true;
  throw PathCut();
}

void dead_end(Scope& scope, std::string_view message) {
  const Evaluation& evaluation = scope.evaluation;
  if (evaluation.is_under_way() || evaluation.last_failure || is_certain(scope)) {
    twin::refuse(scope, message);
  }
  end_unit(scope, as_format(message));
}

Value fail(Scope& scope, const char* message) {
  const Evaluation& evaluation = scope.evaluation;
  if (evaluation.is_demanded && !evaluation.attempt && is_certain(scope)) {
    twin::refuse(scope, message);
  }
  twin::check(scope, lit(false), message);
  return {};
}

Value std_throws(Scope& scope, const char* message) {
  if (scope.evaluation.attempt) leave_to_host();
  if (scope.checks() || scope.evaluation.is_demanded) return fail(scope, message);
  const ir::Id zero = to_ir(scope, lit(0U));
  scope.builder.check(to_ir(scope, lit(false)), zero, zero, as_format(message));
  return {};
}

Value throws(Scope& scope, const char* message) {
  if (scope.evaluation.is_under_way()) return std_throws(scope, message);
  end_unit(scope, as_format(message));
}

Value unsupported(Scope& scope, const char* message) { dead_end(scope, message); }

}  // namespace cube::detail
