#include "translate/translator.hpp"

namespace cube::plugin {
namespace {

/// The value of `LoopOptions::hint` for `#pragma unroll` and its kin, or nothing.
Code unroll_hint(const ASTContext& context, ArrayRef<const Attr*> attributes) {
  for (const Attr* attribute : attributes) {
    const auto* hint = dyn_cast<LoopHintAttr>(attribute);
    if (hint != nullptr && hint->getOption() == LoopHintAttr::UnrollCount) {
      return concat(".hint = ", hint->getValue()->EvaluateKnownConstInt(context));
    }
    if (hint != nullptr && hint->getOption() == LoopHintAttr::Unroll) {
      return hint->getState() == LoopHintAttr::Disable ? ".hint = 1" : ".hint = unroll_fully";
    }
  }
  return "";
}

}  // namespace

Exits Loops::loop_statement(const Stmt* statement, ArrayRef<const Attr*> attributes) {
  const Code hint = unroll_hint(context_, attributes);
  const auto nothing = [] {};
  if (const auto* range = dyn_cast<CXXForRangeStmt>(statement)) return range_loop(range, hint);
  if (const auto* counted = dyn_cast<ForStmt>(statement)) {
    jumps_.run_unless_seeking(counted, counted->getInit());
    mark_line(counted->getForLoc());
    const auto test = [&] {
      statements_.statement(counted->getConditionVariableDeclStmt());
      if (counted->getCond() != nullptr) loop_while(counted->getCond(), counted->getBody());
    };
    return loop(hint, test, counted->getBody(), [&] { statements_.statement(counted->getInc()); });
  }
  mark_line(statement->getBeginLoc());
  if (const auto* tested_first = dyn_cast<WhileStmt>(statement)) {
    const auto test = [&] {
      statements_.statement(tested_first->getConditionVariableDeclStmt());
      loop_while(tested_first->getCond(), tested_first->getBody());
    };
    return loop(hint, test, tested_first->getBody(), nothing);
  }
  const auto* tested_last = cast<DoStmt>(statement);
  // `do { ... } while (false)` is a block, in which comptime variables may change.
  const auto repeats = constants_.constant_of(tested_last->getCond());
  const Code options = repeats && repeats->getInt().isZero() ? ".unrolled = true" : hint;
  return loop(options, nothing, tested_last->getBody(),
              [&] { loop_while(tested_last->getCond()); });
}

Exits Loops::range_loop(const CXXForRangeStmt* loop, const Code& hint) {
  statements_.statement(loop->getInit());
  statements_.statement(loop->getRangeStmt());
  std::vector<Code> tests;
  for (const DeclStmt* bound : {loop->getBeginStmt(), loop->getEndStmt()}) {
    const auto* iterator = cast<VarDecl>(bound->getSingleDecl());
    variables_.mark_addressed(iterator);
    variables_.declare_variable(iterator);
    const CXXRecordDecl* sentinel = iterator->getType()->getAsCXXRecordDecl();
    if (sentinel != nullptr && sentinel->isEmpty() && !tests.empty()) continue;
    tests.push_back(
        with_scope("is_comptime", bound_.variables[iterator].code, type(iterator->getType())));
  }
  const auto enter = [&] {
    loop_while(loop->getCond());
    statements_.statement(loop->getLoopVarStmt());
  };
  return this->loop(comma_list({".unrolled = " + llvm::join(tests, " && "), hint}), enter,
                    loop->getBody(), [&] { statements_.statement(loop->getInc()); });
}

Exits Loops::loop(const Code& options, Emit before, const Stmt* body, Emit after) {
  twin_.traits |= Repeats;
  const llvm::SaveAndRestore own_block(here_.block_destructors);
  Exits exits = 0;
  here_.line = 0;
  Lines iteration = capture_branch([&] {
    before();
    Lines inner =
        capture([&] { exits = statements_.scoped([&] { return statements_.statement(body); }); });
    if ((exits & Continues) != 0) {
      emit_lambda("loop_body(scope, ", std::move(inner));
      here_.line = 0;
    } else {
      emit(std::move(inner));
    }
    Lines step = capture(after);
    if ((exits & (Returns | Breaks | GoesTo)) != 0 && !step.empty()) emit(leave_if_exited);
    emit(std::move(step));
  });
  emit_lambda(concat("loop(scope, {", options, "}, "), std::move(iteration));
  return exits & (Returns | GoesTo);
}

void Loops::loop_while(const Expr* condition, const Stmt* body) {
  mark_line(condition->getExprLoc());
  const Code holds = jumps_.unless_seeking(
      body, [&] { return statements_.full_expression([&] { return values_.value(condition); }); },
      [] { return "lit(true)"; });
  emit(concat("if (!", with_scope("twin::loop_while", holds), ") return;"));
}

}  // namespace cube::plugin
