#include "callees.hpp"
#include "queries.hpp"
#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

const FunctionDecl* callee_of(const Stmt* statement) {
  const auto* call = dyn_cast<CallExpr>(statement);
  return call != nullptr ? call->getDirectCallee() : nullptr;
}

bool is_standard(const FunctionDecl* function) {
  for (const DeclContext* at = function->getDeclContext(); at != nullptr; at = at->getParent()) {
    if (at->isStdNamespace()) return true;
  }
  return false;
}

/// Whether a path may leave the statement early, come into it, or show something on its way.
bool matters_before_failure(const Stmt* statement) {
  if (statement == nullptr || isa<LambdaExpr>(statement)) return false;
  const FunctionDecl* callee = callee_of(statement);
  if (callee != nullptr &&
      (is_cubes_own(callee) || (is_c_function(callee) && c_name(callee) == "printf")))
    return true;
  return isa<ReturnStmt, BreakStmt, ContinueStmt, GotoStmt, LabelStmt, SwitchCase>(statement) ||
         llvm::any_of(statement->children(), matters_before_failure);
}

}  // namespace

void Failures::fail_by(const Expr* failure) {
  mark_line(failure->getExprLoc());
  if (const FunctionDecl* callee = callee_of(failure)) {
    const char* how = is_standard(callee) || is_cubes_own(callee) ? "std_throws" : "throws";
    perform(is_c_function(callee) ? "fail" : how,
            quote(concat("'", describe(callee), "' was called")));
    if (describe(callee) == "device_only") twin_.traits |= UsesDevice;
    return;
  }
  const Expr* thrown = cast<CXXThrowExpr>(failure)->getSubExpr();
  const std::string message =
      concat("'", describe(function_), "' throws ",
             thrown ? describe(context_, thrown->getType()) : "an exception");
  if (is_library(function_)) {
    perform(is_standard(function_) ? "std_throws" : "throws", quote(message));
    return;
  }
  // A function that only checks its arguments this way is no reason to leave it to the host.
  const llvm::SaveAndRestore traits(twin_.traits);
  refuse(failure->getExprLoc(),
         message + ", and a kernel cannot use 'throw'; use assert, or cube::comptime_check");
}

/// Formatting the message would take the heap, and thousands of twins.
const Expr* Failures::certain_failure(ArrayRef<const Stmt*> statements) {
  const auto* last = statements.empty() ? nullptr : dyn_cast<Expr>(statements.back());
  if (last == nullptr || is_standard(function_) || is_cubes_own(function_)) return nullptr;
  last = unwrap(last);
  bool fails = isa<CXXThrowExpr>(last);
  const FunctionDecl* callee = callee_of(last);
  if (callee != nullptr && callee->isNoReturn() && !is_c_function(callee) && !is_standard(callee) &&
      !is_cubes_own(callee) && !find_hand_written_twin(callee)) {
    const FunctionDecl* definition = definition_of(unit_.sema, callee);
    fails = is_library(callee) || definition == nullptr ||
            !matters_before_failure(definition->getBody());
  }
  return fails && llvm::none_of(statements, matters_before_failure) ? last : nullptr;
}

}  // namespace cube::plugin
